"""A person's decision on an escalation. Each one checks first, and only then changes anything."""

from collections.abc import Callable
from math import ceil

from msgspec import Struct

from policies.access.principals import Principal
from policies.checks.duplicates import twins_of
from policies.decisions.reviewers import check_reviewer
from policies.lifecycle.deadlines import keep_paused
from policies.lifecycle.moves import close_escalation, move, refuse_held
from policies.lifecycle.reservations import give_back
from policies.lifecycle.steps import step_on
from policies.lifecycle.table import Event
from policies.replies.advice import FOUND_DONE, FOUND_NOT_DONE
from policies.state.books import Step
from policies.state.calls import CallRecord, CallState, TwinKind
from policies.state.escalations import Escalation, EscalationKind, EscalationState
from policies.state.facts import Facts
from policies.state.meanings import Meaning
from policies.state.runs import RunState
from policies.values.envelope import Envelope, Executed, Status, answer
from policies.values.errors import Conflict

_WITHDRAWN = "This call was withdrawn by the agent that made it."


class Review(Struct, frozen=True, kw_only=True):
    id: str
    escalation_id: str
    by: Principal
    reason: str | None = None


Ruling = Callable[[Facts, CallRecord, Review], None]


def reviewing(call: CallRecord, review: Review, ruling: Ruling) -> Step[CallRecord]:
    def decide(facts: Facts, call: CallRecord) -> CallRecord:
        votes = call.escalation.votes if call.escalation else ()
        if review.id not in (call.review_id, *(vote.review_id for vote in votes)):
            check_reviewer(call, review.by)
            ruling(facts, call, review)
            call.review_id = review.id
        return call

    step = step_on(call, decide)
    # For `retry`: the agent may since have had its own form of an edited call carried out.
    step.meaning = Meaning(likeness=call.asked_likeness) if call.asked_likeness else None
    return step


def deny(facts: Facts, call: CallRecord, review: Review) -> None:
    escalation = undecided(facts, call, review, unknown=False)
    facts.run.resume(escalation.id, facts.now)
    facts.history_of(call).refusals = 0
    close_escalation(facts, call, EscalationState.DENIED, review.by.sub, review.reason)
    refuse_held(facts, call, Event.DENY, f"A person refused this call: {review.reason}")


def retry(facts: Facts, call: CallRecord, review: Review) -> None:
    current = call.envelope()
    if not call.waived:
        raise Conflict("Only an approved call can be retried, and this one is not approved")
    if call.state is not CallState.DONE or current.executed is not Executed.NO:
        raise Conflict(
            "Only a call that failed with `executed: no` can be retried; "
            f"this one is `{current.status}`, with `executed: {current.executed}`"
        )
    if call.erased:
        raise Conflict("This call has been erased, so there is nothing to send again")
    if call.local and facts.run.ended is RunState.KILLED:
        raise Conflict(f"Only its host can run this call, and its run, {call.run_id}, was killed")
    for twin in twins_of(facts, call, among=[*facts.twins, *facts.near_twins]):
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
    call.contradicted = False
    # Or the last try's result would pass for that of a try that brings none.
    facts.changes.results[call.id] = "null"
    detail = {"call_id": call.id, "tool": call.tool, "reason": review.reason}
    facts.audit(review.by.sub, "escalation.retried", review.escalation_id, **detail)
    queue(facts, call, Event.RETRY)


def resolve(
    facts: Facts, call: CallRecord, review: Review, *, executed: bool, result: str | None = None
) -> None:
    undecided(facts, call, review, unknown=True)
    busy_for = ((call.sending and call.sending.busy_until) or 0) - facts.now
    if not executed and busy_for > 0:
        raise Conflict(
            "The sender of this call could still be at work. "
            f"It will have stopped within {ceil(busy_for)} s; check the upstream again then"
        )
    by, reason = review.by.sub, review.reason
    close_escalation(facts, call, EscalationState.RESOLVED, by, reason, executed=executed)
    if executed:
        facts.changes.results |= {} if result is None else {call.id: result}
        lost = " Its result was lost." if result is None else ""
        verdict = answer(
            Status.OK,
            f"A person checked: this call to {call.tool} did take effect.{lost}",
            FOUND_DONE,
            executed=Executed.YES,
        )
    else:
        verdict = answer(
            Status.UNAVAILABLE,
            f"A person checked: this call to {call.tool} did not take effect.",
            FOUND_NOT_DONE,
        )
    move(facts, call, Event.RESOLVE, verdict)


def withdraw(facts: Facts, call: CallRecord, agent: str) -> Envelope:
    """Its agent takes back a held call. Doing so twice changes nothing."""
    if call.state is CallState.HELD:
        keep_paused(facts, call, "its agent took the call back")
        close_escalation(facts, call, EscalationState.CANCELLED, agent, _WITHDRAWN)
        advice = "It was not carried out. If this step is still wanted, send it anew."
        call.waived = ()
        move(facts, call, Event.WITHDRAW, answer(Status.DENIED, _WITHDRAWN, advice))
        facts.follow(call).hear(agent, call.id)
    elif call.verdict is None or call.verdict.message != _WITHDRAWN:
        raise Conflict(
            f"Only a held call can be withdrawn, and this one is `{call.envelope().status}`"
        )
    return call.envelope()


def undecided(facts: Facts, call: CallRecord, review: Review, *, unknown: bool) -> Escalation:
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


def queue(facts: Facts, call: CallRecord, event: Event) -> None:
    for_its_host = answer(
        Status.PENDING_APPROVAL,
        "A person has approved this call, and it has not run yet.",
        "Send exactly the same call again, in the same run, to have it carried out.",
    )
    move(facts, call, event, for_its_host if call.local else None)
