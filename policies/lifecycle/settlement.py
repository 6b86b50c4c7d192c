"""Recording what came of a call. A late report is still the truth, and is recorded too."""

from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from policies.checks.stops import switch_scope
from policies.config.policy import Policy
from policies.lifecycle.deadlines import after_sending
from policies.lifecycle.moves import GATEWAY, close_escalation, move, raise_alarm
from policies.lifecycle.reservations import count_seconds, reserve_late
from policies.lifecycle.runs import budgets, looping
from policies.lifecycle.table import Event
from policies.loops.results import Observation
from policies.replies.advice import unknown_outcome
from policies.replies.outcomes import Outcome
from policies.state.calls import CallRecord, CallState, Sending
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.stops import RunStop, StopKind
from policies.values.envelope import Envelope, Executed, Status, answer

_UNSTATED_WAIT = 5
_WHILE_A_NO_IS_ON_ITS_WAY = 10


class Report(Struct, frozen=True, kw_only=True):
    """One sender's account of its attempts."""

    sender: str
    # Of the last attempt.
    outcome: Outcome
    attempts: int
    # An attempt before the last may have taken effect.
    landed_earlier: bool = False
    # None where the outcome is the gateway's own word, which stays out of the run's history.
    seen: Observation | None = None
    # The tool has the request, and for this long could still act on it. Another report follows.
    busy_seconds: float = 0
    # As in `Reply`. They join the outcome once the loop rules have seen it.
    notices: tuple[str, ...] = ()


def verdict_of(outcome: Outcome) -> Envelope:
    wait = outcome.retry_after_seconds
    if wait is None and outcome.status is Status.RATE_LIMITED:
        wait = _UNSTATED_WAIT
    verdict = answer(
        outcome.status,
        outcome.message,
        outcome.next_action,
        executed=outcome.executed,
        terminate=outcome.terminate,
        retry_after_seconds=None if wait is None else ceil(wait),
    )
    verdict.headers, verdict.connect_url = outcome.headers, outcome.connect_url
    return verdict


def settle(facts: Facts, call: CallRecord, report: Report, policy: Policy) -> Envelope:
    if call.state is CallState.HELD and report.sender == call.id:
        return _withdraw(facts, call, verdict_of(report.outcome))
    if (sending := call.sending) is None:
        return call.envelope()
    if call.state is not CallState.RUNNING or sending.sender != report.sender:
        return _settle_late(facts, call, sending, report, policy)
    # An approved call is the person's doing, and says nothing of the agent's time or its life.
    if not call.waived:
        # A hook call's time includes any wait for its user's permission.
        budgets.tick(facts, in_call=call.hook is None)
    count_seconds(facts, call)
    if report.busy_seconds:
        sending.busy_until = facts.now + report.busy_seconds
    verdict = verdict_of(report.outcome)
    if verdict.status is Status.DISABLED:
        # A switch cut it off, and its agent may make no other call that would meet the check.
        scope, reason = switch_scope(verdict, call.tool), verdict.message or ""
        facts.note_stop(RunStop(kind=StopKind.SWITCH, scope=scope, reason=reason), call)
    landed = report.landed_earlier or sending.landed_at is not None
    if call.writes and landed and _leaves_doubt(call, report.outcome):
        verdict = _after_a_landing(verdict)
    envelope = _conclude(facts, call, Event.REPORT, report, verdict, policy)
    budgets.warn_if_low(envelope, facts, policy)
    return envelope


def _withdraw(facts: Facts, call: CallRecord, verdict: Envelope) -> Envelope:
    """Its hold was committed unseen, and its agent was told that nothing would come of it."""
    if facts.follow(call).joined or call.waived or call.escalation is None:
        return call.envelope()
    facts.run.resume(call.escalation.id, facts.now)
    reason = "The database was lost as this call was held, so its agent was told to send it again."
    close_escalation(facts, call, EscalationState.CANCELLED, GATEWAY, reason)
    move(facts, call, Event.WITHDRAW, verdict)
    return call.envelope()


def _conclude(
    facts: Facts, call: CallRecord, event: Event, report: Report, verdict: Envelope, policy: Policy
) -> Envelope:
    outcome = report.outcome
    if outcome.result is not None:
        facts.changes.results[call.id] = outcome.result
    elif call.attempts:
        # An earlier sending may have left the body of its failure.
        facts.changes.results[call.id] = "null"
    call.attempts += report.attempts
    call.question_declined = outcome.question_declined
    if report.seen is not None:
        call.answered_at = facts.now
        call.failure = outcome.message if report.seen.failed else None
        looping.take_in(facts, call, report.seen, verdict, policy)
    return after_sending(facts, call, event, verdict)


def _leaves_doubt(call: CallRecord, outcome: Outcome) -> bool:
    """Whether this "no" says nothing about an earlier attempt."""
    # A 400 or a 422 can come from a proxy, before the upstream has looked at the key.
    speaks_for_all = call.keyed and outcome.declined and outcome.status is Status.TOOL_ERROR
    return outcome.executed is Executed.NO and not speaks_for_all


def _after_a_landing(verdict: Envelope) -> Envelope:
    message = f"{verdict.message} An earlier attempt may have taken effect."
    if not verdict.retryable:
        ends_turn = verdict.terminate and verdict.status is not Status.RUN_STOPPED
        return replace(unknown_outcome(message), terminate=ends_turn)
    advice = (
        f"Wait {verdict.retry_after_seconds or _UNSTATED_WAIT} seconds, then send exactly the "
        "same call again: that is safe, and it will not happen twice. Do not change the arguments."
    )
    return replace(verdict, executed=Executed.UNKNOWN, message=message, next_action=advice)


def _settle_late(
    facts: Facts, call: CallRecord, sending: Sending, report: Report, policy: Policy
) -> Envelope:
    """The sender's lease lapsed, its tool answered after all, or this is already recorded."""
    outcome, escalation, believed = report.outcome, call.escalation, call.envelope().executed
    succeeded = outcome.executed is Executed.YES
    awaited = sending.busy_until is not None and sending.sender == report.sender
    # A "no" settles it only when it speaks for every attempt that was ever made.
    surely_not = (
        outcome.executed is Executed.NO and sending.sole_sender and not report.landed_earlier
    )
    # A host is the only witness, so even its doubt is news, until a person has found out more.
    from_host = call.local and believed is Executed.UNKNOWN
    is_news = (awaited and (surely_not or from_host)) or (
        succeeded and (awaited or not call.succeeded)
    )
    if is_news or (awaited and (report.busy_seconds or sending.sole_sender)):
        sending.busy_until = _busy_until(facts, sending, report, settles=is_news)
        if call.verification is not None:
            call.verification.since = facts.now
        facts.save(call)
    if not is_news:
        if call.state is CallState.RUNNING:
            facts.follow(call).invite(call.agent)
        return call.envelope()

    if believed not in (Executed.UNKNOWN, outcome.executed):
        raise_alarm(facts, call, believed=believed, truth=outcome.executed)
    if succeeded:
        reserve_late(facts, call)
    if awaited:
        count_seconds(facts, call)
    envelope = _conclude(facts, call, Event.LATE_REPORT, report, verdict_of(outcome), policy)
    if call.state is CallState.DONE and escalation is not None and escalation.pending:
        reason = f"The tool's answer came late, with `executed: {outcome.executed}`."
        close_escalation(facts, call, EscalationState.RESOLVED, GATEWAY, reason)
    return envelope


def _busy_until(facts: Facts, sending: Sending, report: Report, *, settles: bool) -> float | None:
    if report.busy_seconds:
        return facts.now + report.busy_seconds
    if settles or sending.busy_until is None or sending.busy_until <= facts.now:
        return None
    # It may have acted just now, after the check behind a "no" that is already on its way.
    return min(sending.busy_until, facts.now + _WHILE_A_NO_IS_ON_ITS_WAY)
