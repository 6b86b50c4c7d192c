"""Registering and removing tools."""

from collections.abc import Container
from typing import Literal, NamedTuple

from msgspec.structs import replace
from sqlalchemy import ARRAY, Text, any_, bindparam
from sqlmodel import col, func, select

from policies.values.documents import to_document, without_defaults
from policies.values.errors import Invalid, NotFound
from policies.values.json_values import decode_stored, encode_json
from policies.values.names import check_simple_name, quoted
from tool_registry.definitions import ToolDefinition, load_definition
from tool_registry.differences import Difference, differences
from tool_registry.editing.edits import Change, Edit
from tool_registry.editing.staging import check_owner, seal_secrets
from tool_registry.tables import ToolRow, ToolVersionRow
from tool_registry.upstreams import remotes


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
    row = stored.rows.get(name)
    check_owner(row, owner, "tool")
    try:
        before = load_definition(row.definition) if row else None
        shown = to_document(before) if before else {}
    except Invalid:
        # A later release stored it. The difference then shows what is given up.
        assert row is not None
        before, shown = None, decode_stored(row.definition)
    masked, sealed, fields = definition, None, list[Difference]()
    if remote := definition.remote:
        earlier = before.remote if before else None
        sealed, fields = seal_secrets(edit, remote, earlier, row, where="upstream.")
        masked = replace(definition, upstream=remotes.masked(remote))
    fields = differences(shown, to_document(masked)) + fields
    action: Literal["created", "updated"] = "updated" if row else "created"
    if row is None:
        row = ToolRow(project=edit.project, name=name, version=0, definition="", owner=owner)
    # Sealed anew even when nothing changed, which moves the values to the newest key.
    row.sealed_secrets = sealed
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
