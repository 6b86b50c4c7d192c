"""Votes for a held call. It runs once every need is met, each by different people."""

from decimal import Decimal

from msgspec import Struct

from policies.checks.limits import LIMIT_HOLD
from policies.config.policy import Policy
from policies.decisions import edits, grants
from policies.decisions.reviewers import has_voted
from policies.decisions.reviews import Review, queue, reviewing, undecided
from policies.lifecycle.moves import close_escalation
from policies.lifecycle.runs import looping
from policies.lifecycle.table import Event
from policies.state.books import Step
from policies.state.calls import Call, CallRecord
from policies.state.escalations import Escalation, EscalationKind, EscalationState, votes_lacking
from policies.state.facts import Facts
from policies.state.grants import GrantTerms, Vote
from policies.state.notices import Topic, about_call
from policies.values.errors import Conflict, Invalid


class Approval(Struct, frozen=True, kw_only=True):
    # The one that its author has seen. None will do only for a call that was never edited.
    revision: int | None = None
    extra_calls: int = 0
    grant: GrantTerms | None = None
    # As in `Grant`, from the arguments that are approved.
    guessed_amounts: dict[str, Decimal] = {}
    # The call with other arguments, prepared afresh, and the policy to judge it by.
    edit: tuple[Call, Policy] | None = None


def approving(call: CallRecord, review: Review, approval: Approval) -> Step[CallRecord]:
    step = reviewing(call, review, lambda facts, call, _: approve(facts, call, review, approval))
    if approval.edit is not None:
        edited, policy = approval.edit
        step.fingerprint, step.meaning = edited.fingerprint, edited.meaning
        step.erased_as = edited.erased_as
        step.capped |= policy.caps_project
    return step


def approve(facts: Facts, call: CallRecord, review: Review, approval: Approval) -> None:
    escalation = undecided(facts, call, review, unknown=False)
    if (approval.revision or 0) != escalation.revision:
        raise Conflict(
            f"This call has been edited, and is at revision {escalation.revision}. "
            "Read it again, and name that `revision`"
            if escalation.revision
            else "revision: this call has not been edited, so its revision is 0"
        )
    if approval.edit is None and has_voted(escalation, review.by):
        raise Conflict("You have already approved this call; it waits for someone else")
    if approval.extra_calls and not _limits_of(escalation):
        raise Invalid(
            "extra_calls: this call was not held by a call limit, so there is none to raise"
        )
    if approval.grant is not None:
        grants.check_terms(approval.grant, call, escalation)
    if approval.edit is not None:
        edits.edit(facts, call, review, *approval.edit)
    by = review.by
    escalation.votes += (
        Vote(
            by=by.sub,
            names=by.names,
            groups=by.groups,
            at=facts.now,
            reason=review.reason,
            grant=approval.grant,
            extra_calls=approval.extra_calls,
            review_id=review.id,
        ),
    )
    if any(votes_lacking(need, escalation.votes) for need in escalation.needs):
        facts.save(call)
        detail = {"call_id": call.id, "tool": call.tool, "reason": review.reason}
        facts.audit(by.sub, "escalation.voted", escalation.id, **detail)
        facts.notify(about_call(Topic.ESCALATION_VOTED, call))
    else:
        grants.make_if_agreed(facts, call, escalation, approval.guessed_amounts)
        _carry(facts, call, escalation, review)


def _carry(facts: Facts, call: CallRecord, escalation: Escalation, review: Review) -> None:
    extra_calls = max(vote.extra_calls for vote in escalation.votes)
    for scope in _limits_of(escalation) if extra_calls else ():
        facts.run.extra_calls[scope] = facts.run.extra_calls.get(scope, 0) + extra_calls
        facts.audit(review.by.sub, "run.extended", facts.run.id, scope=scope, calls=extra_calls)
    call.waived += escalation.holds
    # Those of an earlier escalation stand, unless the same person has voted again.
    now_voting = {name for vote in escalation.votes for name in vote.names}
    call.votes = (*(v for v in call.votes if now_voting.isdisjoint(v.names)), *escalation.votes)
    if escalation.kind is EscalationKind.LOOP:
        looping.clear(facts)
    facts.run.resume(escalation.id, facts.now)
    close_escalation(facts, call, EscalationState.APPROVED, review.by.sub, review.reason)
    queue(facts, call, Event.APPROVE)


def _limits_of(escalation: Escalation) -> list[str]:
    return [c.removeprefix(LIMIT_HOLD) for c in escalation.holds if c.startswith(LIMIT_HOLD)]
