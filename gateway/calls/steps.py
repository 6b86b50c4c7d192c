"""The steps about a call that the ledger already has."""

from collections.abc import Callable

from policies.checks.verdicts import Candidate
from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.lifecycle import resends
from policies.lifecycle.reviews import Review
from policies.lifecycle.starting import NO_TOOL, go_ahead, start_again
from policies.lifecycle.steps import step_for
from policies.state.books import Step, T
from policies.state.calls import (
    Call,
    CallRecord,
    CallState,
    Decision,
)
from policies.state.facts import Facts
from policies.values.envelope import Envelope

Ruling = Callable[[Facts, CallRecord, Review], None]


def step_on(call: CallRecord, decide: Callable[[Facts, CallRecord], T]) -> Step[T]:
    """A step about a stored call. `decide` gets that call as it stands under the locks."""

    def with_call(facts: Facts) -> T:
        assert facts.call is not None
        return decide(facts, facts.call)

    return Step(
        project=call.project,
        agent=call.agent,
        run_id=call.run_id,
        decide=with_call,
        call_id=call.id,
        fingerprint=call.fingerprint,
        person=call.on_behalf_of,
        any_age=True,
        tool=call.tool,
        capped=call.capped_on is not None,
    )


def collecting(call: Call, pending: Envelope) -> Step[Envelope | None]:
    """After a wait. None if the request has to be admitted again, to proceed or to ask anew."""

    def decide(facts: Facts) -> Envelope | None:
        awaited = facts.call
        assert awaited is not None
        if awaited.state is CallState.HELD:
            return pending
        joined = (awaited.run_id, awaited.agent) != (call.run_id, call.caller.sub)
        cancelled = joined and resends.ended_with_its_maker(awaited)
        if cancelled or (awaited.state is CallState.APPROVED and awaited.local):
            return None
        return resends.collect(facts, awaited, call.caller.sub, call.id)

    return step_for(call, decide, pending.call_id)


def reviewing(call: CallRecord, review: Review, ruling: Ruling) -> Step[CallRecord]:
    def decide(facts: Facts, call: CallRecord) -> CallRecord:
        if call.review_id != review.id:
            ruling(facts, call, review)
            call.review_id = review.id
        return call

    return step_on(call, decide)


def claiming(
    call: CallRecord,
    tool: Tool | None,
    policy: Policy,
    sender: str,
    lease_seconds: float,
    refusal: Envelope | None = None,
) -> Step[Decision | None]:
    """Claiming an approved call and recording the intent to send it are one commit."""

    def decide(facts: Facts, call: CallRecord) -> Decision | None:
        if call.state is CallState.RUNNING and call.is_sent_by(sender):
            return go_ahead(facts, call)
        if call.state is not CallState.APPROVED:
            return None
        rules = policy.rules(tool or NO_TOOL, call.profile or facts.run.profile)
        return start_again(
            facts, Candidate(call, tool or NO_TOOL, rules, policy, sender, lease_seconds, refusal)
        )

    step = step_on(call, decide)
    step.capped |= policy.caps_project
    return step
