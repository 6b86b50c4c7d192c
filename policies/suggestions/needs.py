"""What one run needed of each budget and limit, counted as the checks count it.

A setting is named where it is set now: in a profile, a tier or a tool. So one profile's habits
move no limit that another profile has set for itself.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec.structs import replace

from policies.checks.limits import TOOL_SCOPE, calls_made, limits, scope_of
from policies.checks.runner import CHECKS
from policies.config.policy import Policy
from policies.config.tiers import WRITES, Tier
from policies.config.tools import Tool
from policies.lifecycle.runs.budgets import LONGEST_GAP
from policies.state.calls import CallRecord
from policies.suggestions.past import PastRun

CALLS, SECONDS = "max_calls_per_run", "max_seconds_per_run"
_BEFORE_LIMITS = {check.__name__ for check in CHECKS[: CHECKS.index(limits)]}


class Setting(NamedTuple):
    tool: str | None
    path: tuple[str, ...]
    current: Decimal | None
    # It bounds writes or money.
    guards: bool
    # A call past it is held for a person, and not refused.
    holds: bool = False


class Need(NamedTuple):
    size: Decimal
    # It had used this much when it asked for more.
    and_more: bool = False

    def is_stopped_at(self, limit: Decimal | None) -> bool:
        return limit is not None and (self.size >= limit if self.and_more else self.size > limit)


def needs_of(past: PastRun, policy: Policy, tools: Mapping[str, Tool]) -> dict[Setting, Need]:
    needs = dict(_of_budgets(past, policy))
    # Tools that share a setting may each have a count of their own.
    for setting, need in _of_limits(past, policy, tools):
        needs[setting] = max(need, needs.get(setting, need))
    return needs


def _of_budgets(past: PastRun, policy: Policy) -> Iterator[tuple[Setting, Need]]:
    run, name = past.run, _profile_name(past.run.profile, policy)
    ends_in_a_cost = run.wanted_usd or (past.calls[-1].cost_usd and run.reported is None)
    # What was added once the budget had run out would not have kept it from stopping.
    added = run.first_extension or run.extension
    for key, used, and_more in (
        ("max_calls", run.counted + past.is_out_of_budget, False),
        ("max_seconds", _seconds_at_last_call(past), True),
        ("max_tokens", run.tokens, True),
        ("max_cost_usd", run.cost_usd + run.wanted_usd, not ends_in_a_cost),
    ):
        # A host's own budget replaces the profile's.
        if getattr(run.budget, key) is None and (used or key == "max_seconds"):
            current = getattr(policy.profiles[name], key)
            guards = key in ("max_tokens", "max_cost_usd")
            size = max(_exact(used) - _exact(getattr(added, key) or 0), Decimal(0))
            yield (
                Setting(None, ("profiles", name, key), _limit(current), guards),
                Need(size, and_more),
            )


def _seconds_at_last_call(past: PastRun) -> float:
    """Time is checked when a call comes, so what followed the last one stops nothing."""
    run, last = past.run, past.calls[-1]
    if last.escalation or last.answered_at is None or run.active_at is None:
        return run.seconds
    since = last.answered_at - last.created_at + min(run.active_at - last.answered_at, LONGEST_GAP)
    return round(run.seconds - since, 3)


def _of_limits(
    past: PastRun, policy: Policy, tools: Mapping[str, Tool]
) -> Iterator[tuple[Setting, Need]]:
    """The calls are counted again, since their tools' settings may have changed."""
    run, ahead = past.run, _unread(past)
    most: dict[tuple[str, Tier, str], int] = {}
    latest: dict[tuple[str, Tier, str], CallRecord] = {}
    for call in past.calls:
        if call.tier is None or (call.stopped_by in _BEFORE_LIMITS and not call.reservation):
            continue
        tool, own_scope = tools.get(call.tool), TOOL_SCOPE + call.tool
        repeats = call.repeatable if tool is None or tool.repeatable is None else tool.repeatable
        if tool is not None:
            kind = (call.tool, call.tier, call.profile or run.profile)
            latest[kind] = call
            if scope_of(tool, CALLS) == own_scope:
                most[kind] = ahead[own_scope] + 1
            elif not repeats:
                most[kind] = ahead[call.tier] + 1
        if call.reservation:
            ahead[own_scope] += 1
            ahead[call.tier] += not repeats
    for kind, call in latest.items():
        name, tier, profile = kind
        tool = replace(tools[name], tier=tier)
        if kind in most:
            yield _setting(CALLS, tool, profile, policy), Need(Decimal(most[kind]))
        # Most tiers have no such limit, and need none.
        if (setting := _setting(SECONDS, tool, profile, policy)).current is not None:
            yield setting, Need(_seconds_before(call, scope_of(tool, SECONDS), past), True)


def _unread(past: PastRun) -> Counter[str]:
    """By scope, the calls that came before the stretch that was read."""
    if past.calls[0].index == 0:
        return Counter()
    unread = Counter({scope: calls_made(past.run, scope) for scope in past.run.scope_calls})
    for call in past.calls:
        scopes = call.reservation.scopes if call.reservation else ()
        unread.subtract(scope for scope in scopes if not (call.repeatable and scope == call.tier))
    return unread


def _seconds_before(call: CallRecord, scope: str, past: PastRun) -> Decimal:
    """A call's time is counted once it has its answer."""
    seconds = past.run.scope_seconds.get(scope, 0)
    for other in past.calls:
        held, sent, answered = other.reservation, other.sending, other.answered_at or 0
        if held and sent and answered > call.created_at and scope in held.scopes:
            seconds -= answered - sent.sent_at
    return _exact(round(max(seconds, 0), 3))


def _setting(key: str, tool: Tool, profile: str, policy: Policy) -> Setting:
    rules, name = policy.tier_rules(tool, profile), None
    path: tuple[str, ...] = ("tiers", tool.tier.value, key)
    on_limit = policy.tiers[tool.tier].on_limit
    if scope_of(tool, key) != tool.tier:
        name, path, on_limit = tool.name, ("policy", key), rules.on_limit
    elif getattr(policy.profile(profile).tiers.get(tool.tier), key, None) is not None:
        path = ("profiles", _profile_name(profile, policy), *path)
    holds = key == CALLS and on_limit == "escalate"
    return Setting(name, path, _limit(getattr(rules, key)), tool.tier in WRITES, holds)


def _profile_name(name: str, policy: Policy) -> str:
    return name if name in policy.profiles else "default"


def _limit(number: Any) -> Decimal | None:
    return None if number is None else _exact(number)


def _exact(number: Any) -> Decimal:
    return Decimal(f"{Decimal(str(number)).normalize():f}")
