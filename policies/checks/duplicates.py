"""Whether a call repeats an earlier one that succeeded, or that a person refused.

Keys guard against the network, which resends a request. Fingerprints guard against the model,
which sends the same call anew.
"""

from functools import partial

from msgspec.structs import replace

from policies.checks.verdicts import ALLOW, LOOP_HOLD, Answer, Candidate, Hold, Refuse, Verdict
from policies.config.effects import Effect
from policies.config.tiers import HIGH_STAKES, Tier, TierRules
from policies.config.tools import Tool
from policies.state.calls import CallRecord, CallState
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.stops import StopKind
from policies.state.usage import HOUR
from policies.values.envelope import Envelope, Status, answer
from policies.values.findings import Kind, Loop, LoopStep, Severity

# The writes that cannot undo one which made a thing, or added to one.
_LEAVE_STANDING = {
    Effect.CREATE: (Effect.CREATE, Effect.ADD, Effect.SET),
    Effect.ADD: (Effect.CREATE, Effect.ADD),
}


def denied_before(facts: Facts, call: Candidate) -> Verdict:
    for twin in twins_of(facts, call.record) if call.is_new or call.is_edit else ():
        refused = twin.was(EscalationState.DENIED, EscalationState.EXPIRED)
        if (
            refused
            and is_remembered(facts, twin, call.rules)
            and not is_of_another_task(facts, twin)
        ):
            return Refuse(replace(twin, edited_arguments=None).envelope(), screened_out=True)
    return ALLOW


def duplicates(facts: Facts, call: Candidate) -> Verdict:
    record = call.record
    if not facts.twins or not guards_twins(call.tool, call.rules):
        return ALLOW
    approved = record.state is CallState.APPROVED
    for other in twins_of(facts, record, anyones=True) if approved else ():
        if other.state is CallState.UNKNOWN and f"unknown:{other.id}" not in record.waived:
            reason = (
                f"The same call for another person, {other.id}, may or may not have taken effect."
            )
            return Hold(f"unknown:{other.id}", reason)
    succeeded = (
        twin for twin in twins_of(facts, record) if twin.succeeded and not record.repeatable
    )
    if not call.is_new:
        # What was known when it was made has been weighed. A late report may have come since.
        for other in succeeded:
            is_late = other.updated_at > record.created_at
            if is_late or (call.is_edit and still_stands(facts, other, call)):
                return Answer(duplicate_of(other))
        return ALLOW
    if (twin := next((t for t in succeeded if still_stands(facts, t, call)), None)) is None:
        return ALLOW
    followed, envelope = facts.run.followed.get(twin.id), duplicate_of(twin)
    count = partial(_count_repeat, facts, twin, record)
    if followed and followed.invited:
        return Answer(envelope, then=count, screened_out=True)
    if not (followed and followed.repeats):
        return Answer(envelope, then=count, loop=_repeat(twin, record, Severity.MODERATE))
    reason = (
        f"This call to {twin.tool} already succeeded as {twin.id}, and the agent keeps "
        "sending it. Approving does it a second time."
    )
    loop = _repeat(twin, record, Severity.CRITICAL)
    return Hold(LOOP_HOLD, reason, stop=StopKind.LOOP, loop=loop, in_shadow=Answer(envelope))


def twins_of(
    facts: Facts, call: CallRecord, *, anyones: bool = False, among: list[CallRecord] | None = None
) -> list[CallRecord]:
    """Those of this run or this agent, for the same person, newest first."""
    twins = [
        twin
        for twin in among or facts.twins
        if twin.id != call.id
        and (twin.run_id == facts.run.id or twin.agent == call.agent)
        and (anyones or twin.is_for(call.on_behalf_of))
    ]
    return sorted(twins, key=lambda twin: (twin.updated_at, twin.id), reverse=True)


def guards_twins(tool: Tool, rules: TierRules) -> bool:
    return tool.writes and not tool.idempotent and rules.dedupe != "none"


def still_stands(facts: Facts, twin: CallRecord, call: Candidate) -> bool:
    """Whether a twin that succeeded leaves this call nothing to do."""
    run, strict = facts.run, call.rules.dedupe == "strict"
    # Its tool asked "are you sure?", heard no, and said so as a success. It will ask again.
    # It may have acted all the same, so this is not for a tool that must never act twice.
    asks_again = twin.question_declined and not strict and twin.tier not in HIGH_STAKES
    if call.record.repeatable or asks_again:
        return False
    if not is_remembered(facts, twin, call.rules):
        return strict and call.tool.tier is Tier.FINANCIAL and twin.updated_at > facts.now - HOUR
    latest = twin.id if twin.run_id == run.id else run.followed[twin.id].last_write
    if strict or (run.last_write == latest and not run.writes_under_way):
        return True
    harmless = _LEAVE_STANDING.get(twin.effect) if call.rules.follow_effects else None
    if harmless is None or twin.run_id != run.id:
        return False
    return all(
        calls <= twin.index for effect, calls in run.landed.items() if effect not in harmless
    )


def _count_repeat(facts: Facts, twin: CallRecord, repeat: CallRecord) -> None:
    followed, repeat.edited_arguments = facts.follow(twin), twin.edited_arguments
    followed.repeats += not followed.invited
    followed.invited = max(followed.invited - 1, 0)


def duplicate_of(twin: CallRecord) -> Envelope:
    envelope = answer(
        Status.DUPLICATE,
        f"This same call to {twin.tool} has already succeeded, so it was not done again. "
        "The result is that of the earlier call.",
        "Treat this step as done and go on with the next. Do not send it again. If a second one "
        "is really wanted, tell the user that it needs a person's approval.",
    )
    envelope.duplicate_of, envelope.headers = twin.id, twin.envelope().headers
    return envelope


def is_remembered(facts: Facts, twin: CallRecord, rules: TierRules) -> bool:
    """It is this run's, or one that this run joined. An implicit run forgets it in time."""
    run, followed = facts.run, facts.run.followed.get(twin.id)
    lookback = HOUR if rules.dedupe == "strict" else 60
    if run.implicit and twin.updated_at <= facts.now - lookback:
        return False
    return twin.run_id == run.id or (followed is not None and followed.joined)


def is_of_another_task(facts: Facts, call: CallRecord) -> bool:
    """A session outlasts its tasks. What was refused in another is put to a person anew."""
    is_earlier = call.state is CallState.DONE and call.updated_at < facts.run.prompted_at
    is_apart = is_earlier or call.run_id != facts.run.id
    return is_apart and call.hook is not None and call.tier not in HIGH_STAKES


def _repeat(twin: CallRecord, call: CallRecord, severity: Severity) -> Loop:
    calls = (twin, call) if twin.run_id == call.run_id else (call,)
    steps = tuple(LoopStep(each.index, each.tool) for each in calls)
    return Loop(severity, Kind.SIDE_EFFECT_REPEAT, steps, "duplicate")
