"""Keeping a run's record of stops in step with what the checks decide."""

from policies.checks.limits import CALL_LIMITS, TOOL_SCOPE, scope_of
from policies.checks.verdicts import Allow, Candidate, Hold, Refuse, Verdict
from policies.loops.ladder import describe
from policies.state.calls import ShadowStop
from policies.state.facts import Facts
from policies.state.stops import RunStop, StopKind, StopState
from policies.values.envelope import Status
from policies.values.redaction import masked


def note_stop(
    facts: Facts, call: Candidate, verdict: Verdict, state: StopState = StopState.STANDS
) -> None:
    # An edit is only tried out, and must leave no trace if it is refused.
    if verdict.stop is None or call.is_edit:
        return
    reason = masked(_reason(verdict), call.meaning.secrets) or ""
    stop = RunStop(
        kind=verdict.stop,
        scope=verdict.scope,
        state=state,
        reason=describe(verdict.loop) if verdict.loop else reason,
        held=isinstance(verdict, Hold),
        loop=verdict.loop,
    )
    facts.note_stop(stop, call.record)


def note_shadow_stop(facts: Facts, call: Candidate, verdict: Verdict) -> None:
    note_stop(facts, call, verdict, StopState.SHADOW)
    if isinstance(verdict, Refuse):
        status = verdict.envelope.status
    else:
        status = Status.PENDING_APPROVAL if isinstance(verdict, Hold) else Status.OK
    stop = ShadowStop(status, _reason(verdict), *verdict.rules)
    call.record.shadow += () if stop in call.record.shadow else (stop,)


def get_past_stops(facts: Facts, call: Candidate) -> None:
    """This call may run, so what would have stopped it no longer stands."""
    for stop in facts.run.stops:
        if stop.state is StopState.STANDS:
            stop.state = _state_after(stop, facts, call)


def _state_after(stop: RunStop, facts: Facts, call: Candidate) -> StopState:
    tool, record = call.tool, call.record
    if stop.kind in CALL_LIMITS:
        is_exempt = record.repeatable and stop.kind == StopKind.RUN_CALLS
        if stop.scope == scope_of(tool, stop.kind) and not is_exempt:
            # A person may have let this one call through, and left the limit as it was.
            by_a_person = stop.held and (record.waived or record.granted)
            return StopState.PASSED if by_a_person else StopState.LIFTED
    elif stop.kind == StopKind.SWITCH:
        if stop.scope == TOOL_SCOPE + tool.name or (not stop.scope and stop.agent == record.agent):
            return StopState.LIFTED
    elif stop.kind == StopKind.LOOP:
        if not facts.run.loop_pauses:
            return StopState.PASSED
    elif stop.kind != StopKind.BUDGET and stop.tool == tool.name:
        return StopState.PASSED
    return StopState.STANDS


def _reason(verdict: Verdict) -> str:
    if isinstance(verdict, Refuse):
        return verdict.reason or verdict.envelope.message or ""
    assert isinstance(verdict, Hold | Allow)
    return verdict.reason or ""
