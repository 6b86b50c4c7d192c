"""Warning an agent whose calls the gateway keeps refusing, and then ending its turn."""

from msgspec.structs import replace

from policies.checks.noting import note_shadow_stop, note_stop
from policies.checks.verdicts import Candidate, Refuse
from policies.config.loop_rules import WINDOW
from policies.loops import ladder
from policies.state.facts import Facts
from policies.state.stops import StopKind
from policies.values.envelope import Status
from policies.values.findings import Kind, Loop, LoopStep, Severity

_WARNING = "If calls go on being refused, you will be told to stop."
_STOP = (
    "Stop here, since call after call is refused. Tell the user what you tried, and why it fails."
)


def count_refusal(facts: Facts, call: Candidate, refusal: Refuse) -> Refuse:
    """The gateway's own refusals are steps too. A call that passes the checks ends the streak."""
    history, record, envelope = facts.history_of(call.record), call.record, refusal.envelope
    this = int(record.fingerprint[:8], 16)
    limit = call.policy.loop_rules(call.tool).max_refused_calls
    again = bool(history.refused) and history.refused[-1][0] == this
    # Many calls may meet a full minute at once, and none of them is at fault.
    invited = envelope.retryable and not (again and envelope.status is Status.RATE_LIMITED)
    if envelope.terminate or not limit or (invited and envelope.status is not Status.RATE_LIMITED):
        return refusal
    earlier = [] if invited else history.refused[1 - WINDOW :]
    history.refused = [*earlier, (this, LoopStep(record.index, record.tool))]
    history.refused_at = facts.now
    stops = len(history.refused) >= limit
    if refusal.stop is StopKind.LOOP:
        # It has been told of its loop, which is on record too.
        last = replace(envelope, terminate=True, next_action=_STOP)
        return replace(refusal, envelope=last) if stops else refusal
    if 2 * len(history.refused) < limit:
        return refusal
    steps = tuple(step for _, step in history.refused)
    loop = Loop(
        Severity.HIGH if stops else Severity.MODERATE, Kind.ERROR_STREAK, steps, "error_streak"
    )
    facts.note_loop(record, loop)
    envelope = replace(envelope, message=f"{envelope.message} {ladder.describe(loop)}")
    as_a_loop = Refuse(ladder.refuse(loop, escalated=False), stop=StopKind.LOOP, loop=loop)
    if stops and call.policy.shadows(call.tool):
        note_shadow_stop(facts, call, as_a_loop)
    elif stops:
        note_stop(facts, call, as_a_loop)
        facts.count_stop()
        envelope.terminate, envelope.retryable, envelope.retry_after_seconds = True, False, None
    advice = _STOP if envelope.terminate else f"{envelope.next_action} {_WARNING}"
    return replace(refusal, envelope=replace(envelope, next_action=advice))
