"""The one way into `running`: the checks, the reservation, and then a hold or a start."""

from msgspec.structs import replace

from policies.checks.duplicates import guards_twins
from policies.checks.runner import Clearance, run_checks
from policies.checks.verdicts import LOOP_HOLD, Answer, Candidate, Hold, Refuse
from policies.config.policy import Policy
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.lifecycle.moves import ask_what_happened, escalate, move
from policies.lifecycle.reservations import reserve, set_aside
from policies.lifecycle.table import Event, next_state
from policies.replies.advice import unknown_outcome
from policies.state.calls import Call, CallRecord, CallState, Decision, Send, Sending, Wait
from policies.state.escalations import EXPIRES_AFTER, EscalationKind
from policies.state.facts import Facts
from policies.state.tallies import TallyKind
from policies.values.envelope import Envelope, Executed, Status, answer

# In place of a tool that is not there. Its refusal comes before any check that needs a real one.
NO_TOOL = Tool(name="", tier=Tier.READ_ONLY, digest="none")


def candidate(
    facts: Facts, record: CallRecord, request: Call, policy: Policy, sender: str
) -> Candidate:
    tool = request.tool or NO_TOOL
    rules = policy.tier_rules(tool, record.profile or facts.run.profile)
    asked = (request.lease_seconds, request.refusal, request.action, request.meaning)
    return Candidate(record, tool, rules, policy, sender, *asked)


def start_again(facts: Facts, call: Candidate) -> Decision:
    """For a stored call that is approved, or open."""
    call.action, record = None, call.record
    if record.state is CallState.APPROVED and not call.must_wait and has_changed(record, call):
        call.refusal = _approval_void(record)
    if call.meaning.failure is not None:
        # Without its lookups, its tier was only guessed.
        call.tool = replace(call.tool, tier=record.tier or call.tool.tier)
    with set_aside(facts, record):
        ruling = run_checks(facts, call)
    if isinstance(ruling, Clearance) and record.state is CallState.APPROVED:
        facts.keep_context(record, call.meaning)
    return carry_out(facts, call, ruling)


def has_changed(record: CallRecord, call: Candidate) -> bool:
    """Whether a stored call would now do something other than what was weighed."""
    if call.refusal is not None and call.refusal.status is Status.UPSTREAM_AUTH:
        return False  # A lost key hides the tool, and is the truer cause to give.
    if call.tool.digest != record.tool_digest:
        return True
    now = (call.tool.tier, call.meaning.money, call.meaning.labels)
    is_known = call.refusal is None and call.meaning.failure is None
    return is_known and now != (record.tier, record.money, record.labels)


def carry_out(facts: Facts, call: Candidate, ruling: Refuse | Answer | Clearance) -> Decision:
    record, tool = call.record, call.tool
    if not isinstance(ruling, Clearance):
        return _refuse(facts, record, ruling.envelope, rests=bool(tool.lookups))
    if record.state is not CallState.OPEN:
        record.tool_version = tool.version
        record.exclusive = guards_twins(tool, call.rules) and record.hook is None
        record.idempotent, record.keyed, record.local = tool.idempotent, tool.keyed, tool.local
        record.approver_group = _approver_group(record, tool)
        record.ask_after_seconds = tool.verify.ask_after_seconds if tool.verify else None
    elif ruling.holds:
        message = f"This call to {tool.name} may have taken effect, and a resend needs a person."
        move(facts, record, Event.HOLD, unknown_outcome(message))
        ask_what_happened(facts, record)
        return record.envelope()
    if ruling.has_room:
        reserve(facts, call)
    if ruling.holds:
        record.subject = call.meaning.subject
        return _hold(facts, record, tool, ruling.holds)
    sending = record.sending = record.sending or Sending(sender=call.sender)
    sending.sender, sending.sent_at = call.sender, facts.now
    sending.sole_sender = sending.landed_at is None
    sending.timeout_seconds = call.rules.timeout_seconds
    sending.resend_seconds, sending.piped = tool.resend_seconds, tool.piped and not tool.safe
    move(facts, record, Event.START, None)
    # Nobody renews a host's lease: it has until the tool's timeout.
    record.due_at = facts.now + (sending.timeout_seconds if record.local else call.lease_seconds)
    return go_ahead(facts, record)


def _approver_group(call: CallRecord, tool: Tool) -> str | None:
    """Its tool's, or else one that had to approve it, since a wrong "no" lets it run again."""
    needs = (tool.approvers, *(call.escalation.needs if call.escalation else ()))
    return next((need.group for need in needs if need and need.group), None)


def go_ahead(facts: Facts, call: CallRecord) -> Decision:
    assert call.sending is not None
    if call.local:
        advice = f"Run the tool once, then post its result or error to /v1/calls/{call.id}/result."
        envelope = answer(Status.PROCEED, f"{call.tool} may run now.", advice)
        return replace(envelope, executed=Executed.UNKNOWN, call_id=call.id, run_id=call.run_id)
    return Send(
        *(call.project, call.agent, call.run_id, call.id),
        profile=call.profile or facts.run.profile,
        landed=call.landed_at is not None,
        on_behalf_of=call.on_behalf_of,
        sealed=call.sealed,
        question_modes=call.question_modes,
        key=f"{call.id}_{call.retries}" if call.retries else call.id,
        resend_seconds=call.sending.resend_seconds - (facts.now - (call.landed_at or facts.now)),
    )


def seconds_to_proceed(call: Call, policy: Policy) -> float:
    """How long `proceed` may take to leave. After that, a person may soon say that it never ran."""
    # Only the ledger knows its run's profile, so this goes by the shortest that it could have.
    profiles = [call.caller.profile] if call.caller.profile else policy.profiles
    timeouts = (policy.tier_rules(call.tool or NO_TOOL, name).timeout_seconds for name in profiles)
    return max(min(call.lease_seconds, *timeouts), 1)


def _refuse(facts: Facts, call: CallRecord, refusal: Envelope, *, rests: bool) -> Envelope:
    if next_state(call, Event.REFUSE) is CallState.OPEN:
        message = f"{refusal.message} An earlier attempt may have taken effect."
        refusal = replace(refusal, executed=Executed.UNKNOWN, message=message, duplicate_of=None)
    elif call.state is CallState.NEW or not refusal.retryable:
        move(facts, call, Event.REFUSE, refusal)
        return call.envelope()
    elif not call.local:
        # An approval outlasts a refusal that will pass. It goes behind the others that are due,
        # and rests if each try makes lookups.
        call.due_at = facts.now + ((refusal.retry_after_seconds or 0) if rests else 0)
        facts.save(call)
    return replace(call, verdict=refusal).envelope()


def _hold(facts: Facts, call: CallRecord, tool: Tool, holds: list[Hold]) -> Decision:
    codes, reason = tuple(hold.code for hold in holds), " ".join(hold.reason for hold in holds)
    looping = LOOP_HOLD in codes
    kind = EscalationKind.LOOP if looping else EscalationKind.APPROVAL
    escalation = escalate(
        facts, call, kind, reason, tuple(dict.fromkeys(h.need(tool) for h in holds))
    )
    escalation.grantable = tuple(hold.code for hold in holds if hold.grantable)
    escalation.holds, escalation.expires_at = codes, facts.now + EXPIRES_AFTER
    escalation.about = next((hold.about for hold in holds if hold.about), None)
    own = next((hold.envelope for hold in holds if hold.envelope), None)
    verdict = own or awaiting_approval(reason, terminate=looping)
    if not looping and (advice := dict.fromkeys(h.next_action for h in holds if h.next_action)):
        verdict.next_action = " ".join([*advice, verdict.next_action or ""])
    move(facts, call, Event.HOLD, verdict)
    envelope = call.envelope()
    if looping:
        facts.changes.tally_call(call, TallyKind.LOOP_HELD, call.cost_usd)
    if looping and not facts.run.implicit:
        how = f"An approver can resume the run by deciding {escalation.id}."
        facts.pause(escalation.id, f"{reason} {how}", in_public=f"It is in a loop. {how}")
    return envelope if own else Wait(envelope)


def awaiting_approval(reason: str, *, terminate: bool) -> Envelope:
    message = f"Held for a person, and not carried out yet. {reason}"
    advice = (
        "Tell the user that this step waits for a person's approval, and go on with work that "
        "does not depend on it. To learn the outcome, send exactly the same call again later. "
        "Do not change it or split it up."
    )
    stop = "Stop here, and tell the user that this step waits for a person's decision."
    return answer(
        Status.PENDING_APPROVAL, message, stop if terminate else advice, terminate=terminate
    )


def _approval_void(call: CallRecord) -> Envelope:
    return answer(
        Status.DENIED,
        f"Not carried out, and the approval is void. Since this call was held, {call.tool} was "
        "removed or changed, or the call's tier, amount, currency or labels have changed.",
        "If this step is still wanted, check the tool's current definition and send it anew.",
    )
