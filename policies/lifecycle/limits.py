"""Call limits: per minute and per day for an agent, and per run.

A call is counted in scopes: its tier, and its tool if that has limits of its own. Each limit
is checked in the tool's scope where the tool overrides it, and in the tier's otherwise.
"""

from decimal import Decimal
from math import ceil

from policies.config.tiers import NO_OVERRIDES, TierRules
from policies.config.tools import Tool
from policies.lifecycle.spend import add_spend
from policies.state.calls import CallRecord, Charge
from policies.state.escalations import Hold
from policies.state.facts import Facts
from policies.state.usage import DAY
from policies.values.envelope import Envelope, Status, answer

TOOL_SCOPE = "tool:"
LIMIT_HOLD = "limit:"
_LIMITS = ("max_calls_per_run", "max_calls_per_minute", "max_calls_per_day", "max_seconds_per_run")


def scopes_of(tool: Tool) -> list[str]:
    own = tool.overrides != NO_OVERRIDES and any(_is_own(tool, limit) for limit in _LIMITS)
    return [tool.tier, TOOL_SCOPE + tool.name] if own else [tool.tier]


def _scope(tool: Tool, limit: str) -> str:
    return TOOL_SCOPE + tool.name if _is_own(tool, limit) else tool.tier


def _is_own(tool: Tool, limit: str) -> bool:
    return getattr(tool.overrides, limit) is not None


def _subject(scope: str) -> str:
    return scope.removeprefix(TOOL_SCOPE) if scope.startswith(TOOL_SCOPE) else f"{scope} tools"


def refuse_over_rate(facts: Facts, tool: Tool, rules: TierRules) -> Envelope | None:
    scope, limit = _scope(tool, "max_calls_per_minute"), rules.max_calls_per_minute
    if limit == 0:
        return _exceeded(f"Policy allows no calls to {_subject(scope)}.", "")
    wait = ceil(facts.usage.wait_for_room(scope, limit, facts.now))
    if wait <= 0:
        return None
    return answer(
        Status.RATE_LIMITED,
        f"You may make {limit} calls a minute to {_subject(scope)}, and have made them.",
        f"Wait {wait} seconds, then send the same call again.",
        retry_after_seconds=wait,
    )


def count_in_rate(facts: Facts, tool: Tool) -> None:
    for scope in {tool.tier, _scope(tool, "max_calls_per_minute")}:
        facts.usage.count_in_minute(scope, facts.now)


def refuse_over_day(facts: Facts, tool: Tool, rules: TierRules) -> Envelope | None:
    scope, daily = _scope(tool, "max_calls_per_day"), rules.max_calls_per_day
    if daily is not None and facts.usage.day_calls.get(scope, 0) >= daily:
        message = f"You may make {daily} calls a day to {_subject(scope)}, and have made them."
        return _exceeded(message, " before midnight UTC")
    return None


def check_run_limits(
    facts: Facts, call: CallRecord, tool: Tool, rules: TierRules
) -> Envelope | Hold | None:
    run = facts.run
    if run.implicit:
        return None
    scope, seconds = _scope(tool, "max_seconds_per_run"), rules.max_seconds_per_run
    seconds = seconds and seconds + run.extra_seconds.get(scope, 0)
    if seconds is not None and run.scope_seconds.get(scope, 0) >= seconds:
        message = f"This run has used its {seconds:g} seconds of {_subject(scope)}."
        return _exceeded(message, " in this run")
    scope = _scope(tool, "max_calls_per_run")
    limit = rules.max_calls_per_run + run.extra_calls.get(scope, 0)
    ahead = run.scope_calls.get(scope, 0)
    # A held call keeps its place, or those that came after it would push it past the limit.
    call.place = ahead if call.place is None else min(call.place, ahead)
    if call.place < limit:
        return None
    message = f"This run may make {limit} calls to {_subject(scope)}, and has made them."
    if rules.on_limit == "escalate":
        return Hold(LIMIT_HOLD + scope, message)
    return _exceeded(message, " in this run")


def _exceeded(message: str, when: str) -> Envelope:
    return answer(
        Status.LIMIT_EXCEEDED,
        message,
        f"Do not send this call again{when}: it will be refused. Finish with what you have, "
        "and tell the user what is left undone.",
    )


def charge(facts: Facts, call: CallRecord, scopes: list[str], cost_usd: Decimal) -> None:
    call.charge = Charge(facts.now, scopes, call.amount, cost_usd)
    _count(facts, call.charge, 1)
    if call.amount is not None:
        add_spend(facts, call.tool, call.amount, facts.now)


def release(facts: Facts, call: CallRecord, *, keep_count: bool = False) -> None:
    """Give back what a call that had no effect was holding."""
    held = call.charge
    if held is None:
        return
    if held.amount is not None:
        add_spend(facts, call.tool, held.amount.copy_negate(), held.at)
        held.amount = None
    if not keep_count:
        _count(facts, held, -1)
        call.charge = None


def count_seconds(facts: Facts, call: CallRecord) -> None:
    if call.charge is not None and not facts.run.implicit:
        used = facts.run.scope_seconds
        for scope in call.charge.scopes:
            used[scope] = round(used.get(scope, 0) + max(facts.now - call.sent_at, 0), 3)


def _count(facts: Facts, held: Charge, step: int) -> None:
    run, usage = facts.run, facts.usage
    run.cost_usd += step * held.cost_usd
    for scope in held.scopes:
        if int(held.at // DAY) == usage.day:
            usage.day_calls[scope] = usage.day_calls.get(scope, 0) + step
        if not run.implicit:
            run.scope_calls[scope] = run.scope_calls.get(scope, 0) + step
