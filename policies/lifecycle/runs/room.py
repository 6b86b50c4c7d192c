"""How much a run has used of each budget and limit that an extension can raise."""

from collections.abc import Iterable, Iterator
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from policies.checks.budget import accounts, first_spent
from policies.checks.limits import calls_allowed, calls_made, scope_of, seconds_allowed, used_up
from policies.config.policy import Policy
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.state.runs import Run
from policies.state.stops import StopKind


class Room(Struct, frozen=True):
    # Its key in an extension, and the tier or `tool:` that it is under. A budget has no scope.
    key: str
    scope: str
    used: float | Decimal
    limit: float | Decimal
    # Why the next call would not get through, in a sentence.
    used_up: str | None


def rooms(run: Run, policy: Policy, tools: Iterable[Tool]) -> list[Room]:
    """`tools` are those that it has called."""
    found = {}
    for name, used, limit in accounts(run, policy):
        spent = None if policy.shadow else first_spent([(name, used, limit)], run.wanted_usd)
        found[name, ""] = Room(f"max_{name}", "", used, limit, spent)
    for tool in () if run.implicit else tools:
        for tier in sorted(tool.tiers):
            for room in _limits(run, policy, replace(tool, tier=tier)):
                # Tools share a tier's limit, and only some of them may be in shadow mode.
                if room.used_up or (room.key, room.scope) not in found:
                    found[room.key, room.scope] = room
    # A coding agent's own tools are not registered, and their limits are seldom near.
    for tier in Tier if run.folder is not None else ():
        limits = _limits(run, policy, Tool(name="", tier=tier))
        found |= {(room.key, room.scope): room for room in limits if room.used and room.used_up}
    return list(found.values())


def _limits(run: Run, policy: Policy, tool: Tool) -> Iterator[Room]:
    rules = policy.tier_rules(tool, run.profile)
    calls, seconds = scope_of(tool, StopKind.RUN_CALLS), scope_of(tool, StopKind.RUN_SECONDS)
    timed = run.scope_seconds.get(seconds, 0)
    for kind, scope, used, limit in (
        (StopKind.RUN_CALLS, calls, calls_made(run, calls), calls_allowed(run, rules, calls)),
        (StopKind.RUN_SECONDS, seconds, timed, seconds_allowed(run, rules, seconds)),
    ):
        if limit is not None and (used or not limit):
            binds = used >= limit and not policy.shadows(tool)
            yield Room(kind, scope, used, limit, used_up(kind, scope, limit) if binds else None)
