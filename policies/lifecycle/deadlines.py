"""What happens to a call that nobody has acted on by its time, or by its run's end."""

from policies.config.tools import STOPPED_WITHIN
from policies.lifecycle.moves import GATEWAY, close_escalation, move, refuse_held
from policies.lifecycle.table import Event, next_state
from policies.replies.advice import unknown_outcome
from policies.state.calls import CallRecord, CallState
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.notices import Topic, about_call
from policies.state.runs import RunState
from policies.values.envelope import Envelope, Executed, Status, answer


def lapse(facts: Facts, call: CallRecord) -> None:
    if call.due_at is None or call.due_at > facts.now or call.is_being_verified:
        return
    expires_at = call.escalation.expires_at if call.escalation else None
    if call.state is CallState.RUNNING:
        _lose_lease(facts, call, call.due_at)
    elif call.state is CallState.OPEN:
        give_up(facts, call)
    elif call.state is CallState.HELD and expires_at is not None and expires_at > facts.now:
        call.due_at = expires_at
        facts.save(call)
        facts.notify(about_call(Topic.ESCALATION_EXPIRING, call))
    elif call.state is CallState.HELD:
        _expire(facts, call, "Nobody decided on this call within 24 hours.")
    elif call.local and facts.run.ended:
        follow_run_end(facts, call)
    elif call.local:
        _expire(facts, call, "This call was approved, and its host never came back to run it.")


def give_up(facts: Facts, call: CallRecord) -> None:
    message = f"This call to {call.tool} may have taken effect, and is no longer safe to resend."
    move(facts, call, Event.EXPIRE, unknown_outcome(message))


def follow_run_end(facts: Facts, call: CallRecord) -> None:
    run = facts.run
    event = Event.KILL if run.ended is RunState.KILLED else Event.CLOSE
    if (event is Event.CLOSE and not call.local) or next_state(call, event) is call.state:
        return
    # Other runs may have joined it, so these words must be true for them too.
    why = f"the run that made it, {run.id}, was {run.ended}"
    if call.state is CallState.OPEN:
        message = f"An attempt at this call to {call.tool} may have taken effect, and {why}."
        move(facts, call, event, unknown_outcome(message))
        return
    by = run.cancelling_for or run.closing_for or GATEWAY
    close_escalation(facts, call, EscalationState.CANCELLED, by, None)
    advice = "It was not carried out. Another run that needs this step can send it anew."
    call.waived = ()
    move(facts, call, event, answer(Status.DENIED, f"This call was cancelled: {why}.", advice))


def after_sending(facts: Facts, call: CallRecord, event: Event, verdict: Envelope) -> Envelope:
    """A write is left open only while a resend could still resume it."""
    move(facts, call, event, verdict)
    if call.state is CallState.OPEN and facts.run.ended is RunState.KILLED:
        follow_run_end(facts, call)
    elif call.state is CallState.OPEN:
        lapse(facts, call)
    return call.envelope()


def keep_paused(facts: Facts, call: CallRecord, why: str) -> None:
    """A loop's pause outlasts an escalation that nobody decided."""
    if call.escalation is not None and call.escalation.id in facts.run.pauses:
        how = "An approver can resume the run by extending it."
        facts.run.pauses[call.escalation.id] = f"It was looping, and {why}. {how}"


def _expire(facts: Facts, call: CallRecord, message: str) -> None:
    keep_paused(facts, call, "nobody decided on it within 24 hours")
    close_escalation(facts, call, EscalationState.EXPIRED, GATEWAY, None)
    refuse_held(facts, call, Event.EXPIRE, message)


def _lose_lease(facts: Facts, call: CallRecord, lease_end: float) -> None:
    assert call.sending is not None
    # An attempt could have begun at the lease's last moment. And nobody is watching a stdio server
    # that may have it unread, so that gets as long as if its replica had reported a timeout.
    unread_for = STOPPED_WITHIN if call.sending.piped else 0
    call.sending.busy_until = lease_end + max(call.sending.timeout_seconds, unread_for)
    if call.local:
        message = f"The host was cleared to run {call.tool}, and has not reported back."
    else:
        message = f"The gateway replica that was calling {call.tool} stopped responding."
    if call.hook is not None:
        message = (
            f"{call.tool} was cleared to run, and never reported. Its user may have refused it."
        )
        verdict = answer(Status.OUTCOME_UNKNOWN, message, None, executed=Executed.UNKNOWN)
    elif call.writes and (call.local or not (call.idempotent or call.keyed)):
        verdict = unknown_outcome(f"{message} The call may have taken effect.")
    else:
        advice = "Send exactly the same call again: that is safe."
        verdict = answer(Status.TIMEOUT, message, advice, executed=Executed.UNKNOWN)
    after_sending(facts, call, Event.LAPSE, verdict)
