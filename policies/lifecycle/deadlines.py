"""What happens to a call that nobody has acted on by its time, or by its run's kill."""

from policies.lifecycle import transitions
from policies.lifecycle.reviews import cancel, refuse_held
from policies.state.calls import CallRecord, CallState
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.notices import Topic, about_call
from policies.values.envelope import Executed, Status, answer


def lapse(facts: Facts, call: CallRecord) -> None:
    if call.due_at is None or call.due_at > facts.now:
        return
    facts.usage.turn_to(facts.now)
    if call.state is CallState.RUNNING:
        _lose_lease(facts, call, call.due_at)
    elif call.state is CallState.OPEN:
        message = (
            f"An attempt at this call to {call.tool} may have taken effect, "
            "and no resend confirmed it within an hour."
        )
        transitions.leave_unknown(facts, call, transitions.unknown_outcome(message))
    elif call.state is CallState.HELD:
        _remind_or_expire(facts, call)
    elif call.state is CallState.APPROVED and call.local:
        _expire(facts, call, "This call was approved, and its host never came back to run it.")


def follow_kill(facts: Facts, call: CallRecord, *, by: str) -> None:
    if call.state is CallState.OPEN:
        transitions.end_open(facts, call)
    else:
        cancel(facts, call, by=by)


def _remind_or_expire(facts: Facts, call: CallRecord) -> None:
    expires_at = call.escalation.expires_at if call.escalation else None
    if expires_at is None or expires_at <= facts.now:
        _expire(facts, call, "Nobody decided on this call within 24 hours.")
    else:
        call.due_at = expires_at
        facts.save(call)
        facts.notify(about_call(Topic.ESCALATION_EXPIRING, call))


def _expire(facts: Facts, call: CallRecord, message: str) -> None:
    assert call.escalation is not None
    if call.escalation.id in facts.run.pauses:
        facts.run.pauses[call.escalation.id] = (
            "It was looping, and nobody decided on it within 24 hours. "
            "An approver can resume the run by extending it."
        )
    refuse_held(facts, call, EscalationState.EXPIRED, transitions.GATEWAY, None, message)


def _lose_lease(facts: Facts, call: CallRecord, lease_end: float) -> None:
    # An attempt could have begun at the lease's last moment.
    call.quiet_at = lease_end + call.timeout_seconds
    if call.local:
        message = f"The host was cleared to run {call.tool}, and has not reported back."
    else:
        message = f"The gateway replica that was calling {call.tool} stopped responding."
    resumable = not call.local and (call.idempotent or call.keyed)
    if call.writes and not resumable:
        message += " The call may have taken effect."
        transitions.leave_unknown(facts, call, transitions.unknown_outcome(message))
        return
    advice = "Send exactly the same call again: that is safe."
    verdict = answer(Status.TIMEOUT, message, advice, executed=Executed.UNKNOWN)
    if call.writes:
        transitions.leave_open(facts, call, verdict)
    else:
        transitions.finish(facts, call, verdict, sent=True)
