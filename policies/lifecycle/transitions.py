"""The moves of a call from state to state. Every other module makes them through here."""

from policies.config.tiers import HIGH_STAKES
from policies.lifecycle.limits import release
from policies.lifecycle.stops import pause
from policies.state.calls import CallRecord, CallState, Decision, Send, Wait
from policies.state.escalations import (
    EXPIRES_AFTER,
    Escalation,
    EscalationKind,
    EscalationState,
    Hold,
)
from policies.state.facts import Facts
from policies.state.notices import Topic, about_call
from policies.state.runs import RunState
from policies.state.tallies import TallyKind
from policies.values.envelope import Envelope, Executed, Status, answer

LOOP_HOLD = "loop"
GATEWAY = "tiergate"
_OPEN_FOR = 3600
_REMIND_BEFORE = 3600
_PREVENTED = {
    Status.DUPLICATE: TallyKind.DUPLICATE,
    Status.LOOP_DETECTED: TallyKind.LOOP_REFUSED,
    Status.LIMIT_EXCEEDED: TallyKind.LIMIT_REFUSED,
    Status.DENIED: TallyKind.DENIED,
}

CHECK_FIRST = (
    "Do not send this call again, in this or any other form: it may already have taken effect. "
    "If a read-only tool can show whether it did, use that. Tell the user that the outcome is "
    "not known and that a person has to check it."
)


def start(facts: Facts, call: CallRecord, sender: str, lease_seconds: float) -> Decision:
    call.state, call.verdict = CallState.RUNNING, None
    call.sole_sender = call.landed_at is None
    call.sender, call.sent_at, call.frees_key = sender, facts.now, False
    # Nobody renews a host's lease: it has until the tool's timeout.
    call.due_at = facts.now + (call.timeout_seconds if call.local else lease_seconds)
    facts.run.write_started(call)
    facts.save(call)
    return go_ahead(facts, call)


def go_ahead(facts: Facts, call: CallRecord) -> Decision:
    if not call.local:
        profile, landed = call.profile or facts.run.profile, call.landed_at is not None
        return Send(
            call.project, call.agent, call.run_id, call.id, profile, landed, call.on_behalf_of
        )
    envelope = answer(
        Status.PROCEED,
        f"{call.tool} may run now.",
        f"Run the tool once, then post its result or error to /v1/calls/{call.id}/result.",
        executed=Executed.UNKNOWN,
    )
    envelope.call_id, envelope.run_id = call.id, call.run_id
    return envelope


def hold(facts: Facts, call: CallRecord, holds: list[Hold]) -> Decision:
    codes = tuple(hold.code for hold in holds)
    reason = " ".join(hold.reason for hold in holds)
    looping = LOOP_HOLD in codes
    escalation = escalate(
        facts, call, EscalationKind.LOOP if looping else EscalationKind.APPROVAL, reason
    )
    escalation.holds = codes
    call.state = CallState.HELD
    escalation.expires_at = facts.now + EXPIRES_AFTER
    call.due_at = escalation.expires_at - _REMIND_BEFORE
    call.verdict = awaiting_approval(reason, terminate=looping)
    facts.run.encounter(call).awaiting = True
    if looping:
        facts.tally(TallyKind.LOOP_HELD, call)
    if looping and not facts.run.implicit:
        how = f"An approver can resume the run by deciding {escalation.id}."
        pause(facts, escalation.id, f"{reason} {how}", in_public=f"It is in a loop. {how}")
    return Wait(call.envelope())


def awaiting_approval(reason: str, *, terminate: bool) -> Envelope:
    if terminate:
        advice = "Stop here, and tell the user that this step waits for a person's decision."
    else:
        advice = (
            "Tell the user that this step waits for a person's approval, and go on with work that "
            "does not depend on it. To learn the outcome, send exactly the same call again later. "
            "Do not change it or split it up."
        )
    return answer(
        Status.PENDING_APPROVAL,
        f"Held for a person, and not carried out yet. {reason}",
        advice,
        terminate=terminate,
    )


def escalate(facts: Facts, call: CallRecord, kind: EscalationKind, reason: str) -> Escalation:
    number = call.escalation.number + 1 if call.escalation else 1
    call.escalation = Escalation(
        id=f"esc_{call.id.removeprefix('call_')}_{number}",
        number=number,
        kind=kind,
        state=EscalationState.PENDING,
        reason=reason,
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


def finish(facts: Facts, call: CallRecord, verdict: Envelope, *, sent: bool = False) -> Envelope:
    """End a call. Unless it was `sent`, this is the gateway's own refusal."""
    # A person's "yes" tells of a write that was noted when it was sent.
    if sent or verdict.executed is Executed.NO:
        facts.run.write_ended(call, facts.now, landed=verdict.executed is not Executed.NO)
    call.state, call.verdict, call.due_at = CallState.DONE, verdict, None
    if verdict.executed is Executed.NO:
        # A tool's own "no" counts as a call, and its key keeps that answer.
        rejected = sent and not verdict.retryable
        release(facts, call, keep_count=rejected)
        call.frees_key = not rejected
        if call.waived and call.escalation is not None:
            detail = {"call_id": call.id, "tool": call.tool, "status": verdict.status}
            facts.audit(GATEWAY, "escalation.call_failed", call.escalation.id, **detail)
            facts.notify(about_call(Topic.APPROVED_CALL_FAILED, call))
        if not sent and verdict.status in _PREVENTED:
            facts.tally(_PREVENTED[verdict.status], call)
    elif not call.writes and verdict.retryable:
        # A read has no effect for a key to guard, and its resend was invited.
        call.frees_key = True
    facts.save(call)
    return call.envelope()


def leave_open(facts: Facts, call: CallRecord, verdict: Envelope) -> Envelope:
    if facts.run.state is RunState.KILLED:
        return end_open(facts, call)
    landed_at = _note_landing(facts, call)
    call.state, call.verdict, call.due_at = CallState.OPEN, verdict, landed_at + _OPEN_FOR
    facts.save(call)
    return call.envelope()


def end_open(facts: Facts, call: CallRecord) -> Envelope:
    """Its run was killed, so no resend from another run may carry it out after all."""
    message = f"An attempt at this call to {call.tool} may have taken effect. Its run was killed."
    return leave_unknown(facts, call, unknown_outcome(message))


def leave_unknown(facts: Facts, call: CallRecord, verdict: Envelope) -> Envelope:
    _note_landing(facts, call)
    call.state, call.verdict, call.due_at = CallState.UNKNOWN, verdict, None
    facts.save(call)
    if call.tier in HIGH_STAKES:
        ask_what_happened(facts, call)
    return call.envelope()


def _note_landing(facts: Facts, call: CallRecord) -> float:
    if call.state is CallState.RUNNING:
        facts.run.write_ended(call, facts.now, landed=True)
    call.landed_at = call.landed_at or facts.now
    return call.landed_at


def ask_what_happened(facts: Facts, call: CallRecord) -> None:
    if call.escalation is None or not call.escalation.pending:
        reason = call.envelope().message or ""
        escalate(facts, call, EscalationKind.OUTCOME_UNKNOWN, reason)


def unknown_outcome(message: str) -> Envelope:
    return answer(Status.OUTCOME_UNKNOWN, message, CHECK_FIRST, executed=Executed.UNKNOWN)
