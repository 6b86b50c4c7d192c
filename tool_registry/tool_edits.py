"""Registering and removing tools."""

from collections.abc import Container
from typing import Literal, NamedTuple

from sqlalchemy import ARRAY, Text, any_, bindparam
from sqlmodel import col, func, select

from policies.values.documents import to_document, without_defaults
from policies.values.errors import Invalid, NotFound
from policies.values.json_values import decode_stored, encode_json
from policies.values.names import check_simple_name, quoted
from tool_registry.credentials import MASK
from tool_registry.definitions import ToolDefinition, load_definition
from tool_registry.differences import Difference, differences
from tool_registry.edits import Change, Edit
from tool_registry.mcp_upstream import McpUpstream
from tool_registry.tables import ToolRow, ToolVersionRow


class Stored(NamedTuple):
    """What the registry has under some names, read at once."""

    rows: dict[str, ToolRow]
    # From the history, so that a tool removed and made again repeats no number.
    last_versions: dict[str, int]


async def read_stored(edit: Edit, names: list[str]) -> Stored:
    among = bindparam("names", names, ARRAY(Text))
    rows = await edit.session.exec(
        select(ToolRow).filter_by(project=edit.project).where(ToolRow.name == any_(among))
    )
    versions = await edit.session.exec(
        select(ToolVersionRow.name, func.max(ToolVersionRow.version))
        .where(ToolVersionRow.project == edit.project, ToolVersionRow.name == any_(among))
        .group_by(ToolVersionRow.name)
    )
    return Stored({row.name: row for row in rows}, dict(versions.all()))


async def put_tool(edit: Edit, name: str, definition: ToolDefinition) -> Change:
    check_simple_name(name, "The tool name")
    return stage_tool(edit, await read_stored(edit, [name]), name, definition, None)


def stage_tool(
    edit: Edit, stored: Stored, name: str, definition: ToolDefinition, owner: str | None
) -> Change:
    """It is written with the session's next flush, together with any others."""
    _check_destination(edit, definition)
    row = stored.rows.get(name)
    if owner and row and row.owner not in (None, owner):
        raise Invalid(
            f"the manifest {row.owner} made this tool. Give this one another name, "
            "or remove that one first"
        )
    try:
        before = load_definition(row.definition) if row else None
        shown = to_document(before) if before else {}
    except Invalid:
        # A later release stored it. The difference then shows what is given up.
        assert row is not None
        before, shown = None, decode_stored(row.definition)
    known = edit.vault.open(row.sealed_secrets, before.origin) if row and before else {}
    same_origin = before is not None and before.origin == definition.origin
    secrets = _fill_masks(definition.secrets, known or {}, same_origin=same_origin)
    masked = definition.with_secrets(dict.fromkeys(secrets, MASK))

    fields = differences(shown, to_document(masked))
    fields += [
        Difference(f"upstream.{place}", MASK, f"{MASK} (changed)")
        for place, value in secrets.items()
        if before and place in before.secrets and value != (known or {}).get(place)
    ]
    action: Literal["created", "updated"] = "updated" if row else "created"
    if row is None:
        row = ToolRow(project=edit.project, name=name, version=0, definition="", owner=owner)
    # Sealed anew even when nothing changed, which moves the values to the newest key.
    row.sealed_secrets = edit.vault.seal(secrets, definition.origin)
    if not fields:
        return Change("tool", name, "unchanged", row.version)

    row.version = stored.last_versions.get(name, 0) + 1
    row.definition = encode_json(without_defaults(masked)).decode()
    edit.session.add(row)
    edit.session.add(
        ToolVersionRow(
            project=edit.project,
            name=name,
            version=row.version,
            # In full, since it is only ever shown.
            definition=encode_json(masked).decode(),
            created_by=edit.actor,
        )
    )
    return edit.logged(Change("tool", name, action, row.version, fields))


async def remove_tool(edit: Edit, name: str) -> Change:
    check_simple_name(name, "The tool name")
    row = await edit.session.get(ToolRow, (edit.project, name))
    if row is None:
        raise NotFound(f"There is no tool named {quoted(name)}")
    return await _remove(edit, row)


async def prune_tools(edit: Edit, owner: str, kept: Container[str]) -> list[Change]:
    query = select(ToolRow).filter_by(project=edit.project, owner=owner).order_by(col(ToolRow.name))
    rows = [row for row in await edit.session.exec(query) if row.name not in kept]
    return [await _remove(edit, row) for row in rows]


async def _remove(edit: Edit, row: ToolRow) -> Change:
    await edit.session.delete(row)
    return edit.logged(Change("tool", row.name, "removed", row.version))


def _check_destination(edit: Edit, definition: ToolDefinition) -> None:
    upstream = definition.upstream
    if isinstance(upstream, McpUpstream) and upstream.command and not edit.may_name_commands:
        raise Invalid(
            "upstream.command: a tool that the gateway starts can be declared only in the "
            "file given to `tiergate serve --config`"
        )
    for place, url in zip(("url", "oauth.token_url"), definition.urls, strict=False):
        try:
            edit.check_url(url)
        except Invalid as error:
            raise Invalid(f"upstream.{place}: {error}") from None


def _fill_masks(
    secrets: dict[str, str], known: dict[str, str], *, same_origin: bool
) -> dict[str, str]:
    """A masked value stands for the stored one, but never on the way to another origin."""
    for name, value in secrets.items():
        if value == MASK and not (same_origin and name in known):
            why = "the origin has changed" if name in known else "no stored value can be read"
            raise Invalid(f"upstream.{name}: give its real value, since {why}")
    return {name: known[name] if value == MASK else value for name, value in secrets.items()}
