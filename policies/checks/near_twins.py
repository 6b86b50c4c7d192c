"""Whether a call is an earlier one in other words, or a way round a person's decision.

Either may be meant, so a person decides. `preparation.likeness` says what counts as the same.
"""

from policies.checks.duplicates import is_of_another_task, is_remembered
from policies.checks.verdicts import ALLOW, Candidate, Hold, Refuse, Verdict
from policies.config.tiers import HIGH_STAKES, Tier
from policies.state.calls import CallRecord, CallState, TwinKind
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.usage import DAY, HOUR
from policies.values.envelope import Status, answer

NEAR_TWIN_HOLD, SUBJECT_HOLD = "near_twin", "same_subject"
_MOST_ASKS = 2
_HOW_IT_STANDS = {
    CallState.HELD: "waits for a person",
    CallState.DONE: "has already succeeded",
    CallState.UNKNOWN: "may have taken effect",
    CallState.OPEN: "may have taken effect",
}


def near_twins(facts: Facts, call: Candidate) -> Verdict:
    if not (facts.near_twins or facts.same_subject):
        return ALLOW
    record = call.record
    # An edited call keeps the subject that it was held with, which is how it is found.
    edited = [
        other
        for other in facts.same_subject
        if record.likeness and other.asked_likeness == record.likeness
    ]
    found = [
        twin
        for twin in (*facts.near_twins, *edited)
        if twin.id != record.id
        and record.fingerprint not in (twin.fingerprint, twin.asked)
        and (twin.run_id == facts.run.id or twin.agent == record.agent)
        and (twin.is_for(record.on_behalf_of) or twin.state is CallState.UNKNOWN)
        and _counts_as_a_twin(facts, twin, call)
    ]
    if not found:
        return ALLOW
    twin = max(found, key=lambda twin: (twin.state is not CallState.HELD, twin.updated_at, twin.id))
    stands = _HOW_IT_STANDS.get(twin.state, "is under way")
    return Hold(
        NEAR_TWIN_HOLD,
        f"It differs only in wording from {twin.id}, which {stands}. "
        "Approving this one too does it a second time.",
        next_action=f"If you meant {twin.id}, send that call again exactly as it was to get its "
        "outcome, and do not reword it.",
        about=twin.id,
    )


def same_subject(facts: Facts, call: Candidate) -> Verdict:
    if not facts.same_subject or not call.is_new:
        return ALLOW
    found = [other for other in facts.same_subject if _binds(facts, other, call)]
    found.sort(key=lambda other: (other.created_at, other.id), reverse=True)
    held = [other for other in found if other.state is CallState.HELD]
    denied = [other for other in found if other.was(EscalationState.DENIED)]
    asked_again = [other for other in held if other.amount == call.record.amount][:1]
    if denied and len(denied + asked_again) >= _MOST_ASKS:
        again = "twice" if len(denied) > 1 else "once, and a second request still waits"
        message = f"A person has refused a call to {call.tool.name} about this same thing {again}."
        advice = (
            "It was not carried out, and nobody is asked again. Do not reword it or split it up. "
            "Tell the user that it was not approved."
        )
        return Refuse(answer(Status.DENIED, message, advice))
    if not found:
        return ALLOW
    other = (denied or held or found)[0]
    stands = "waits for a person" if other.state is CallState.HELD else "was not approved"
    stands += " in full" if other.waived and other.state is not CallState.HELD else ""
    reason = f"It is about the same thing as {other.id}, which {stands}."
    return Hold(SUBJECT_HOLD, reason, about=other.id)


def _counts_as_a_twin(facts: Facts, twin: CallRecord, call: Candidate) -> bool:
    record = call.record
    if not (call.is_new or call.is_edit):
        # What was known when it was made has been weighed, and a held one has yet to be.
        # Steps can share a time, so a tie counts as news. If it was weighed, its hold is waived.
        is_news = twin.updated_at >= record.created_at and twin.state is not CallState.HELD
        is_live = twin.twin_kind is TwinKind.UNSETTLED or twin.succeeded
        return record.state is CallState.APPROVED and is_news and is_live
    if not twin.succeeded:
        return twin.twin_kind is TwinKind.UNSETTLED
    lately = call.tool.tier is Tier.FINANCIAL and twin.updated_at > facts.now - HOUR
    return lately or (twin.run_id == facts.run.id and is_remembered(facts, twin, call.rules))


def _binds(facts: Facts, other: CallRecord, call: Candidate) -> bool:
    record, high_stakes = call.record, call.tool.tier in HIGH_STAKES
    ours = other.run_id == facts.run.id or other.agent == record.agent
    # Labels name a thing for the whole project, whoever asks and for whom.
    if not (record.labels and high_stakes) and not (ours and other.is_for(record.on_behalf_of)):
        return False
    if is_of_another_task(facts, other):
        return False
    if other.state is CallState.HELD:
        return True
    # The ledger looks back only a day for calls that were approved.
    in_part = other.lowered and other.waived and other.created_at > facts.now - DAY
    # One who also grants later calls has denied nothing.
    in_part = in_part and not (other.escalation and other.escalation.grant_id)
    if not (in_part or other.was(EscalationState.DENIED, EscalationState.EXPIRED)):
        return False
    if other.updated_at > facts.now - HOUR and (high_stakes or other.run_id == facts.run.id):
        return True
    return other.run_id == facts.run.id and not facts.run.implicit
