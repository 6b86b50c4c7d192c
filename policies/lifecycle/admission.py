"""What becomes of a request. The first of these that applies decides:

1. A run that is not the caller's is closed to it.
2. A known key, or a twin that is unsettled or awaited, leads to that earlier call. This comes
   before anything that refuses, since "not executed" would be a lie about a payment already made.
3. It is a new call, and goes through the checks.
"""

from decimal import Decimal

from msgspec.structs import replace

from policies.checks.duplicates import duplicate_of, guards_twins
from policies.checks.runner import Clearance, run_checks
from policies.checks.verdicts import Answer, Refuse
from policies.config.effects import Effect
from policies.config.policy import Policy
from policies.config.tiers import HIGH_STAKES
from policies.config.tools import Tool
from policies.lifecycle import resends
from policies.lifecycle.runs import budgets, looping
from policies.lifecycle.runs.refusals import count_refusal
from policies.lifecycle.runs.surges import note_activity
from policies.lifecycle.starting import candidate, carry_out, go_ahead
from policies.state.calls import Call, CallRecord, CallState, Decision, Send, Wait
from policies.state.facts import Facts
from policies.state.runs import RunState
from policies.state.usage import DAY
from policies.values.envelope import Envelope, Status, answer

_REFUSALS, _REFUSALS_A_MINUTE = "refusals", 120


def admit(facts: Facts, call: Call, policy: Policy) -> Decision:
    run = facts.run
    if (stored := facts.call) is not None:
        # The commit went through, and only its acknowledgement was lost.
        if stored.state is CallState.RUNNING and stored.is_sent_by(call.id):
            return go_ahead(facts, stored)
        return Wait(stored.envelope()) if stored.state is CallState.HELD else stored.envelope()
    if not run.includes(call.caller):
        advice = "Send the call under a run id of your own, or ask the host to add you to this run."
        refusal = answer(Status.FORBIDDEN, f"The run {run.id} belongs to another agent.", advice)
        return replace(refusal, run_id=run.id)
    run.first_caller = run.first_caller or call.caller.sub
    # One who joins later shares the run's budget, and neither shrinks nor lifts it.
    if call.caller.sub == run.first_caller and call.caller.profile in policy.profiles:
        run.profile = call.caller.profile
    budgets.check_heartbeat(facts)
    budgets.tick(facts)
    budgets.reconsider(facts, policy)
    looping.look_back(facts)

    decision = _decide(facts, call, policy)
    if not isinstance(decision, Send):
        envelope = decision.envelope if isinstance(decision, Wait) else decision
        run.waiting = envelope.status is Status.PENDING_APPROVAL
        budgets.warn_if_low(envelope, facts, policy)
        if run.implicit:
            _keep_few_refusals(facts, call, envelope)
    return decision


def _decide(facts: Facts, request: Call, policy: Policy) -> Decision:
    run, record = facts.run, _record(facts, request)
    call = candidate(facts, record, request, policy, request.id)
    tool, rules = call.tool, call.rules
    if keyed := resends.find_by_key(facts):
        is_same = {record.fingerprint, *request.erased_as} & {keyed.fingerprint, keyed.asked}
        if is_same and keyed.is_for(record.on_behalf_of):
            return resends.rejoin(facts, keyed, call, by_key=True)
        call.refusal = _key_conflict(keyed)
    elif rules.require_key and request.key is None:
        call.refusal = call.refusal or _key_required(tool)
    twin = None if keyed else resends.find_twin(facts, call)

    was_active = run.state is RunState.ACTIVE
    ruling: Refuse | Answer | Clearance
    if twin is None:
        ruling = run_checks(facts, call)
    elif twin.succeeded and not twin.waived and guards_twins(tool, rules):
        # A write that ran with no person involved is answered as the duplicate that it is.
        followed = facts.follow(twin)
        followed.hear(record.agent, record.id)
        followed.invited = max(followed.invited - 1, 0)
        record.screened_out, record.stopped_by = True, "duplicates"
        ruling = Answer(resends.explain(facts, twin, call, duplicate_of(twin)))
    else:
        if twin.is_for(record.on_behalf_of):
            _bind_key(facts, request, twin)
        return resends.rejoin(facts, twin, call, by_key=False)
    if isinstance(ruling, Refuse) and not was_active:
        run.turned_away += 1
        return replace(ruling.envelope, run_id=run.id)

    run.calls, run.last_call_at, run.reported = run.calls + 1, facts.now, None
    facts.changes.arguments[record.id] = request.arguments
    facts.keep_context(record, call.meaning)
    # A call that does not fit is not counted, so an extension buys as many calls as it says.
    if record.stopped_by != "budget":
        run.counted += 1
        note_activity(facts, record.agent, policy, 1, record.cost_usd)
    if isinstance(ruling, Refuse):
        ruling = count_refusal(facts, call, ruling)
    else:
        _bind_key(facts, request, record)
        facts.history_of(call.record).refused = []
    return carry_out(facts, call, ruling)


def _bind_key(facts: Facts, call: Call, record: CallRecord) -> None:
    if call.key is not None:
        lifetime = 30 * DAY if record.tier in HIGH_STAKES else DAY
        owner = (call.caller.project, call.caller.sub, call.key)
        facts.changes.keys[owner] = (record.id, facts.now + lifetime)


def _record(facts: Facts, call: Call) -> CallRecord:
    run, caller, tool = facts.run, call.caller, call.tool
    record = CallRecord(
        id=call.id,
        project=caller.project,
        run_id=run.id,
        index=run.calls,
        agent=caller.sub,
        on_behalf_of=caller.on_behalf_of,
        profile=caller.profile,
        groups=caller.groups,
        aliases=caller.aliases,
        tool=call.tool_name,
        tool_version=tool.version if tool else None,
        tier=tool.tier if tool else None,
        tool_digest=tool.digest if tool else "",
        fingerprint=call.fingerprint,
        note=call.note,
        hook=call.hook,
        question_modes=call.question_modes,
        repaired=call.meaning.repaired,
        amount_is_secret=tool is not None and tool.redacts_amount,
        cost_usd=tool.cost_usd if tool else Decimal(0),
        repeatable=call.action is not None and call.action.repeatable,
        effect=tool.effect if tool else Effect.OTHER,
        reported=run.reported,
        created_at=facts.now,
        updated_at=facts.now,
        state=CallState.NEW,
    )
    record.take_meaning(call.meaning)
    return record


def _keep_few_refusals(facts: Facts, call: Call, envelope: Envelope) -> None:
    """No budget ends an implicit run's refusals, so past a rate they are tallied, not stored."""
    record = facts.changes.calls.get(call.id)
    if record is None or not record.frees_key:
        return
    if facts.usage.wait_for_room(_REFUSALS, _REFUSALS_A_MINUTE, facts.now) <= 0:
        facts.usage.count_in_minute(_REFUSALS, facts.now)
        return
    del facts.changes.calls[call.id], facts.changes.arguments[call.id]
    facts.changes.contexts.pop(call.id, None)
    facts.run.calls -= 1
    facts.run.turned_away += 1
    envelope.call_id = None
    for stop in facts.run.stops:
        if stop.call_id == call.id:
            stop.call_id = stop.index = None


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
