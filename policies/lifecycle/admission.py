"""Whether a call may run. The first rule that applies decides:

1. A run that is not the caller's is closed to it.
2. A known key, or an unsettled twin, leads to that earlier call. This comes before anything
   that refuses, since "not executed" would be a lie about a payment already made.
3. A paused or stopped run, kill switches, and the run's budget.
4. What was found wanting before admission: the tool, the caller's reach, the arguments.
5. What `new_calls` checks: twins that were refused or succeeded, loops, limits and holds.
"""

from decimal import Decimal

from msgspec.structs import replace

from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.lifecycle import budgets, duplicates, transitions
from policies.lifecycle.new_calls import admit_new
from policies.lifecycle.resends import lapse_open_calls, rejoin
from policies.lifecycle.stops import refuse_disabled, refuse_inactive, shadow
from policies.lifecycle.surges import note_activity
from policies.state.calls import Call, CallRecord, CallState, Decision, Send, Wait
from policies.state.facts import Facts
from policies.state.runs import RunState
from policies.values.envelope import Envelope, Status, answer

_REFUSALS, _REFUSALS_A_MINUTE = "refusals", 120


def admit(facts: Facts, call: Call, policy: Policy) -> Decision:
    run = facts.run
    if facts.call is not None:
        return _as_already_decided(facts, facts.call, call)
    if not run.includes(call.caller):
        return _not_your_run(call)
    run.first_caller = run.first_caller or call.caller.sub
    # One who joins later shares the run's budget, and neither shrinks nor lifts it.
    if call.caller.sub == run.first_caller and call.caller.profile in policy.profiles:
        run.profile = call.caller.profile
    facts.usage.turn_to(facts.now)
    budgets.check_heartbeat(facts)
    budgets.tick(facts)
    budgets.reconsider(facts, policy)
    lapse_open_calls(facts, call.caller.sub)

    decision = _decide(facts, call, policy)
    if not isinstance(decision, Send):
        envelope = decision.envelope if isinstance(decision, Wait) else decision
        run.waiting = envelope.status is Status.PENDING_APPROVAL
        budgets.warn_if_low(envelope, facts, policy)
        if run.implicit:
            _keep_few_refusals(facts, call, envelope)
    return decision


def _decide(facts: Facts, call: Call, policy: Policy) -> Decision:
    run, tool, refusal = facts.run, call.tool, call.refusal
    if facts.keyed is not None and not facts.keyed.frees_key:
        if facts.keyed.fingerprint == call.fingerprint:
            return rejoin(facts, facts.keyed, call, policy, by_key=True)
        refusal = _key_conflict(facts.keyed)
    elif call.tool_is_unreadable:
        for earlier in facts.twins:
            if earlier.state is CallState.OPEN and earlier.agent == call.caller.sub:
                return rejoin(facts, earlier, call, policy, by_key=False)

    rules = policy.rules(tool, call.caller.profile or run.profile) if tool is not None else None
    if tool is not None and rules is not None and refusal is None:
        if rules.require_key and call.key is None:
            refusal = _key_required(tool)
        elif twin := duplicates.twin_to_join(facts, call, tool, rules):
            duplicates.bind_key(facts, call, twin)
            return rejoin(facts, twin, call, policy, by_key=False)

    disabled = refuse_disabled(facts, call.tool_name)
    if stop := refuse_inactive(run):
        run.turned_away += 1
        if disabled is not None and disabled.terminate:
            stop = disabled
        elif run.state is RunState.PAUSED and budgets.BUDGET in run.pauses:
            stop = stop if run.told_of_budget else budgets.refuse_spent(run)
        return replace(stop, run_id=run.id)

    record = _record(facts, call)
    cost = tool.cost_usd if tool else Decimal(0)
    if reason := budgets.spent(run, policy, cost):
        if not policy.shadow:
            # It is not counted, so an extension buys as many calls as it says.
            budgets.pause_for_budget(facts, reason, cost)
            return transitions.finish(facts, record, budgets.refuse_spent(run))
        shadow(facts, record, Status.BUDGET_EXCEEDED, reason)
    run.counted += 1
    note_activity(facts, call.caller.sub, policy, 1, record.cost_usd)
    if refusal := disabled or refusal:
        record.screened_out = True
        return transitions.finish(facts, record, refusal)
    assert tool is not None
    assert rules is not None
    return admit_new(facts, record, call, tool, rules, policy)


def _record(facts: Facts, call: Call) -> CallRecord:
    run, caller, tool = facts.run, call.caller, call.tool
    run.calls += 1
    run.last_call_at = facts.now
    reported, run.reported = run.reported, None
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
        amount_is_secret=tool is not None and tool.redacts_amount,
        cost_usd=tool.cost_usd if tool else Decimal(0),
        reported=reported,
        created_at=facts.now,
        updated_at=facts.now,
        state=CallState.DONE,
    )


def _keep_few_refusals(facts: Facts, call: Call, envelope: Envelope) -> None:
    """No budget ends an implicit run's refusals, so past a rate they are tallied, not stored."""
    record = facts.changes.calls.get(call.id)
    if record is None or not record.frees_key:
        return
    if facts.usage.wait_for_room(_REFUSALS, _REFUSALS_A_MINUTE, facts.now) <= 0:
        facts.usage.count_in_minute(_REFUSALS, facts.now)
        return
    del facts.changes.calls[call.id], facts.changes.arguments[call.id]
    facts.run.calls -= 1
    facts.run.turned_away += 1
    envelope.call_id = None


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
