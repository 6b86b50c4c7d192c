"""Moving a call by the table, with all that follows from its new state."""

from policies.config.rules import Approvers
from policies.config.tiers import HIGH_STAKES
from policies.lifecycle import tallying
from policies.lifecycle.reservations import give_back
from policies.lifecycle.table import Event, next_state
from policies.state.calls import CallRecord, CallState
from policies.state.escalations import EXPIRES_AFTER, Escalation, EscalationKind, EscalationState
from policies.state.facts import Facts
from policies.state.notices import Topic, about_call
from policies.state.usage import HOUR
from policies.state.verifications import Verification
from policies.values.envelope import Envelope, Executed, Status, answer

GATEWAY = "tiergate"
_REMIND_BEFORE = HOUR
# A host that has ended its run is still there only if it is waiting on the call right now.
_WAIT_FOR_A_HOST_THAT_LEFT = 5
_FROM_A_SENDER = (Event.REPORT, Event.LAPSE, Event.LATE_REPORT)


def move(facts: Facts, call: CallRecord, event: Event, verdict: Envelope | None) -> None:
    """The only place where a call's state changes."""
    was, state = call.state, next_state(call, event, verdict)
    call.state = state
    call.verdict, no_effect = verdict, verdict is not None and verdict.executed is Executed.NO
    if state is CallState.RUNNING:
        facts.run.write_started(call)
    elif event in _FROM_A_SENDER or no_effect or (event is Event.VERIFY and was is state):
        facts.run.write_ended(call, landed=not no_effect)
    if call.sending is not None and state in (CallState.OPEN, CallState.UNKNOWN):
        call.sending.landed_at = call.sending.landed_at or call.sending.sent_at
    if state in (CallState.HELD, CallState.OPEN) or event is Event.RETRY:
        facts.follow(call).invite(call.agent)
    _follow_up(facts, call, event, was)
    call.due_at = _due_at(facts, call)
    facts.save(call)
    if state is CallState.UNKNOWN and call.tier in HIGH_STAKES:
        ask_what_happened(facts, call)
    elif state is CallState.DONE and verdict is not None and no_effect:
        cut_off = verdict.status in (Status.DISABLED, Status.RUN_STOPPED)
        _end_without_effect(facts, call, verdict, sent=event in _FROM_A_SENDER and not cut_off)
    if event in _FROM_A_SENDER and (call.loop or call.shadow):
        tallying.sent(facts, call)


def _follow_up(facts: Facts, call: CallRecord, event: Event, was: CallState) -> None:
    """Verification begins when an outcome is unknown. It goes on after a person's word on it."""
    if call.state is CallState.UNKNOWN and call.ask_after_seconds is not None:
        if was is not CallState.UNKNOWN or call.verification is None:
            ask_at = facts.now + call.ask_after_seconds
            # Its own sender looks at once, so the sweep comes a little later.
            call.verification = Verification(since=facts.now, ask_at=ask_at, next_at=facts.now + 2)
    elif call.verification is not None:
        call.verification.ask_at = None
        call.verification.next_at = call.verification.next_at if event is Event.RESOLVE else None


def _due_at(facts: Facts, call: CallRecord) -> float | None:
    """When the gateway must act unasked. A running call's lease is set by whoever starts it."""
    if call.verification is not None and call.verification.next_at is not None:
        return call.verification.next_at
    if call.state is CallState.HELD:
        return facts.now + EXPIRES_AFTER - _REMIND_BEFORE
    if call.state is CallState.APPROVED and call.local:
        return facts.now + (_WAIT_FOR_A_HOST_THAT_LEFT if facts.run.ended else EXPIRES_AFTER)
    if call.state is CallState.OPEN and call.sending is not None:
        return (call.landed_at or facts.now) + call.sending.resend_seconds
    return facts.now if call.state is CallState.APPROVED else None


def _end_without_effect(facts: Facts, call: CallRecord, verdict: Envelope, *, sent: bool) -> None:
    # A tool's own "no" still counts as a call.
    is_final = not (verdict.retryable or verdict.connect_url)
    give_back(facts, call, only_the_amount=sent and is_final)
    if call.waived and call.escalation is not None:
        detail = {"call_id": call.id, "tool": call.tool, "status": verdict.status}
        facts.audit(GATEWAY, "escalation.call_failed", call.escalation.id, **detail)
        facts.notify(about_call(Topic.APPROVED_CALL_FAILED, call))
    if not sent:
        tallying.prevented(facts, call, verdict.status)


def escalate(
    facts: Facts, call: CallRecord, kind: EscalationKind, reason: str, needs: tuple[Approvers, ...]
) -> Escalation:
    number = call.escalation.number + 1 if call.escalation else 1
    call.escalation = Escalation(
        id=f"esc_{call.id.removeprefix('call_')}_{number}",
        number=number,
        kind=kind,
        state=EscalationState.PENDING,
        reason=reason,
        needs=needs,
        created_at=facts.now,
    )
    facts.save(call)
    facts.notify(about_call(Topic.ESCALATION_OPENED, call))
    return call.escalation


def close_escalation(
    facts: Facts,
    call: CallRecord,
    state: EscalationState,
    by: str,
    reason: str | None,
    **detail: object,
) -> None:
    escalation = call.escalation
    assert escalation is not None
    escalation.state, escalation.decision_reason = state, reason
    escalation.decided_by, escalation.decided_at = by, facts.now
    facts.save(call)
    facts.notify(about_call(Topic.ESCALATION_DECIDED, call))
    facts.audit(
        by,
        f"escalation.{state}",
        escalation.id,
        call_id=call.id,
        tool=call.tool,
        reason=reason,
        **detail,
    )


def ask_what_happened(facts: Facts, call: CallRecord) -> None:
    """Unless the gateway is still finding out by itself."""
    if call.verification is not None and call.verification.ask_at is not None:
        return
    if call.escalation is None or not call.escalation.pending:
        reason, anyone_of = call.envelope().message or "", Approvers(group=call.approver_group)
        escalate(facts, call, EscalationKind.OUTCOME_UNKNOWN, reason, (anyone_of,))


def raise_alarm(facts: Facts, call: CallRecord, *, believed: Executed, truth: Executed) -> None:
    call.contradicted = True
    target = call.escalation.id if call.escalation else call.id
    detail = {"call_id": call.id, "tool": call.tool, "executed": truth, "resolved_as": believed}
    facts.audit(GATEWAY, "escalation.contradicted", target, **detail)
    if call.escalation is not None:
        facts.notify(about_call(Topic.RESOLUTION_CONTRADICTED, call))


def refuse_held(facts: Facts, call: CallRecord, event: Event, message: str) -> None:
    advice = (
        "It was not carried out. Do not send it again, and do not reach for the same effect by "
        "other means. Tell the user that it was not approved, and why."
    )
    call.waived = ()
    move(facts, call, event, answer(Status.DENIED, message, advice))
