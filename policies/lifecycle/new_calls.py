"""Admitting a sound call that is new to an active run. The first rule that applies decides:

1. A twin that a person refused, or that succeeded.
2. The loop rules.
3. Spend caps and call limits, the project's caps, then the rate.
4. Holds for a person.
"""

from policies.config.policy import Policy
from policies.config.tiers import TierRules
from policies.config.tools import Tool
from policies.lifecycle import duplicates, limits, looping, project_caps, transitions
from policies.lifecycle.clearance import find_obstacles, hold_or_start
from policies.lifecycle.stops import count_stop, shadow
from policies.loops import ladder
from policies.state.calls import Call, CallRecord, Decision
from policies.state.escalations import Hold
from policies.state.facts import Facts
from policies.values.envelope import Envelope, Status
from policies.values.findings import Loop, Severity


def admit_new(
    facts: Facts, record: CallRecord, call: Call, tool: Tool, rules: TierRules, policy: Policy
) -> Decision:
    def hold_loop(reason: str) -> Decision:
        """Even past a limit, whose refusal would tell the agent that a step it took is undone."""
        obstacles = find_obstacles(facts, record, tool, rules, policy)
        holds = [Hold(transitions.LOOP_HOLD, reason)]
        if not isinstance(obstacles, Envelope):
            holds += obstacles
        duplicates.bind_key(facts, call, record)
        if project_caps.refuse(facts, tool, policy) is None:
            project_caps.count_call(facts, record)
        held = hold_or_start(facts, record, tool, rules, holds, call.id, call.lease_seconds)
        if isinstance(obstacles, Envelope):
            # There is no room to reserve. If it is approved, the limit is checked again.
            limits.release(facts, record)
            record.place = None
        return held

    if denied := duplicates.denied_twin(facts, call, rules):
        record.screened_out = True
        return transitions.finish(facts, record, denied.envelope())

    if twin := duplicates.succeeded_twin(facts, call, tool, rules):
        reason = _judge_repeat(facts, record, twin)
        if reason and not policy.shadow:
            return hold_loop(reason)
        if reason:
            shadow(facts, record, Status.PENDING_APPROVAL, reason)
        envelope = transitions.finish(facts, record, duplicates.duplicate_of(twin))
        # A resend of this very request is not the model's doing, and gets the same answer.
        record.frees_key = False
        duplicates.bind_key(facts, call, record)
        return envelope

    assert call.action is not None
    if loop := looping.find_stop(facts, call.action, policy):
        looping.note_loop(facts, record, loop)
        reason = f"The agent is in a loop. {ladder.describe(loop)}"
        if policy.shadow:
            shadow(facts, record, _status_of(loop), reason)
        elif loop.severity is Severity.CRITICAL:
            return hold_loop(reason)
        elif ladder.note_refusal(facts.history, call.action) and not facts.run.implicit:
            hold_loop(f"{reason} It went on after {ladder.MAX_REFUSALS - 1} refusals.")
            record.verdict = ladder.refuse(loop, escalated=True)
            return record.envelope()
        else:
            count_stop(facts)
            return transitions.finish(facts, record, ladder.refuse(loop, escalated=False))

    obstacles = find_obstacles(facts, record, tool, rules, policy)
    if isinstance(obstacles, Envelope):
        return transitions.finish(facts, record, obstacles)
    if refusal := project_caps.refuse(facts, tool, policy) or limits.refuse_over_rate(
        facts, tool, rules
    ):
        return transitions.finish(facts, record, refusal)
    limits.count_in_rate(facts, tool)
    project_caps.count_call(facts, record)
    duplicates.bind_key(facts, call, record)
    return hold_or_start(facts, record, tool, rules, obstacles, call.id, call.lease_seconds)


def _judge_repeat(facts: Facts, record: CallRecord, twin: CallRecord) -> str | None:
    """Why a person has to see this repeat of a write that succeeded, if one has to."""
    repeats = duplicates.count_repeat(facts, twin)
    if repeats == 0:
        record.screened_out = True
        return None
    severity = Severity.MODERATE if repeats == 1 else Severity.CRITICAL
    looping.note_loop(facts, record, looping.repeated_write(twin, record, severity))
    if repeats == 1:
        return None
    return (
        f"This call to {twin.tool} already succeeded as {twin.id}, and the agent keeps "
        "sending it. Approving does it a second time."
    )


def _status_of(loop: Loop) -> Status:
    return Status.PENDING_APPROVAL if loop.severity is Severity.CRITICAL else Status.LOOP_DETECTED
