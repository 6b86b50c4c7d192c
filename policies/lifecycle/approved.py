"""Admitting a call again after its approval, with only its own holds waived."""

from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.lifecycle import limits, project_caps, transitions
from policies.lifecycle.clearance import find_obstacles, hold_or_start
from policies.lifecycle.stops import refuse_disabled, refuse_inactive
from policies.state.calls import CallRecord, Decision
from policies.state.facts import Facts
from policies.state.runs import RunState
from policies.values.envelope import Envelope, Status, answer


def admit_approved(
    facts: Facts,
    call: CallRecord,
    tool: Tool | None,
    policy: Policy,
    sender: str,
    lease_seconds: float,
) -> Decision:
    facts.usage.turn_to(facts.now)
    # A pause or a close stops the agent, not a call that a person has weighed. A kill stops both.
    killed = refuse_inactive(facts.run) if facts.run.state is RunState.KILLED else None
    if stop := refuse_disabled(facts, call.tool) or killed:
        return transitions.finish(facts, call, stop)
    if tool is None or tool.terms != call.terms:
        return transitions.finish(facts, call, _approval_void(call, removed=tool is None))

    # Its reservation is made afresh, against today's counters and the limits now in force.
    limits.release(facts, call)
    rules = policy.rules(tool, call.profile or facts.run.profile)
    obstacles = find_obstacles(facts, call, tool, rules, policy)
    if isinstance(obstacles, Envelope):
        return transitions.finish(facts, call, obstacles)
    if call.capped_on is None:
        if cap := project_caps.refuse(facts, tool, policy):
            return transitions.finish(facts, call, cap)
        project_caps.count_call(facts, call)
    return hold_or_start(facts, call, tool, rules, obstacles, sender, lease_seconds)


def postpone(facts: Facts, call: CallRecord) -> None:
    """Leave it for a gateway that can read its tool, behind the other calls that are due."""
    call.due_at = facts.now
    facts.save(call)


def _approval_void(call: CallRecord, *, removed: bool) -> Envelope:
    change = "was removed" if removed else "changed its tier, destination, schema or spend"
    return answer(
        Status.DENIED,
        f"Not carried out: {call.tool} {change} after this call was held, so the approval is void.",
        "If this step is still wanted, check the tool's current definition and send it anew.",
    )
