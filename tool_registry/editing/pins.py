"""Keeping what a pinned tool's server lists, and accepting a change to it."""

from typing import Any

from msgspec.structs import replace
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, delete, func, select

from policies.config.pins import pin_of
from policies.config.tiers import Tier
from policies.values.documents import to_document, without_defaults
from policies.values.errors import Conflict
from policies.values.json_values import decode_stored, encode_json
from tool_registry.catalog import RegisteredTool
from tool_registry.definitions import ToolDefinition, load_definition, parse_definition
from tool_registry.editing import stops
from tool_registry.editing.edits import Change, Edit
from tool_registry.editing.tool_edits import put_tool
from tool_registry.tables import PinRow, SwitchRow, ToolRow
from tool_registry.upstreams.mcp_upstream import McpUpstream

# Who quarantines a tool that has drifted.
WATCHER = "tiergate drift check"
_REASON = "Its server has changed it since it was imported. An admin has to accept the change."
_FOLLOWED = {
    "title": "title",
    "description": "description",
    "inputSchema": "input_schema",
    "outputSchema": "output_schema",
}


async def check_pins_soon(edit: Edit) -> None:
    """After any edit, since it may have brought a pin, or moved a server."""
    pinned = select(ToolRow.project, ToolRow.name, func.tiergate_now()).where(
        ToolRow.project == edit.project, col(ToolRow.definition).contains('"pin":"')
    )
    rows = insert(PinRow).from_select(["project", "tool", "due_at"], pinned)
    due = {"due_at": func.tiergate_now()}
    await edit.session.exec(
        rows.on_conflict_do_update(index_elements=["project", "tool"], set_=due)
    )


async def note_listing(edit: Edit, tool: RegisteredTool, listed: dict[str, Any] | None) -> bool:
    """Whether that is a drift not seen before. `listed` is None if its server has no such tool."""
    upstream = tool.remote
    assert isinstance(upstream, McpUpstream)
    row = await edit.session.get(PinRow, (edit.project, tool.name), with_for_update=True)
    stored = await edit.session.get(ToolRow, (edit.project, tool.name))
    if row is None or stored is None or stored.version != tool.version:
        return False
    if listed is not None and pin_of(listed) == upstream.pin:
        row.pinned, row.has_changed_back = encode_json(listed).decode(), True
        # A server that changes back lifts nothing. A new pin that fits is an admin's acceptance.
        if row.drifted_from != upstream.pin or not await _is_quarantined(edit, tool.name):
            await _settle(edit, row)
        return False
    if is_known(row, upstream.pin, listed):
        return False
    row.listed, row.drifted_from = encode_json(listed).decode(), upstream.pin
    row.has_changed_back = False
    row.drifted_at = (await edit.session.exec(select(func.tiergate_now()))).one()
    edit.audit("tool.drifted", tool.name, pin=upstream.pin, found=listed and pin_of(listed))
    if upstream.on_drift != "notify":
        await stops.disable(edit, "tool", tool.name, _REASON)
    return True


def is_known(row: PinRow, pin: str | None, listed: dict[str, Any] | None) -> bool:
    """Whether the row says already that its server lists this."""
    if row.listed is None:
        return listed is not None and _pin_in(row.pinned) == pin_of(listed) == pin
    is_alike = _pin_in(row.listed) == (listed and pin_of(listed))
    return row.drifted_from == pin and is_alike and not row.has_changed_back


def as_pinned(row: PinRow, tool: RegisteredTool) -> dict[str, Any]:
    """If it never fitted its pin here, its definition is the nearest thing."""
    if row.pinned is not None and _pin_in(row.pinned) == row.drifted_from:
        return dict(decode_stored(row.pinned))
    own = {theirs: getattr(tool.definition, ours) for theirs, ours in _FOLLOWED.items()}
    name = getattr(tool.definition.upstream, "tool", None) or tool.name
    return {"name": name} | {key: value for key, value in own.items() if value}


async def accept(edit: Edit, name: str, pin: str, tier: Tier | None) -> Change:
    """`pin` is that of the change which the admin has seen."""
    row = await edit.session.get(PinRow, (edit.project, name), with_for_update=True)
    stored = await edit.session.get(ToolRow, (edit.project, name))
    definition = stored and load_definition(stored.definition)
    upstream = definition and definition.upstream
    if not (row and row.listed and definition and isinstance(upstream, McpUpstream)):
        raise Conflict(f"{name} has not drifted, so there is nothing to accept")
    if _pin_in(row.listed) != pin:
        raise Conflict(f"That is not how its server lists {name} now. Look at it again")
    definition = replace(
        definition, tier=tier or definition.tier, upstream=replace(upstream, pin=pin)
    )
    # Its command stays as the operator's file has it.
    edit.may_name_commands = True
    change = await put_tool(edit, name, _following(name, definition, row))
    edit.audit("tool.drift_accepted", name, pin=pin)
    row.pinned = row.listed
    await _settle(edit, row)
    return change


async def forget(edit: Edit, names: list[str]) -> None:
    """For tools that are gone, or have a pin no more. Any quarantine stays."""
    await edit.session.exec(
        delete(PinRow)
        .filter_by(project=edit.project)
        .where(col(PinRow.tool).in_(names), col(PinRow.due_at) <= func.tiergate_now())
    )


def _following(name: str, definition: ToolDefinition, row: PinRow) -> ToolDefinition:
    """With the server's new words and schemas, but for those that its owner has rewritten."""
    document, now = to_document(without_defaults(definition)), decode_stored(row.listed or "")
    was = decode_stored(row.pinned) if row.pinned else None
    for theirs, ours in _FOLLOWED.items():
        if was is None or _plain(getattr(definition, ours)) == _plain(was.get(theirs)):
            document.pop(ours, None)
            document |= {ours: now[theirs]} if theirs in now else {}
    return parse_definition(name, document)


def _plain(value: Any) -> Any:
    return (value.strip() if isinstance(value, str) else value) or None


async def _settle(edit: Edit, row: PinRow) -> None:
    if row.listed is not None and await _is_quarantined(edit, row.tool):
        await stops.enable(edit, "tool", row.tool, "It fits its new pin.")
    row.listed = row.drifted_from = row.drifted_at = None


async def _is_quarantined(edit: Edit, name: str) -> bool:
    """For its drift. An admin's own quarantine is theirs to lift."""
    switch = await edit.session.get(SwitchRow, (edit.project, "tool", name))
    return switch is not None and switch.created_by == WATCHER


def _pin_in(listed: str | None) -> str | None:
    document = listed and decode_stored(listed)
    return pin_of(document) if document else None
