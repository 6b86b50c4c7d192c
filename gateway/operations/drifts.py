"""The tools that their servers have changed, and accepting such a change."""

from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlmodel import col, select

from gateway.operations.visit import Visit
from policies.config.pins import pin_of
from policies.config.tiers import Tier
from policies.values.json_values import decode_stored
from tool_registry.editing import pins
from tool_registry.editing.edits import Change
from tool_registry.importers.tiers import propose_for_mcp
from tool_registry.tables import PinRow


class Drift(Struct, kw_only=True):
    tool: str
    drifted_at: datetime
    # As it was imported, and as its server lists it now. None if that lists it no more.
    before: dict[str, Any]
    after: dict[str, Any] | None
    # Of `after`: its pin, and the tier that an import would propose.
    pin: str | None
    proposed_tier: Tier | None


class Acceptance(Struct, forbid_unknown_fields=True):
    """`pin` is that of the change that was looked at. `tier` replaces the tool's."""

    pin: str
    tier: Tier | None = None


async def drifts(visit: Visit) -> dict[str, Drift]:
    query = select(PinRow).filter_by(project=visit.caller.project).order_by(PinRow.tool)
    async with visit.reading() as reader:
        rows = list(await reader.session.exec(query.where(col(PinRow.listed).is_not(None))))
    found = {}
    for row in rows:
        tool, after = visit.catalog.tools.get(row.tool), decode_stored(row.listed or "")
        if tool and row.drifted_at and getattr(tool.definition.upstream, "pin", None):
            found[row.tool] = Drift(
                tool=row.tool,
                drifted_at=row.drifted_at,
                before=pins.as_pinned(row, tool),
                after=after,
                pin=after and pin_of(after),
                proposed_tier=after and propose_for_mcp(after).tier,
            )
    return found


async def accept(visit: Visit, name: str, acceptance: Acceptance) -> Change:
    visit.catalog.require_tool(name)
    async with visit.editing() as edit:
        return await pins.accept(edit, name, acceptance.pin, acceptance.tier)
