"""A person changes a held call's arguments. A copy is judged, so a refusal loses nothing."""

from copy import copy

from policies.checks.duplicates import guards_twins, twins_of
from policies.checks.near_twins import NEAR_TWIN_HOLD
from policies.checks.runner import Clearance, run_checks
from policies.checks.verdicts import Hold
from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.decisions.reviewers import check_reviewer, why_void
from policies.decisions.reviews import Review
from policies.lifecycle.reservations import reserve, set_aside
from policies.lifecycle.starting import candidate
from policies.state.calls import Call, CallRecord, CallState, TwinKind
from policies.state.facts import Facts
from policies.values.errors import Conflict, Invalid
from policies.values.json_values import decode_stored, encode_json
from policies.values.redaction import Redactor


def edit(facts: Facts, call: CallRecord, review: Review, edited: Call, policy: Policy) -> None:
    if call.local:
        raise Invalid(
            "arguments: the host of a `local` tool runs its own, so they cannot be edited"
        )
    if void := why_void(call, edited.tool):
        raise Conflict(f"{void}, so it can only be denied")
    if edited.refusal is not None:
        raise Invalid(f"arguments: {edited.refusal.message}".rstrip("."))
    trial = _as_edited(call, edited)
    check_reviewer(trial, review.by)
    judged = candidate(facts, trial, edited, policy, review.id)
    judged.action, judged.is_edit = None, True
    trial.exclusive = guards_twins(judged.tool, judged.rules)
    for twin in twins_of(facts, trial) if trial.exclusive else ():
        if twin.twin_kind is TwinKind.UNSETTLED:
            raise Conflict(f"The edit was not made: that same call is under way, as {twin.id}")
    with set_aside(facts, call):
        ruling = run_checks(facts, judged)
    if not isinstance(ruling, Clearance):
        raise Conflict(f"The edit was not made. {ruling.envelope.message}".rstrip("."))
    _refuse_an_unseen_twin(call, ruling.holds)

    reserve(facts, judged, unedited=call)
    trial.state = call.state
    for name in CallRecord.__struct_fields__:
        setattr(call, name, getattr(trial, name))
    _ask_anew(call, judged.tool, ruling.holds)
    facts.changes.edited[call.id] = edited.arguments
    facts.keep_context(call, edited.meaning)
    facts.audit(
        review.by.sub, "escalation.edited", review.escalation_id, call_id=call.id, tool=call.tool
    )


def _as_edited(call: CallRecord, edited: Call) -> CallRecord:
    assert edited.tool is not None
    assert edited.action is not None
    trial = copy(call)
    trial.state, trial.waived, trial.votes = CallState.APPROVED, (), ()
    trial.asked, trial.fingerprint = call.asked or call.fingerprint, edited.fingerprint
    trial.asked_likeness = call.asked_likeness or call.likeness
    (shown,) = Redactor().redact(edited.tool.redact, decode_stored(edited.arguments))
    trial.edited_arguments, trial.tier = encode_json(shown).decode(), edited.tool.tier
    trial.repeatable = edited.action.repeatable
    trial.take_meaning(edited.meaning)
    trial.lowered |= bool(call.money and trial.money and trial.money.whole < call.money.whole)
    return trial


def _refuse_an_unseen_twin(call: CallRecord, holds: list[Hold]) -> None:
    """The edit is also a vote, which would lift that hold before anyone had read it."""
    escalation = call.escalation
    assert escalation is not None
    seen = escalation.about if NEAR_TWIN_HOLD in escalation.holds else None
    for hold in holds:
        if hold.code == NEAR_TWIN_HOLD and hold.about != seen:
            raise Conflict(f"The edit was not made: it would repeat {hold.about} in other words")


def _ask_anew(call: CallRecord, tool: Tool, holds: list[Hold]) -> None:
    """Its old holds stay, or a smaller amount would dodge a second vote."""
    escalation = call.escalation
    assert escalation is not None
    added = [hold.reason for hold in holds if hold.reason not in escalation.reason]
    escalation.reason = " ".join([escalation.reason, *(["Once edited:", *added] if added else [])])
    escalation.holds = tuple(dict.fromkeys([*escalation.holds, *(hold.code for hold in holds)]))
    grantable = (hold.code for hold in holds if hold.grantable)
    escalation.grantable = tuple(dict.fromkeys([*escalation.grantable, *grantable]))
    escalation.needs = tuple(dict.fromkeys([*escalation.needs, *(h.need(tool) for h in holds)]))
    escalation.about = next((hold.about for hold in holds if hold.about), escalation.about)
    escalation.votes, escalation.revision = (), escalation.revision + 1
