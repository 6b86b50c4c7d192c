"""The steps of a call's life, as any ledger takes them."""

from collections.abc import Callable

from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.lifecycle.admission import admit
from policies.lifecycle.approved import admit_approved, postpone
from policies.lifecycle.settlement import Report, settle, verdict_of
from policies.lifecycle.transitions import go_ahead
from policies.state.books import Step, T
from policies.state.calls import Call, CallRecord, CallState, Decision, Send
from policies.state.facts import Facts
from policies.values.envelope import Envelope, Executed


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
        tool=call.tool,
    )


def admitting(call: Call, policy: Policy, revision: int | None = None) -> Step[Decision]:
    return Step(
        project=call.caller.project,
        agent=call.caller.sub,
        run_id=call.run_id,
        call_id=call.id,
        key=call.key,
        fingerprint=call.fingerprint,
        tool=call.tool_name,
        revision=revision,
        capped=policy.caps_project,
        size=len(call.arguments),
        decide=lambda facts: admit(facts, call, policy),
    )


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
        if call.state is CallState.RUNNING and call.sender == sender:
            return go_ahead(facts, call)
        if call.state is not CallState.APPROVED:
            return None
        if refusal:
            postpone(facts, call)
            return None
        return admit_approved(facts, call, tool, policy, sender, lease_seconds)

    step = step_on(call, decide)
    step.capped = policy.caps_project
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
