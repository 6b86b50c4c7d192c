"""Tools from what a running MCP server lists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mcp.shared.inbound import find_invalid_x_mcp_header

from policies.config.pins import pin_of
from policies.replies.body import field, string
from policies.values.documents import parse
from policies.values.errors import Invalid
from policies.values.schemas import ArgumentSchema
from tool_registry.importers.drafts import Draft, Proposal, define, shortened
from tool_registry.importers.naming import name_of_command, name_of_url
from tool_registry.importers.schemas import Schemas
from tool_registry.importers.tiers import propose_for_mcp
from tool_registry.importers.variables import Variables
from tool_registry.manifest_file import literal, with_texts
from tool_registry.servers import MAX_NAME
from tool_registry.upstreams.mcp_upstream import McpUpstream

COMMANDS_NOTE = "A command is declared only in a file given to `tiergate serve --config`."


class Survey(NamedTuple):
    tools: list[dict[str, Any]]
    # What else it has, of `resources`, `prompts` and `instructions`.
    offers: list[str]


Ask = Callable[[McpUpstream], Survey]


@dataclass(frozen=True)
class Source:
    # With its real secrets, and as the manifest spells it.
    upstream: McpUpstream
    printed: dict[str, Any]
    variables: Variables
    # The tools that a client's settings switch on, if they name any, and off.
    enabled: Sequence[str] | None = None
    disabled: Sequence[str] = ()


def import_url(
    url: str,
    ask: Ask,
    *,
    name: str | None,
    headers: list[str],
    environ: Mapping[str, str],
    as_server: bool,
) -> Draft:
    try:
        McpUpstream(url=url)
    except ValueError as error:
        raise Invalid(f"{error}. To start a server, put its command after --") from None
    draft = Draft(name or name_of_url(url))
    variables = Variables(draft, environ)
    sent, printed = variables.headers(headers)
    place = {"url": variables.url(url)} | ({"headers": printed} if sent else {})
    source = Source(parse({"url": url, "headers": sent}, McpUpstream), place, variables)
    add_server(draft, source, ask, draft.name[:MAX_NAME] if as_server else None)
    return draft


def import_command(
    command: list[str],
    ask: Ask,
    *,
    name: str | None,
    env: list[str],
    environ: Mapping[str, str],
    as_server: bool,
) -> Draft:
    draft = Draft(name or name_of_command(command), notes=[COMMANDS_NOTE])
    variables = Variables(draft, environ)
    given, printed = variables.environment(env)
    place = {"command": variables.command(command)} | ({"env": printed} if printed else {})
    source = Source(McpUpstream(command=tuple(command), env=given), place, variables)
    add_server(draft, source, ask, draft.name[:MAX_NAME] if as_server else None)
    return draft


def add_server(
    draft: Draft, source: Source, ask: Ask, name: str | None, *, prefixed: bool = False
) -> None:
    """With a `name` it goes under `servers`. Without, each tool says where it is."""
    try:
        found = ask(source.upstream)
    except Invalid as error:
        where = (
            f"of {source.upstream.command[0]}"
            if source.upstream.command
            else f"at {source.upstream.origin}"
        )
        cause = shortened(source.variables.masked(str(error)), 500)
        raise Invalid(f"Cannot list the tools {where}: {cause}") from None
    offers = " and ".join(", ".join(found.offers).rsplit(", ", 1))
    if name is not None:
        draft.servers[name] = source.printed | dict.fromkeys(found.offers, False)
        draft.notes += [f"{name} also has {offers}. Set each to true to pass it through."] * bool(
            offers
        )
    elif offers:
        draft.notes.append(f"The server also has {offers}. To pass those through, add --as-server.")
    place = {"kind": "mcp"} | (source.printed if name is None else {"server": name})
    seen = set()
    for listed in found.tools:
        own = string(listed, "name")
        with draft.skipping(label := f"{name} {own}" if prefixed else own):
            if own in seen:
                raise Invalid("the server lists it again, and only the first is imported")
            seen.add(own)
            if own in source.disabled or not (source.enabled is None or own in source.enabled):
                raise Invalid("your client's settings switch it off")
            draft.add(_proposal(label, listed, place, source.variables))


def _proposal(
    label: str, listed: dict[str, Any], place: dict[str, Any], variables: Variables
) -> Proposal:
    name, schema = string(listed, "name"), listed.get("inputSchema")
    if not name or not isinstance(schema, dict):
        raise Invalid("it lacks a name or an input schema")
    if field(listed, "execution", "taskSupport") == "required":
        raise Invalid("it runs only as an MCP task, which the gateway does not start")
    if fault := find_invalid_x_mcp_header(schema):
        raise Invalid(f"clients would drop it: {fault}")
    notes: list[str] = []
    try:
        ArgumentSchema(schema).compile()
    except Invalid as error:
        notes.append(f"its schema is rewritten, since it cannot be used as it is: {error}")
        schema = Schemas(schema).standalone(schema, notes)
    title = string(listed, "title") or string(listed, "annotations", "title")
    shown = {"title": shortened(title, 1000) or None, "meta": listed.get("_meta") or None}
    guess = propose_for_mcp(listed | {"inputSchema": schema})
    definition = define(
        guess,
        variables.masked(string(listed, "description") or title),
        place | {"tool": literal(name), "pin": pin_of(listed)},
        **with_texts(shown, variables.masked),
        input_schema=schema,
        output_schema=listed.get("outputSchema"),
    )
    return Proposal(label, label, definition, guess.reason, notes + guess.notes)
