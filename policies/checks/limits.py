"""Call limits: per minute and per day for an agent, and per run.

A call is counted in scopes: its tier, and its tool if that has limits of its own. Each limit
is checked in the tool's scope where the tool overrides it, and in the tier's otherwise.
"""

from math import ceil

from policies.checks.verdicts import ALLOW, Candidate, Hold, Refuse, Verdict
from policies.config.tiers import NO_OVERRIDES, TierRules
from policies.config.tools import Tool
from policies.state.calls import CallRecord, CallState
from policies.state.facts import Facts
from policies.state.runs import Run
from policies.state.stops import StopKind
from policies.values.envelope import Envelope, Status, answer

TOOL_SCOPE = "tool:"
# Before a tier's name: those of its calls that its count for a run does not bind.
REPEATABLE_SCOPE = "repeatable:"
LIMIT_HOLD = "limit:"
CALL_LIMITS = (StopKind.RUN_CALLS, StopKind.MINUTE_CALLS, StopKind.DAY_CALLS, StopKind.RUN_SECONDS)


def limits(facts: Facts, call: Candidate) -> Verdict:
    run, tool, rules = facts.run, call.tool, call.rules
    scope, daily = scope_of(tool, "max_calls_per_day"), rules.max_calls_per_day
    if daily is not None and facts.usage.day_calls.get(scope, 0) >= daily:
        allowed = f"may make {daily} calls a day to {subject(scope)}"
        refusal = _exceeded(f"You {allowed}, and have made them.", " before midnight UTC")
        return Refuse(refusal, f"Its agent {allowed}.", stop=StopKind.DAY_CALLS, scope=scope)
    # A call that is resent from another run is within the limits of its own.
    if run.implicit or call.record.run_id != run.id:
        return ALLOW
    scope = scope_of(tool, "max_seconds_per_run")
    seconds = seconds_allowed(run, rules, scope)
    if seconds is not None and run.scope_seconds.get(scope, 0) >= seconds:
        refusal = _exceeded(used_up(StopKind.RUN_SECONDS, scope, seconds), " in this run")
        return Refuse(refusal, stop=StopKind.RUN_SECONDS, scope=scope, in_shadow=ALLOW)
    scope = scope_of(tool, "max_calls_per_run")
    limit = calls_allowed(run, rules, scope)
    if place_in_run(facts, call) < limit or (call.record.repeatable and scope == tool.tier):
        return ALLOW
    kind = StopKind.RUN_CALLS
    message = used_up(kind, scope, limit)
    if rules.on_limit == "escalate":
        code = LIMIT_HOLD + scope
        return Hold(code, message, stop=kind, scope=scope, in_shadow=ALLOW, grantable=True)
    return Refuse(_exceeded(message, " in this run"), stop=kind, scope=scope, in_shadow=ALLOW)


def calls_allowed(run: Run, rules: TierRules, scope: str) -> int:
    return rules.max_calls_per_run + run.extra_calls.get(scope, 0)


def seconds_allowed(run: Run, rules: TierRules, scope: str) -> float | None:
    seconds = rules.max_seconds_per_run
    return seconds and seconds + run.extra_seconds.get(scope, 0)


def used_up(kind: StopKind, scope: str, limit: float) -> str:
    if kind is StopKind.RUN_CALLS:
        return f"This run may make {limit} calls to {subject(scope)}, and has made them."
    return f"This run has used its {limit:g} seconds of {subject(scope)}."


def rate(facts: Facts, call: Candidate) -> Verdict:
    scope, limit = scope_of(call.tool, "max_calls_per_minute"), call.rules.max_calls_per_minute
    if limit == 0:
        refusal = _exceeded(f"Policy allows no calls to {subject(scope)}.", "")
        return Refuse(refusal, stop=StopKind.MINUTE_CALLS, scope=scope)
    room = limit + is_in_the_minute(facts, call.record)
    if (wait := ceil(facts.usage.wait_for_room(scope, room, facts.now))) <= 0:
        return ALLOW
    allowed = f"may make {limit} calls a minute to {subject(scope)}"
    message = f"You {allowed}, and have made them."
    advice = f"Wait {wait} seconds, then send the same call again."
    refusal = answer(Status.RATE_LIMITED, message, advice, retry_after_seconds=wait)
    reason = f"Its agent {allowed}, and was told to wait."
    return Refuse(refusal, reason, stop=StopKind.MINUTE_CALLS, scope=scope)


def is_in_the_minute(facts: Facts, call: CallRecord) -> bool:
    """A held call was counted when it came, so a prompt approval needs no more room."""
    held = call.reservation if call.state is CallState.APPROVED else None
    return held is not None and held.at > facts.now - 60


def place_in_run(facts: Facts, call: Candidate) -> int:
    ahead = calls_made(facts.run, scope_of(call.tool, "max_calls_per_run"))
    # A call keeps its place, or those that were held behind it would push it past the limit.
    kept = call.record.place if call.rules.on_limit == "escalate" else None
    return ahead if kept is None else min(kept, ahead)


def scopes_of(call: Candidate) -> list[str]:
    tool = call.tool
    own = tool.overrides != NO_OVERRIDES and any(
        scope_of(tool, each) != tool.tier for each in CALL_LIMITS
    )
    scopes = [tool.tier, TOOL_SCOPE + tool.name] if own else [tool.tier.value]
    return [*scopes, REPEATABLE_SCOPE + tool.tier] if call.record.repeatable else scopes


def scope_of(tool: Tool, limit: str) -> str:
    return tool.tier if getattr(tool.overrides, limit) is None else TOOL_SCOPE + tool.name


def calls_made(run: Run, scope: str) -> int:
    return run.scope_calls.get(scope, 0) - run.scope_calls.get(REPEATABLE_SCOPE + scope, 0)


def subject(scope: str) -> str:
    return scope.removeprefix(TOOL_SCOPE) if scope.startswith(TOOL_SCOPE) else f"{scope} tools"


def _exceeded(message: str, when: str) -> Envelope:
    return answer(
        Status.LIMIT_EXCEEDED,
        message,
        f"Do not send this call again{when}: it will be refused. Finish with what you have, "
        "and tell the user what is left undone.",
    )
