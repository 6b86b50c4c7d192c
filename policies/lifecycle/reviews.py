"""A person's decision on an escalation. Each one checks first, and only then changes anything."""

from math import ceil

from msgspec import Struct

from policies.access.principals import Principal
from policies.lifecycle import limits, looping, transitions
from policies.state.calls import CallRecord, CallState, TwinKind
from policies.state.escalations import EXPIRES_AFTER, Escalation, EscalationKind, EscalationState
from policies.state.facts import Facts
from policies.values.envelope import Executed, Status, answer
from policies.values.errors import Conflict, Forbidden, Invalid


class Review(Struct, frozen=True, kw_only=True):
    id: str
    escalation_id: str
    by: Principal
    reason: str | None = None


def check_reviewer(call: CallRecord, reviewer: Principal) -> None:
    if reviewer.is_party_to(call.agent, call.on_behalf_of):
        raise Forbidden("This call was made by you or on your behalf; someone else must decide")


def is_recorded(call: CallRecord, review: Review) -> bool:
    return call.review_id == review.id


def approve(facts: Facts, call: CallRecord, review: Review, extra_calls: int) -> None:
    escalation = _undecided(facts, call, review, unknown=False)
    scopes = [
        code.removeprefix(limits.LIMIT_HOLD)
        for code in escalation.holds
        if code.startswith(limits.LIMIT_HOLD)
    ]
    if extra_calls and not scopes:
        raise Invalid(
            "extra_calls: this call was not held by a call limit, so there is none to raise"
        )
    for scope in scopes if extra_calls else ():
        facts.run.extra_calls[scope] = facts.run.extra_calls.get(scope, 0) + extra_calls
        facts.audit(review.by.sub, "run.extended", facts.run.id, scope=scope, calls=extra_calls)
    call.waived += escalation.holds
    if escalation.kind is EscalationKind.LOOP:
        looping.clear(facts)
    facts.run.resume(escalation.id, facts.now)
    _close(facts, call, review, EscalationState.APPROVED)
    _queue(facts, call)


def deny(facts: Facts, call: CallRecord, review: Review) -> None:
    escalation = _undecided(facts, call, review, unknown=False)
    facts.run.resume(escalation.id, facts.now)
    facts.history.refusals = 0
    call.review_id = review.id
    message = f"A person refused this call: {review.reason}"
    refuse_held(facts, call, EscalationState.DENIED, review.by.sub, review.reason, message)


def cancel(facts: Facts, call: CallRecord, by: str) -> None:
    if call.state is CallState.HELD:
        message = "This call was cancelled, because its run was killed."
        refuse_held(facts, call, EscalationState.CANCELLED, by, None, message)


def refuse_held(
    facts: Facts,
    call: CallRecord,
    state: EscalationState,
    by: str,
    reason: str | None,
    message: str,
) -> None:
    facts.usage.turn_to(facts.now)
    transitions.close_escalation(facts, call, state, by, reason)
    advice = (
        "It was not carried out. Do not send it again, and do not reach for the same effect by "
        "other means. Tell the user that it was not approved, and why."
    )
    call.waived = ()
    transitions.finish(facts, call, answer(Status.DENIED, message, advice))
    call.frees_key = False


def retry(facts: Facts, call: CallRecord, review: Review) -> None:
    current = call.envelope()
    if not call.waived:
        raise Conflict("Only an approved call can be retried, and this one is not approved")
    if call.state is not CallState.DONE or current.executed is not Executed.NO:
        raise Conflict(
            "Only a call that failed with `executed: no` can be retried; "
            f"this one is `{current.status}`, with `executed: {current.executed}`"
        )
    if twin := _twin_in_its_place(facts, call):
        raise Conflict(f"The same call has since succeeded or is under way, as {twin.id}")
    facts.usage.turn_to(facts.now)
    limits.release(facts, call)
    call.review_id, call.landed_at, call.frees_key, call.place = review.id, None, False, None
    # Or the last try's result would pass for that of a try that brings none.
    facts.changes.results[call.id] = "null"
    facts.run.encounter(call).awaiting = True
    facts.audit(
        review.by.sub,
        "escalation.retried",
        review.escalation_id,
        call_id=call.id,
        tool=call.tool,
        reason=review.reason,
    )
    _queue(facts, call)


def resolve(facts: Facts, call: CallRecord, review: Review, *, executed: bool) -> None:
    _undecided(facts, call, review, unknown=True)
    if not executed and call.quiet_at is not None and call.quiet_at > facts.now:
        raise Conflict(
            "The sender of this call could still be at work. "
            f"Check the upstream again in {ceil(call.quiet_at - facts.now)} s, then resolve it"
        )
    facts.usage.turn_to(facts.now)
    _close(facts, call, review, EscalationState.RESOLVED, executed=executed)
    if executed:
        verdict = answer(
            Status.OK,
            f"A person checked: this call to {call.tool} did take effect. Its result was lost.",
            "Treat this step as done, and do not send it again.",
            executed=Executed.YES,
        )
    else:
        verdict = answer(
            Status.UNAVAILABLE,
            f"A person checked: this call to {call.tool} did not take effect.",
            "If this step is still wanted, send the same call again.",
        )
    transitions.finish(facts, call, verdict)


def _twin_in_its_place(facts: Facts, call: CallRecord) -> CallRecord | None:
    for twin in facts.twins:
        if twin.run_id != call.run_id and twin.agent != call.agent:
            continue
        # When it succeeded, not when it was sent: an older twin may have been retried since.
        if twin.standing is TwinKind.UNSETTLED or (
            twin.succeeded and twin.updated_at > call.created_at
        ):
            return twin
    return None


def _undecided(facts: Facts, call: CallRecord, review: Review, *, unknown: bool) -> Escalation:
    escalation = call.escalation
    if escalation is None or escalation.id != review.escalation_id:
        raise Conflict("This escalation has already been decided")
    if not escalation.pending:
        raise Conflict(f"This escalation is already {escalation.state}, by {escalation.decided_by}")
    if escalation.expires_at is not None and escalation.expires_at <= facts.now:
        raise Conflict("This escalation has expired")
    if unknown and escalation.kind is not EscalationKind.OUTCOME_UNKNOWN:
        raise Conflict("This call has not run, so there is nothing to resolve; approve or deny it")
    if not unknown and escalation.kind is EscalationKind.OUTCOME_UNKNOWN:
        raise Conflict("This call may have run already; check the upstream, then resolve it")
    return escalation


def _close(
    facts: Facts, call: CallRecord, review: Review, state: EscalationState, **detail: object
) -> None:
    call.review_id = review.id
    transitions.close_escalation(facts, call, state, review.by.sub, review.reason, **detail)


def _queue(facts: Facts, call: CallRecord) -> None:
    call.state, call.verdict, call.due_at = CallState.APPROVED, None, facts.now
    if call.local:
        call.due_at = facts.now + EXPIRES_AFTER
        call.verdict = answer(
            Status.PENDING_APPROVAL,
            "A person has approved this call, and it has not run yet.",
            "Send exactly the same call again, in the same run, to have it carried out.",
        )
    facts.save(call)
