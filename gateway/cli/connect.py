"""`tiergate connect`."""

import asyncio
import signal
import sys
from functools import partial
from urllib.parse import urlencode

import click

from gateway.cli.options import target_project_option
from gateway.cli.output import printable
from gateway.cli.target import find_target
from policies.access.principals import Role
from policies.values.names import check_run_id


@click.command()
@click.option("--run", "run_id", help="The run that calls belong to, unless they name their own.")
@target_project_option
def connect(run_id: str | None, project: str | None) -> None:
    """Serve the gateway's tools on standard input and output, for MCP clients without HTTP.

    Talks to TIERGATE_URL with TIERGATE_TOKEN, or else to the local gateway as an agent.
    """
    query = "" if run_id is None else "?" + urlencode({"run_id": check_run_id(run_id)})
    locate = partial(_locate, project, query)
    locate()  # A client shows why its server would not start, but seldom why a request failed.

    from gateway.cli.bridge import Bridge

    # A thread waits on the input, and would outlast a KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    bridge = Bridge(locate, click.echo, lambda problem: click.echo(printable(problem), err=True))
    asyncio.run(bridge.run(sys.stdin.buffer.readline))


def _locate(project: str | None, query: str) -> tuple[str, str]:
    # Not the operator's subject, since nobody may approve their own call.
    url, token = find_target(project, "local-agent", [Role.AGENT])
    return f"{url}/mcp{query}", token
