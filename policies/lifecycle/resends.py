"""Answering a request for a call that the ledger already has, found by its key or as a twin.

An agent that is told to send a call again awaits it. Its next twin gets that call's outcome,
whatever has happened in between.
"""

from msgspec.structs import replace

from policies.checks.duplicates import still_stands, twins_of
from policies.checks.stops import refuse_inactive
from policies.checks.verdicts import Candidate
from policies.lifecycle.deadlines import give_up
from policies.lifecycle.moves import ask_what_happened
from policies.lifecycle.starting import awaiting_approval, go_ahead, has_changed, start_again
from policies.state.calls import Call, CallRecord, CallState, Decision, TwinKind, Wait
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.runs import FollowedCall, RunState
from policies.state.usage import HOUR
from policies.values.envelope import Envelope, Executed, Status, answer

_PATIENCE = 5
# These refuse a resend, and say nothing against the call that a person approved.
_OF_THE_REQUEST = (Status.FORBIDDEN, Status.BAD_REQUEST)


def find_by_key(facts: Facts) -> CallRecord | None:
    keyed = facts.keyed
    gone = keyed and keyed.run_id != facts.run.id and ended_with_its_maker(keyed)
    return None if keyed is None or keyed.frees_key or gone else keyed


def find_twin(facts: Facts, call: Candidate) -> CallRecord | None:
    if not facts.twins:
        return None
    record, twins = call.record, twins_of(facts, call.record)
    awaited = [twin for twin in twins if _is_awaited(facts, twin, record)]
    if call.refusal is not None:
        # It may learn of no call but those that it has been told to ask after.
        twins = awaited + [
            t for t in twins if t.state is CallState.OPEN and t.agent == record.agent
        ]
    ended = [twin for twin in awaited if twin.state is CallState.DONE]
    for twin in ended:
        if twin.writes and twin.envelope().executed is not Executed.NO:
            return twin
    for twin in twins:
        if twin.twin_kind is TwinKind.UNSETTLED and _stands_in(facts, twin):
            return twin
    for twin in ended:
        if _is_news(facts, twin):
            return twin
        facts.follow(twin).hear(record.agent, record.id)
    # An unknown outcome holds everyone's twins.
    everyones = () if call.refusal else twins_of(facts, record, anyones=True)
    return next((t for t in everyones if t.state is CallState.UNKNOWN and t.twin_kind), None)


def rejoin(facts: Facts, earlier: CallRecord, call: Candidate, *, by_key: bool) -> Decision:
    run, agent = facts.run, call.record.agent
    if earlier.state is CallState.DONE:
        envelope = collect(facts, earlier, agent, call.sender)
        return envelope if by_key else explain(facts, earlier, call, envelope)
    if earlier.state is CallState.RUNNING and earlier.is_sent_by(call.sender):
        return go_ahead(facts, earlier)
    if earlier.state is CallState.OPEN and earlier.agent == agent and not call.must_wait:
        # The tool may have changed, and the sweep may be behind.
        unchanged = call.tool.safe and not has_changed(earlier, call)
        if not unchanged or (earlier.landed_at or 0) + call.tool.resend_seconds <= facts.now:
            give_up(facts, earlier)
            by_key |= not unchanged
    for_its_host = (
        earlier.state is CallState.APPROVED and earlier.local and earlier.run_id == run.id
    )
    if earlier.agent == agent and (earlier.state is CallState.OPEN or for_its_host):
        return _start(facts, earlier, call)

    refused_as_loop = earlier.envelope().status is Status.LOOP_DETECTED
    waits = earlier.state in (CallState.HELD, CallState.APPROVED)
    stopped = refused_as_loop or (waits and run.ended is RunState.KILLED)
    if stopped and (stop := refuse_inactive(run)):
        run.turned_away += 1
        return replace(stop, run_id=run.id, escalation_id=earlier.envelope().escalation_id)

    # Where twins are not guarded, only the key says that a later call asks after this one.
    unguarded = by_key and earlier.state is CallState.RUNNING and not earlier.exclusive
    followed, verdict = _join(facts, earlier, None if unguarded else agent), earlier.verdict
    if earlier.state is CallState.UNKNOWN:
        ask_what_happened(facts, earlier)
        if by_key:
            return earlier.envelope(replayed=True)
    followed.invited += 1
    followed.resends += earlier.state in (CallState.HELD, CallState.UNKNOWN)
    impatient = followed.resends >= _PATIENCE
    if earlier.state is CallState.UNKNOWN:
        return replace(earlier, verdict=_held_as_unknown(earlier, terminate=impatient)).envelope()
    if earlier.state is CallState.HELD and earlier.escalation and (impatient or refused_as_loop):
        verdict = awaiting_approval(earlier.escalation.reason, terminate=True)
    return Wait(replace(earlier, verdict=verdict).envelope(replayed=True))


def ended_with_its_maker(call: CallRecord) -> bool:
    """Its run or its agent was stopped. Another that had joined it may ask anew."""
    envelope = call.envelope()
    stops = (Status.RUN_STOPPED, Status.DISABLED, Status.BUDGET_EXCEEDED)
    return call.was(EscalationState.CANCELLED) or (envelope.terminate and envelope.status in stops)


def collect(facts: Facts, call: CallRecord, agent: str, request_id: str) -> Envelope:
    """How a call stands. Once its agent has heard the outcome, it awaits it no more."""
    if call.state is CallState.DONE and call.id in facts.run.followed:
        facts.follow(call).hear(agent, request_id)
    return call.envelope(replayed=call.id != request_id)


def unhear(facts: Facts, request: Call) -> None:
    """The answer to that request was lost with the database, and its agent will send it again."""
    for twin in facts.twins:
        if twin.id in facts.run.followed and facts.run.followed[twin.id].heard_by == request.id:
            facts.follow(twin).invite(request.caller.sub)


def note_read(facts: Facts, agent: str) -> None:
    if facts.call is not None and (followed := facts.follow(facts.call)).is_unread_by(agent):
        followed.read_at = facts.now


def explain(facts: Facts, twin: CallRecord, call: Candidate, envelope: Envelope) -> Envelope:
    """An awaited outcome can reach an agent that has forgotten it, and means a new call."""
    if twin.succeeded and twin.writes and not still_stands(facts, twin, call):
        envelope.message = "This is the outcome of your earlier call. Nothing was done just now."
        envelope.next_action = "Go on. Only if you mean to do it a second time, call it anew."
    return envelope


def _is_awaited(facts: Facts, twin: CallRecord, call: CallRecord) -> bool:
    followed = facts.run.followed.get(twin.id)
    if followed is None or not followed.is_awaited_by(call.agent, call.id):
        return False
    # A host may look an outcome up while its model has yet to resend. So that counts as hearing
    # it only once the agent has moved on, by an hour or by another write.
    moved_on = max(facts.now - HOUR, facts.run.last_write_made_at)
    if followed.read_at is not None and followed.read_at < moved_on:
        facts.follow(twin).awaited = False
    return followed.read_at is None or followed.read_at >= moved_on


def _join(facts: Facts, earlier: CallRecord, awaited_by: str | None) -> FollowedCall:
    followed = facts.follow(earlier)
    followed.joined, followed.last_write = True, facts.run.last_write
    if awaited_by is not None:
        followed.invite(awaited_by)
    return followed


def _start(facts: Facts, earlier: CallRecord, call: Candidate) -> Decision:
    """An open write goes again under its first key, and an approved local call to its host."""
    refusal = call.refusal
    if earlier.state is CallState.APPROVED and refusal and refusal.status in _OF_THE_REQUEST:
        return replace(refusal, run_id=facts.run.id)
    decision = start_again(facts, replace(call, record=earlier))
    if earlier.run_id != facts.run.id:
        # The outcome is recorded out of this run's reach, so it cannot know what was heard.
        _join(facts, earlier, earlier.agent)
    elif earlier.state in (CallState.RUNNING, CallState.DONE):
        facts.follow(earlier).hear(earlier.agent, call.sender)
    return decision


def _stands_in(facts: Facts, twin: CallRecord) -> bool:
    """Another run's read may have another answer. It counts only if it needed approval."""
    if twin.hook is not None:
        return twin.run_id == facts.run.id  # Only its own session can run it.
    needed_approval = twin.escalation is not None and twin.loop is None
    return twin.writes or twin.run_id == facts.run.id or needed_approval


def _is_news(facts: Facts, twin: CallRecord) -> bool:
    """Of one that changed nothing. If cancelled, or found not to have run, it may go again."""
    stale = facts.run.implicit and twin.updated_at <= facts.now - HOUR
    freed = twin.was(EscalationState.RESOLVED) or ended_with_its_maker(twin)
    return twin.twin_kind is not None and not (stale or freed)


def _held_as_unknown(earlier: CallRecord, *, terminate: bool) -> Envelope:
    who = "a person" if earlier.was(EscalationState.PENDING) else "the gateway"
    return answer(
        Status.PENDING_APPROVAL,
        f"Not sent. This same call to {earlier.tool} was sent before, and nobody knows whether it "
        f"took effect. {who.capitalize()} has been asked to check.",
        "Do not reword it or work around it: it may already have happened. Tell the user that "
        f"{who} is checking. Once that is done, the same call is answered or carried out.",
        terminate=terminate,
    )
