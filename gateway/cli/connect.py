"""`tiergate connect`."""

import asyncio
import getpass
import os
import signal
import sys
from functools import partial
from urllib.parse import urlencode

import click

from gateway.cli.local import find_local_url
from gateway.cli.options import project_option
from gateway.cli.output import printable
from policies.access import Principal, Role
from policies.errors import Invalid
from policies.names import check_run_id

_TOKEN_SECONDS = 300


@click.command()
@click.option("--run-id", help="The run that calls belong to, unless they name their own.")
@project_option(help="For the local gateway. A TIERGATE_TOKEN has its own.")
def connect(run_id: str | None, project: str) -> None:
    """Serve the gateway's tools on standard input and output, for MCP clients without HTTP.

    Talks to TIERGATE_URL with TIERGATE_TOKEN, or else to the local gateway as an agent.
    """
    query = "" if run_id is None else "?" + urlencode({"run_id": check_run_id(run_id)})
    locate = partial(_locate, project, query)
    locate()  # A client shows why its server would not start, but seldom why a request failed.

    from gateway.mcp.bridge import Bridge

    # A thread waits on the input, and would outlast a KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    bridge = Bridge(locate, click.echo, lambda problem: click.echo(printable(problem), err=True))
    asyncio.run(bridge.run(sys.stdin.buffer.readline))


def _locate(project: str, query: str) -> tuple[str, str]:
    from yarl import URL

    given = os.environ.get("TIERGATE_URL", "").strip().rstrip("/").removesuffix("/mcp")
    if not (url := given or find_local_url()):
        raise Invalid(
            "No local gateway is running. Start one with `tiergate serve`, "
            "or set TIERGATE_URL and TIERGATE_TOKEN."
        )
    try:
        parts = URL(url)
    except ValueError:
        parts = URL()
    if parts.scheme not in ("http", "https") or not parts.host or parts.user:
        raise Invalid("TIERGATE_URL must look like https://tiergate.example.com")
    token = os.environ.get("TIERGATE_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise Invalid("TIERGATE_TOKEN is not a token. Make one with `tiergate token`.")
    if not token and given and given != find_local_url():
        raise Invalid(f"Set TIERGATE_TOKEN to an agent's token for {url}, from `tiergate token`.")
    return f"{url}/mcp{query}", token or _local_agent_token(project)


def _local_agent_token(project: str) -> str:
    from gateway.auth.tokens import Tokens
    from gateway.settings import load_settings

    # Not the operator's subject, since nobody may approve their own call.
    subject = f"local-agent:{getpass.getuser()}"
    agent = Principal(sub=subject, roles=frozenset({Role.AGENT}), project=project)
    return Tokens(load_settings().secret_keys).issue(agent, _TOKEN_SECONDS)
