"""Recording what came of a call. A late report is still the truth, and is recorded too."""

from decimal import Decimal
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from policies.config.policy import Policy
from policies.config.tiers import Tier
from policies.lifecycle import budgets, limits, looping, project_caps, transitions
from policies.loops.results import Observation
from policies.replies.outcomes import Outcome
from policies.state.calls import CallRecord, CallState
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.notices import Topic, about_call
from policies.state.tallies import TallyKind
from policies.values.envelope import RETRYABLE, Envelope, Executed, Status, answer
from policies.values.findings import Severity

_UNSTATED_WAIT = 5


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


def verdict_of(outcome: Outcome) -> Envelope:
    wait = outcome.retry_after_seconds
    if wait is None and outcome.status is Status.RATE_LIMITED:
        wait = _UNSTATED_WAIT
    return answer(
        outcome.status,
        outcome.message,
        outcome.next_action,
        executed=outcome.executed,
        terminate=outcome.terminate,
        retry_after_seconds=None if wait is None else ceil(wait),
    )


def settle(facts: Facts, call: CallRecord, report: Report, policy: Policy) -> Envelope:
    facts.usage.turn_to(facts.now)
    if call.state is CallState.HELD and report.sender == call.id:
        return _withdraw(facts, call, verdict_of(report.outcome))
    if call.state is not CallState.RUNNING or call.sender != report.sender:
        return _settle_late(facts, call, report, policy)
    # An approved call is the person's doing, and says nothing of the agent's time or its life.
    if not call.waived:
        budgets.tick(facts, in_call=True)
    limits.count_seconds(facts, call)
    landed = report.landed_earlier or call.landed_at is not None
    envelope = _conclude(facts, call, report, policy, landed=landed)
    budgets.warn_if_low(envelope, facts, policy)
    return envelope


def _withdraw(facts: Facts, call: CallRecord, verdict: Envelope) -> Envelope:
    """Its hold was committed unseen, and its agent was told that nothing would come of it."""
    note = facts.run.encounter(call)
    if note.joined or call.waived or call.escalation is None:
        return call.envelope()
    note.awaiting = False
    facts.run.resume(call.escalation.id, facts.now)
    reason = "The database was lost as this call was held, so its agent was told to send it again."
    transitions.close_escalation(
        facts, call, EscalationState.CANCELLED, transitions.GATEWAY, reason
    )
    return transitions.finish(facts, call, verdict)


def _conclude(
    facts: Facts, call: CallRecord, report: Report, policy: Policy, *, landed: bool
) -> Envelope:
    outcome = report.outcome
    verdict = verdict_of(outcome)
    if call.writes and landed and _leaves_doubt(call, outcome):
        verdict = _after_a_landing(verdict)
    if outcome.result is not None:
        facts.changes.results[call.id] = outcome.result
    elif call.attempts:
        # An earlier sending may have left the body of its failure.
        facts.changes.results[call.id] = "null"
    call.attempts += report.attempts
    if report.seen is not None:
        call.answered_at = facts.now
        call.failure = outcome.message if report.seen.failed else None
        looping.take_in(facts, call, report.seen, verdict, policy)
        if call.loop is not None and call.loop.severity is not Severity.LOW:
            facts.tally(TallyKind.LOOP_WARNED, call)

    if call.writes and verdict.executed is Executed.UNKNOWN:
        if verdict.status in RETRYABLE:
            return transitions.leave_open(facts, call, verdict)
        # A mutation that reports its own failure may be put right and tried again.
        if not (call.tier is Tier.MUTATION and verdict.status is Status.TOOL_ERROR):
            return transitions.leave_unknown(facts, call, verdict)
    if verdict.retryable and verdict.executed is Executed.NO:
        project_caps.give_back(facts, call)
    cut_short = verdict.status in (Status.DISABLED, Status.RUN_STOPPED)
    return transitions.finish(facts, call, verdict, sent=not cut_short)


def _leaves_doubt(call: CallRecord, outcome: Outcome) -> bool:
    """Whether this "no" says nothing about an earlier attempt."""
    # A 400 or a 422 can come from a proxy, before the upstream has looked at the key.
    speaks_for_all = call.keyed and outcome.declined and outcome.status is Status.TOOL_ERROR
    return outcome.executed is Executed.NO and not speaks_for_all


def _after_a_landing(verdict: Envelope) -> Envelope:
    message = f"{verdict.message} An earlier attempt may have taken effect."
    if not verdict.retryable:
        return replace(transitions.unknown_outcome(message), terminate=verdict.terminate)
    advice = (
        f"Wait {verdict.retry_after_seconds or _UNSTATED_WAIT} seconds, then send exactly the "
        "same call again: that is safe, and it will not happen twice. Do not change the arguments."
    )
    return replace(verdict, executed=Executed.UNKNOWN, message=message, next_action=advice)


def _settle_late(facts: Facts, call: CallRecord, report: Report, policy: Policy) -> Envelope:
    """The sender's lease lapsed before it reported, or this report is already recorded."""
    outcome, escalation = report.outcome, call.escalation
    succeeded = outcome.executed is Executed.YES
    awaited = call.quiet_at is not None and call.sender == report.sender
    # A "no" settles it only when it speaks for every attempt that was ever made.
    surely_not = outcome.executed is Executed.NO and call.sole_sender and not report.landed_earlier
    believed = call.envelope().executed
    # A host is the only witness, so even its doubt is news, until a person has found out more.
    from_host = call.local and believed is Executed.UNKNOWN
    is_news = awaited and (succeeded or surely_not or from_host)
    if not (is_news or (succeeded and not call.succeeded)):
        return call.envelope()

    if believed not in (Executed.UNKNOWN, outcome.executed):
        facts.audit(
            transitions.GATEWAY,
            "escalation.contradicted",
            escalation.id if escalation else call.id,
            call_id=call.id,
            tool=call.tool,
            resolved_as=believed,
            executed=outcome.executed,
        )
        if escalation is not None:
            facts.notify(about_call(Topic.RESOLUTION_CONTRADICTED, call))
    if succeeded and call.charge is None and call.tier is not None:
        limits.charge(facts, call, [call.tier.value], Decimal(0))
    if awaited:
        limits.count_seconds(facts, call)
    call.quiet_at, call.frees_key = None, False
    envelope = _conclude(facts, call, report, policy, landed=False)
    if call.state is CallState.DONE and escalation is not None and escalation.pending:
        reason = f"The tool's answer came late, with `executed: {outcome.executed}`."
        transitions.close_escalation(
            facts, call, EscalationState.RESOLVED, transitions.GATEWAY, reason
        )
    return envelope
