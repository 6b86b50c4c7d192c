"""Answering a call that the ledger already has, found by its key or as a twin."""

from msgspec.structs import replace

from policies.config.policy import Policy
from policies.lifecycle import limits, transitions
from policies.lifecycle.approved import admit_approved
from policies.lifecycle.deadlines import lapse
from policies.lifecycle.stops import refuse_disabled, refuse_inactive
from policies.state.calls import Call, CallRecord, CallState, Decision, Wait
from policies.state.facts import Facts
from policies.state.runs import Encounter
from policies.values.envelope import Envelope, Executed, Status, answer

_PATIENCE = 5


def lapse_open_calls(facts: Facts, agent: str) -> None:
    """The sweeper may be behind, and an upstream remembers a key for only so long."""
    for earlier in (facts.keyed, *facts.twins):
        if earlier is not None and earlier.state is CallState.OPEN and earlier.agent == agent:
            lapse(facts, earlier)


def rejoin(
    facts: Facts, earlier: CallRecord, call: Call, policy: Policy, *, by_key: bool
) -> Decision:
    if earlier.state is CallState.DONE:
        return collect(facts, earlier, replayed=True)
    own = earlier.agent == call.caller.sub
    if earlier.state is CallState.RUNNING and earlier.sender == call.id:
        return transitions.go_ahead(facts, earlier)
    if earlier.state is CallState.OPEN and own:
        return _resume(facts, earlier, call, policy)
    here = earlier.run_id == facts.run.id
    if earlier.state is CallState.APPROVED and earlier.local and own and here:
        if call.refusal and (call.refusal.status is Status.FORBIDDEN or call.tool_is_unreadable):
            return replace(call.refusal, run_id=facts.run.id)
        facts.run.encounter(earlier).awaiting = False
        return admit_approved(facts, earlier, call.tool, policy, call.id, call.lease_seconds)

    refused_as_loop = earlier.envelope().status is Status.LOOP_DETECTED
    if refused_as_loop and (stop := refuse_inactive(facts.run)):
        facts.run.turned_away += 1
        return replace(stop, run_id=facts.run.id, escalation_id=earlier.envelope().escalation_id)

    note = _join(facts, earlier, by_key=by_key)
    if earlier.state is CallState.UNKNOWN:
        transitions.ask_what_happened(facts, earlier)
        return earlier.envelope(replayed=True) if by_key else _held_as_unknown(earlier, note)
    note.invited += 1
    if earlier.state is CallState.HELD and earlier.escalation is not None:
        note.resends += 1
        if note.resends >= _PATIENCE or refused_as_loop:
            verdict = transitions.awaiting_approval(earlier.escalation.reason, terminate=True)
            return Wait(replace(earlier, verdict=verdict).envelope(replayed=True))
    return Wait(earlier.envelope(replayed=True))


def collect(facts: Facts, call: CallRecord, *, replayed: bool) -> Envelope:
    """Tell this run how a call stands. Once it has heard the outcome, it waits no more."""
    note = facts.run.encounters.get(call.id)
    if note is not None and call.state is CallState.DONE:
        note.awaiting = False
    return call.envelope(replayed=replayed)


def _join(facts: Facts, earlier: CallRecord, *, by_key: bool) -> Encounter:
    note = facts.run.encounter(earlier)
    note.joined, note.last_write = True, facts.run.last_write
    # A key finds the outcome by itself, so a later call under another key is not asking for it.
    note.awaiting |= not by_key or earlier.state is not CallState.RUNNING
    return note


def _held_as_unknown(earlier: CallRecord, note: Encounter) -> Envelope:
    note.invited += 1
    note.resends += 1
    verdict = answer(
        Status.PENDING_APPROVAL,
        f"Not sent. This same call to {earlier.tool} was sent before, and nobody knows whether it "
        "took effect. A person has been asked to check.",
        "Do not reword it or work around it: it may already have happened. Tell the user that a "
        "person is checking. Once they have, the same call is answered or carried out.",
        terminate=note.resends >= _PATIENCE,
    )
    return replace(earlier, verdict=verdict).envelope()


def _resume(facts: Facts, earlier: CallRecord, call: Call, policy: Policy) -> Decision:
    """Send a safe write again under its first id, which the upstream knows it by."""
    tool = call.tool
    if call.refusal and call.tool_is_unreadable:
        return _still_open(earlier, call.refusal)
    if tool is None or not tool.safe or tool.terms != earlier.terms:
        message = (
            f"An earlier attempt at this call to {earlier.tool} may have taken effect, "
            "and the tool as it now stands gives no safe way to send it again."
        )
        transitions.leave_unknown(facts, earlier, transitions.unknown_outcome(message))
        transitions.ask_what_happened(facts, earlier)
        return earlier.envelope()
    rules = policy.rules(tool, call.caller.profile or facts.run.profile)
    refusal = (
        refuse_disabled(facts, tool.name)
        or refuse_inactive(facts.run)
        or call.refusal
        or limits.refuse_over_rate(facts, tool, rules)
    )
    if refusal is not None:
        return _still_open(earlier, refusal)
    limits.count_in_rate(facts, tool)
    if earlier.run_id != facts.run.id:
        _join(facts, earlier, by_key=True).awaiting = False
    earlier.timeout_seconds = rules.timeout_seconds
    return transitions.start(facts, earlier, call.id, call.lease_seconds)


def _still_open(earlier: CallRecord, refusal: Envelope) -> Envelope:
    message = f"{refusal.message} An earlier attempt may have taken effect."
    verdict = replace(refusal, executed=Executed.UNKNOWN, message=message)
    return replace(earlier, verdict=verdict).envelope()
