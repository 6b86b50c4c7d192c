"""Throwing a kill switch, which waits for no edit of the registry."""

from gateway.operations.visit import Visit
from policies.state.facts import SwitchKind
from policies.values.names import check_label
from tool_registry.editing import stops


async def flip(
    visit: Visit, kind: SwitchKind, name: str, reason: str | None, *, disabled: bool
) -> None:
    is_unknown = kind == "tool" and not visit.catalog.can_switch(name)
    if is_unknown and disabled:
        visit.catalog.require_tool(name)
    check_label(name, f"The {kind}'s name")
    async with visit.stopping() as edit:
        if disabled:
            await stops.disable(edit, kind, name, reason)
        elif not await stops.enable(edit, kind, name, reason) and is_unknown:
            # Or a mistyped name would pass for a lifted quarantine.
            visit.catalog.require_tool(name)
