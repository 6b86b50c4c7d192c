"""`tiergate import`."""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from gateway.cli.output import printable
from policies.values.errors import Invalid
from policies.values.names import check_simple_name

if TYPE_CHECKING:
    from gateway.network import Network
    from tool_registry.importers.drafts import Draft
    from tool_registry.importers.mcp_server import Survey
    from tool_registry.upstreams.mcp_upstream import McpUpstream
    from tool_registry.upstreams.tls import Tls

_MAX_PREFIX = 24


@click.group("import")
def importing() -> None:
    """Print a manifest to review, from an OpenAPI document or an MCP server."""


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--timeout",
            type=click.FloatRange(0, 3600, min_open=True),
            default=60,
            help="Seconds to wait for a server.  [default: 60]",
        ),
        click.option(
            "--check",
            is_flag=True,
            help="With --update: print no manifest, and exit 1 if it is out of date.",
        ),
        click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out these tools."),
        click.option(
            "--include",
            multiple=True,
            metavar="GLOB",
            help="Take only these tools, by name or by 'GET /path'.",
        ),
        click.option("--update", type=Path, help="An earlier manifest, whose edits are kept."),
        click.option(
            "--header", "headers", multiple=True, help="'Name: value'. The value is not printed."
        ),
        click.option(
            "--ca", type=Path, metavar="FILE", help="Certificates to trust for it, as PEM."
        ),
        click.option(
            "--cert", type=Path, metavar="FILE", help="A client certificate for it, as PEM."
        ),
        click.option(
            "--key", type=Path, metavar="FILE", help="That certificate's key. Not printed."
        ),
        click.option("--prefix", default="", help="Starts each tool's name."),
        click.option("--name", help="The manifest's name, which also starts its variables'."),
    ):
        command = option(command)
    return command


@importing.command()
@click.argument("document", metavar="FILE_OR_URL")
@click.option("--base-url", required=True, help="What the document's paths are appended to.")
@_shared_options
def openapi(document: str, base_url: str, **options: Any) -> None:
    """A tool for each operation of an OpenAPI 2.0, 3.0 or 3.1 document."""
    import httpx
    from yarl import URL

    from tool_registry.importers.openapi.operations import import_openapi

    def read(network: "Network", tls: "Tls | None", timeout: float, **given: Any) -> "Draft":
        def connect(url: str) -> httpx.Client:
            proxy, trusted = network.proxy_for(URL(url)), network.context(tls)
            route = httpx.Proxy(str(proxy)) if proxy else None
            return httpx.Client(proxy=route, verify=trusted, timeout=timeout, trust_env=False)

        return import_openapi(document, base_url=base_url, connect=connect, **given)

    _print(read, **options)


@importing.command()
@click.argument("target", nargs=-1, metavar="[URL | -- COMMAND...]")
@click.option(
    "--config",
    type=Path,
    help="A client's mcp.json, for all its servers. It starts their commands.",
)
@click.option("--env", multiple=True, help="NAME or NAME=value, for a command. Not printed.")
@click.option(
    "--as-server",
    is_flag=True,
    help="Name it under `servers`, which can pass its resources and prompts.",
)
@_shared_options
def mcp(
    target: tuple[str, ...],
    config: Path | None,
    env: tuple[str, ...],
    as_server: bool,
    **options: Any,
) -> None:
    """The tools of an MCP server, at a URL or started by a command."""
    from gateway.upstreams.mcp.survey import survey
    from tool_registry.importers.mcp_clients import import_config
    from tool_registry.importers.mcp_server import import_command, import_url

    if bool(target) == bool(config):
        raise click.UsageError("Give a URL, a command after --, or --config FILE")
    if config and (env or options["headers"]):
        raise Invalid("--config takes no --env and no --header, since the file has them")
    if target and "://" in target[0] and (env or len(target) > 1):
        raise Invalid("A URL takes --header, but no --env and no further argument")
    if target and "://" not in target[0] and options["headers"]:
        raise Invalid(
            "A command takes --env, but no --header. A URL starts with http:// or https://"
        )

    if any(options[name] for name in ("ca", "cert")) and not (target and "://" in target[0]):
        raise Invalid("--ca and --cert go with a URL")

    def read(
        network: "Network", tls: "Tls | None", headers: list[str], timeout: float, **given: Any
    ) -> "Draft":
        def ask(upstream: "McpUpstream") -> "Survey":
            return survey(replace(upstream, tls=tls), timeout, network)

        if config:
            # Or a server that is only down would lose its tools.
            return import_config(config, ask, must_all_answer=bool(options["update"]), **given)
        if "://" in target[0]:
            return import_url(target[0], ask, headers=headers, as_server=as_server, **given)
        return import_command([*target], ask, env=[*env], as_server=as_server, **given)

    _print(read, **options)


def _print(
    read: Callable[..., "Draft"],
    *,
    name: str | None,
    prefix: str,
    headers: tuple[str, ...],
    update: Path | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    check: bool,
    timeout: float,
    **certificates: Path | None,
) -> None:
    from gateway.network import FROM_ENVIRONMENT, pem_in
    from gateway.settings import load_settings
    from tool_registry.importers import naming, updating, variables, writing
    from tool_registry.upstreams.tls import Tls

    if prefix and len(check_simple_name(prefix, "--prefix")) > _MAX_PREFIX:
        raise Invalid(f"--prefix can have at most {_MAX_PREFIX} characters")
    if check and not update:
        raise Invalid("--check compares with an earlier manifest; name that with --update")
    earlier = updating.Earlier(update) if update else None
    if name := name or (earlier.manifest.name if earlier else None):
        check_simple_name(name, "The manifest's name")
    # As other programs on a developer's machine do, unless told otherwise.
    network = load_settings(proxy=os.environ.get("TIERGATE_PROXY") or FROM_ENVIRONMENT).network
    try:
        pems = {key: pem_in(path) for key, path in certificates.items() if path}
        network.context(tls := Tls(**pems) if pems else None)
    except (OSError, ValueError, Invalid) as error:
        raise Invalid(f"--ca, --cert or --key: {error}") from None
    draft = read(network, tls, name=name, headers=[*headers], environ=os.environ, timeout=timeout)
    if "key" in pems:
        pems["key"] = variables.Variables(draft, {}).placeholder("TLS_KEY", "the text of --key")
    for upstream in draft.servers.values() or (tool.definition["upstream"] for tool in draft.tools):
        upstream |= {"tls": pems} if pems else {}
    naming.name_tools(draft.tools, prefix)
    draft.narrow(include, exclude)
    if not draft.tools and (include or not draft.servers):
        _tell(writing.remarks(draft))
        raise Invalid("There is no tool to import")
    footer = updating.footer(draft.tools)
    changes = updating.update(draft, earlier) if earlier else []
    if check:
        _tell(changes)
        if any(line.startswith(updating.CHANGES) for line in changes):
            raise click.ClickException(
                f"{update} is out of date. Import it again, without --check."
            )
        return

    # As bytes, so that a redirected manifest is UTF-8 in any locale.
    click.echo(writing.to_yaml(draft, footer).encode(), nl=False)
    notes: dict[str, list[str]] = {}
    for tool in draft.tools:
        for note in tool.notes:
            notes.setdefault(note, []).append(tool.name)
    tiers = Counter(str(tool.definition.get("tier")) for tool in draft.tools)
    counts = ", ".join(f"{count} {tier}" for tier, count in tiers.most_common())
    _tell([f"{_some(names)}: {note}" for note, names in notes.items()])
    _tell([*writing.remarks(draft), *changes])
    _tell([f"Tools: {len(draft.tools)} ({counts}). Skipped: {len(draft.skipped)}."])


def _some(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")


def _tell(lines: list[str]) -> None:
    for line in lines:
        click.echo(printable(line), err=True)
