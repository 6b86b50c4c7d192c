"""The two steps of every call, as any ledger takes them."""

from collections.abc import Callable

from policies.config.policy import Policy
from policies.lifecycle.admission import admit
from policies.lifecycle.settlement import Report, settle, verdict_of
from policies.state.books import Step, T
from policies.state.calls import Call, Decision, Send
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
        tool=call.tool_name,
    )


def admitting(call: Call, policy: Policy, revision: int | None = None) -> Step[Decision]:
    step = step_for(call, lambda facts: admit(facts, call, policy))
    step.revision, step.capped, step.size = revision, policy.caps_project, len(call.arguments)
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
