"""Whether a call may run. The first rule that applies decides:

1. A run that is not the caller's is closed to it.
2. A known key, or an unsettled twin, leads to that earlier call. This comes before anything
   that refuses, since "not executed" would be a lie about a payment already made.
3. Kill switches, and a paused or stopped run.
4. What was found wanting before admission: the tool, the caller's reach, the arguments.
5. A twin that a person refused, or that succeeded.
6. Spend caps and call limits, then the rate.
7. Holds for a person.
"""

from msgspec.structs import replace

from policies import duplicates, limits, transitions
from policies.calls import Call, CallRecord, CallState, Decision, Wait
from policies.clearance import find_obstacles, hold_or_start
from policies.envelope import Envelope, Status, answer
from policies.escalations import Hold
from policies.facts import Facts
from policies.policy import Policy
from policies.resends import lapse_open_calls, rejoin
from policies.stops import refuse_disabled, refuse_inactive
from policies.tiers import TierRules
from policies.tools import Tool


def admit(facts: Facts, call: Call, policy: Policy) -> Decision:
    run = facts.run
    if facts.call is not None:
        return _as_already_decided(facts, facts.call, call)
    if not run.includes(call.caller):
        return _not_your_run(call)
    if call.caller.profile in policy.profiles:
        run.profile = call.caller.profile
    facts.usage.turn_to(facts.now)
    lapse_open_calls(facts, call.caller.sub)

    refusal = call.refusal
    if facts.keyed is not None and not facts.keyed.frees_key:
        if facts.keyed.fingerprint == call.fingerprint:
            return rejoin(facts, facts.keyed, call, policy, by_key=True)
        refusal = _key_conflict(facts.keyed)

    tool = call.tool
    rules = policy.rules(tool, run.profile) if tool is not None else None
    if tool is not None and rules is not None and refusal is None:
        if rules.require_key and call.key is None:
            refusal = _key_required(tool)
        elif twin := duplicates.twin_to_join(facts, call, tool, rules):
            duplicates.bind_key(facts, call, twin)
            return rejoin(facts, twin, call, policy, by_key=False)

    disabled = refuse_disabled(facts, call.tool_name)
    if inactive := refuse_inactive(run):
        run.turned_away += 1
        return replace(disabled if disabled and disabled.terminate else inactive, run_id=run.id)

    record = _record(facts, call)
    if refusal := disabled or refusal:
        return transitions.finish(facts, record, refusal)
    assert tool is not None
    assert rules is not None
    return _admit_new(facts, record, call, tool, rules)


def _admit_new(
    facts: Facts, record: CallRecord, call: Call, tool: Tool, rules: TierRules
) -> Decision:
    if denied := duplicates.denied_twin(facts, call, rules):
        return transitions.finish(facts, record, denied.envelope())

    if twin := duplicates.succeeded_twin(facts, call, tool, rules):
        if not duplicates.is_yet_again(facts, twin):
            envelope = transitions.finish(facts, record, duplicates.duplicate_of(twin))
            # A resend of this very request is not the model's doing, and gets the same answer.
            record.frees_key = False
            duplicates.bind_key(facts, call, record)
            return envelope
        return _hold_repeat(facts, record, call, tool, rules, twin)

    obstacles = find_obstacles(facts, record, tool, rules)
    if isinstance(obstacles, Envelope):
        return transitions.finish(facts, record, obstacles)
    if too_fast := limits.refuse_over_rate(facts, tool, rules):
        return transitions.finish(facts, record, too_fast)
    limits.count_in_rate(facts, tool)
    duplicates.bind_key(facts, call, record)
    return hold_or_start(facts, record, tool, rules, obstacles, call.id, call.lease_seconds)


def _hold_repeat(
    facts: Facts, record: CallRecord, call: Call, tool: Tool, rules: TierRules, twin: CallRecord
) -> Decision:
    """Even past a limit, whose refusal would tell the agent that a step it took is undone."""
    reason = (
        f"This call to {tool.name} already succeeded as {twin.id}, and the agent keeps "
        "sending it. Approving does it a second time."
    )
    obstacles = find_obstacles(facts, record, tool, rules)
    holds = [Hold(transitions.LOOP_HOLD, reason)]
    if not isinstance(obstacles, Envelope):
        holds += obstacles
    duplicates.bind_key(facts, call, record)
    held = hold_or_start(facts, record, tool, rules, holds, call.id, call.lease_seconds)
    if isinstance(obstacles, Envelope):
        # There is no room to reserve. If it is approved, the limit is checked again.
        limits.release(facts, record)
        record.place = None
    return held


def _record(facts: Facts, call: Call) -> CallRecord:
    run, caller, tool = facts.run, call.caller, call.tool
    run.calls += 1
    run.last_call_at = facts.now
    facts.changes.arguments[call.id] = call.arguments
    return CallRecord(
        id=call.id,
        project=caller.project,
        run_id=run.id,
        index=run.calls - 1,
        agent=caller.sub,
        on_behalf_of=caller.on_behalf_of,
        profile=caller.profile,
        tool=call.tool_name,
        tool_version=tool.version if tool else None,
        tier=tool.tier if tool else None,
        terms=tool.terms if tool else "",
        fingerprint=call.fingerprint,
        note=call.note,
        amount=call.amount,
        created_at=facts.now,
        updated_at=facts.now,
        state=CallState.DONE,
    )


def _as_already_decided(facts: Facts, record: CallRecord, call: Call) -> Decision:
    """The commit went through, and only its acknowledgement was lost."""
    if record.state is CallState.RUNNING and record.sender == call.id:
        return transitions.go_ahead(facts, record)
    return Wait(record.envelope()) if record.state is CallState.HELD else record.envelope()


def _not_your_run(call: Call) -> Envelope:
    envelope = answer(
        Status.FORBIDDEN,
        f"The run {call.run_id} belongs to another agent.",
        "Send the call under a run id of your own, or ask the host to add you to this run.",
    )
    return replace(envelope, run_id=call.run_id)


def _key_conflict(keyed: CallRecord) -> Envelope:
    return answer(
        Status.IDEMPOTENCY_CONFLICT,
        f"This idempotency key already names a different call, {keyed.id} to {keyed.tool}.",
        "Nothing was done. If this is a new call, send it with a new key. If you meant the "
        "earlier one, send its tool and arguments unchanged.",
    )


def _key_required(tool: Tool) -> Envelope:
    return answer(
        Status.BAD_REQUEST,
        f"{tool.name} requires an Idempotency-Key, and the call has none.",
        "Send the call again with a unique Idempotency-Key, and keep that key for any resend.",
    )
