"""The steps of a call, as any ledger takes them."""

from collections.abc import Callable

from policies.config.policy import Policy
from policies.lifecycle import resends
from policies.lifecycle.admission import admit
from policies.lifecycle.runs import sessions
from policies.lifecycle.settlement import Report, settle, verdict_of
from policies.lifecycle.starting import candidate, go_ahead, start_again
from policies.state.books import Step, T
from policies.state.calls import Call, CallRecord, CallState, Decision, Send
from policies.state.facts import Facts
from policies.values.envelope import Envelope, Executed


def step_for(call: Call, decide: Callable[[Facts], T], call_id: str | None = None) -> Step[T]:
    """A step on behalf of a request."""
    return Step(
        project=call.caller.project,
        agent=call.caller.sub,
        run_id=call.run_id,
        decide=decide,
        call_id=call_id or call.id,
        key=call.key,
        fingerprint=call.fingerprint,
        person=call.caller.on_behalf_of,
        erased_as=call.erased_as,
        erased_key=call.erased_key,
        tool=call.tool_name,
    )


def admitting(call: Call, policy: Policy, revision: int | None = None) -> Step[Decision]:
    decide = admit if call.hook is None else sessions.ask
    step = step_for(call, lambda facts: decide(facts, call, policy))
    step.revision, step.capped, step.size = revision, policy.caps_project, len(call.arguments)
    step.meaning, step.call_is_new = call.meaning, True
    return step


def settling(order: Send, report: Report, policy: Policy) -> Step[Envelope]:
    def decide(facts: Facts) -> Envelope:
        if facts.call is None:
            return verdict_of(report.outcome)
        return settle(facts, facts.call, report, policy)

    return Step(
        project=order.project,
        agent=order.agent,
        run_id=order.run_id,
        call_id=order.call_id,
        capped=policy.caps_project and report.outcome.executed is Executed.NO,
        size=len(report.outcome.result or ""),
        decide=decide,
    )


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


def claiming(call: CallRecord, again: Call, policy: Policy, sender: str) -> Step[Decision | None]:
    """Claiming an approved call and recording the intent to send it are one commit.

    `again` is the same call, prepared afresh.
    """

    def decide(facts: Facts, call: CallRecord) -> Decision | None:
        if call.state is CallState.RUNNING and call.is_sent_by(sender):
            return go_ahead(facts, call)
        if call.state is not CallState.APPROVED:
            return None
        return start_again(facts, candidate(facts, call, again, policy, sender))

    step = step_on(call, decide)
    step.erased_as = again.erased_as
    step.meaning, step.capped = again.meaning, step.capped or policy.caps_project
    return step
