"""A person's decision on an escalation. Each one checks first, and only then changes anything."""

from math import ceil

from msgspec import Struct

from policies.access.principals import Principal
from policies.checks.duplicates import twins_of
from policies.checks.limits import LIMIT_HOLD
from policies.lifecycle import looping
from policies.lifecycle.moves import close_escalation, move
from policies.lifecycle.reservations import give_back
from policies.lifecycle.table import Event
from policies.state.calls import CallRecord, CallState, TwinKind
from policies.state.escalations import Escalation, EscalationKind, EscalationState
from policies.state.facts import Facts
from policies.state.runs import RunState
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


def approve(facts: Facts, call: CallRecord, review: Review, extra_calls: int) -> None:
    escalation = _undecided(facts, call, review, unknown=False)
    scopes = [
        code.removeprefix(LIMIT_HOLD) for code in escalation.holds if code.startswith(LIMIT_HOLD)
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
    close_escalation(facts, call, EscalationState.APPROVED, review.by.sub, review.reason)
    _queue(facts, call, Event.APPROVE)


def deny(facts: Facts, call: CallRecord, review: Review) -> None:
    escalation = _undecided(facts, call, review, unknown=False)
    facts.run.resume(escalation.id, facts.now)
    facts.history.refusals = 0
    close_escalation(facts, call, EscalationState.DENIED, review.by.sub, review.reason)
    refuse_held(facts, call, Event.DENY, f"A person refused this call: {review.reason}")


def refuse_held(facts: Facts, call: CallRecord, event: Event, message: str) -> None:
    advice = (
        "It was not carried out. Do not send it again, and do not reach for the same effect by "
        "other means. Tell the user that it was not approved, and why."
    )
    call.waived = ()
    move(facts, call, event, answer(Status.DENIED, message, advice))


def retry(facts: Facts, call: CallRecord, review: Review) -> None:
    current = call.envelope()
    if not call.waived:
        raise Conflict("Only an approved call can be retried, and this one is not approved")
    if call.state is not CallState.DONE or current.executed is not Executed.NO:
        raise Conflict(
            "Only a call that failed with `executed: no` can be retried; "
            f"this one is `{current.status}`, with `executed: {current.executed}`"
        )
    if call.local and facts.run.ended is RunState.KILLED:
        raise Conflict(f"Only its host can run this call, and its run, {call.run_id}, was killed")
    for twin in twins_of(facts, call):
        # When it succeeded, not when it was sent: an older twin may have been retried since.
        if twin.twin_kind is TwinKind.UNSETTLED or (
            twin.succeeded and twin.updated_at > call.created_at
        ):
            raise Conflict(f"The same call has since succeeded or is under way, as {twin.id}")
    # A try that reached its tool stays in the project's count, and this is one more.
    call.capped_on = None
    give_back(facts, call)
    # Under the old key, its upstream would only replay the old error.
    call.retries += call.keyed
    if call.sending is not None:
        call.sending.landed_at = None
    # Or the last try's result would pass for that of a try that brings none.
    facts.changes.results[call.id] = "null"
    detail = {"call_id": call.id, "tool": call.tool, "reason": review.reason}
    facts.audit(review.by.sub, "escalation.retried", review.escalation_id, **detail)
    _queue(facts, call, Event.RETRY)


def resolve(facts: Facts, call: CallRecord, review: Review, *, executed: bool) -> None:
    _undecided(facts, call, review, unknown=True)
    busy_for = ((call.sending and call.sending.busy_until) or 0) - facts.now
    if not executed and busy_for > 0:
        raise Conflict(
            "The sender of this call could still be at work. "
            f"It will have stopped within {ceil(busy_for)} s; check the upstream again then"
        )
    by, reason = review.by.sub, review.reason
    close_escalation(facts, call, EscalationState.RESOLVED, by, reason, executed=executed)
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
    move(facts, call, Event.RESOLVE, verdict)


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


def _queue(facts: Facts, call: CallRecord, event: Event) -> None:
    for_its_host = answer(
        Status.PENDING_APPROVAL,
        "A person has approved this call, and it has not run yet.",
        "Send exactly the same call again, in the same run, to have it carried out.",
    )
    move(facts, call, event, for_its_host if call.local else None)
