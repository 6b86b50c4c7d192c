"""A coding agent's session, which is a run that the agent's hooks report on.

Its calls are admitted and settled as `local` ones are. But its hooks know no call ids, so a call
is found again by a key, and they may never say what came of one.
"""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from policies.access.principals import Principal
from policies.checks.budget import in_words
from policies.checks.stops import refuse_inactive, refuse_switched_off
from policies.config.allowances import UsageReport
from policies.config.policy import CODING, Policy
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.lifecycle.admission import admit
from policies.lifecycle.runs import budgets
from policies.lifecycle.runs.run_control import take_usage
from policies.lifecycle.settlement import Report, settle
from policies.lifecycle.starting import go_ahead
from policies.loops import ladder
from policies.loops.actions import describe_hooked
from policies.loops.results import observe
from policies.replies.local_results import LocalResult, local_outcome
from policies.replies.outcomes import Outcome
from policies.state.calls import Call, CallRecord, CallState, Decision
from policies.state.facts import Facts
from policies.state.hooks import Hook
from policies.state.usage import HOUR
from policies.values.clipping import clip_json, clip_text
from policies.values.envelope import Envelope, Executed, Status, answer
from policies.values.fingerprints import fingerprint
from policies.values.redaction import secrets_in

_A_NIGHT = 6 * HOUR
# Of each text in a result, the loop rules read this many characters.
_MOST_OBSERVED = 2**17
_FAILED_SILENTLY = "It was sent again with no word of a success, so it probably failed."


class Ending(Struct, frozen=True):
    """What an agent says came of a call."""

    tool: Tool
    arguments: dict[str, Any]
    reported: LocalResult
    # How many characters of each text are stored.
    kept: int


def key_of(session: str, tool: str, arguments: dict[str, Any], hook: Hook) -> str:
    """The same for a call's before-event and its after-event."""
    by_id = hook.use_id is not None and not hook.fails_silently
    call = hook.use_id if by_id else (tool, arguments)
    return f"hook:{fingerprint(session, hook.sub_agent, call)}"


def join(facts: Facts, caller: Principal, hook: Hook) -> bool:
    """Whether the session is the caller's. Its first event makes a coding run of it."""
    run = facts.run
    if not run.includes(caller):
        return False
    facts.usage.hooks[hook.program] = facts.now
    if run.folder is None:
        run.folder = hook.folder or hook.cwd
        run.profile = caller.profile or (CODING if run.profile == "default" else run.profile)
    return True


def ask(facts: Facts, call: Call, policy: Policy) -> Decision:
    """Before a tool runs. The key guards nothing here: it only leads to the latest such call."""
    assert call.hook is not None
    earlier, facts.keyed, failed = facts.keyed, None, None
    if join(facts, call.caller, call.hook) and earlier and earlier.state is CallState.RUNNING:
        is_same = (earlier.hook, earlier.fingerprint) == (call.hook, call.fingerprint)
        if is_same and call.hook.use_id and not (facts.switches or refuse_inactive(facts.run)):
            return go_ahead(facts, earlier)  # The hook is installed twice.
        if call.hook.fails_silently and call.action and earlier.id != call.id:
            outcome = _unreported(_FAILED_SILENTLY)
            report = _report(earlier, outcome, seen=observe(call.action, outcome))
            failed = settle(facts, earlier, report, policy)
    decision = admit(facts, call, policy)
    if (record := facts.changes.calls.get(call.id)) and record.escalation and not facts.call:
        facts.changes.arguments[call.id] = call.arguments_if_held or call.arguments
    if failed and isinstance(decision, Envelope) and decision.status is Status.PROCEED:
        decision.loop = failed.loop
    return decision


def finish(facts: Facts, ending: Ending, policy: Policy) -> Envelope | None:
    """After a tool ran. None if the gateway never cleared it."""
    if (call := facts.keyed) is None or call.hook is None or call.sending is None:
        return None
    return _settle(
        facts, call, ending, local_outcome(call.tool, ending.reported, call.tier), policy
    )


def finish_unreported(facts: Facts, ending: Ending, policy: Policy) -> Envelope | None:
    """Its agent has moved on. If no after-event came, something else refused the call."""
    if (call := facts.keyed) is None or call.state is not CallState.RUNNING:
        return None
    said = local_outcome(call.tool, ending.reported, call.tier).message
    return _settle(facts, call, ending, _unreported(said), policy)


def as_rejected(tool: Tool) -> Tool:
    """For `note_rejected`. Such a call did nothing, so no rule has anything to hold."""
    return Tool(
        name=tool.name, tier=Tier.READ_ONLY, local=True, repeatable=True, redact=tool.redact
    )


def note_rejected(facts: Facts, call: Call, ending: Ending, policy: Policy) -> Envelope | None:
    """The agent's own checks failed it before any hook ran. A run of those is a loop too."""
    if facts.keyed is not None:
        return finish_unreported(facts, ending, policy)
    decision = admit(facts, call, policy)
    if not isinstance(decision, Envelope) or decision.status is not Status.PROCEED:
        return decision if isinstance(decision, Envelope) else None
    facts.keyed = facts.changes.calls[call.id]
    return finish(facts, ending, policy)


def refuse_if_stopped(facts: Facts, tool: str) -> Envelope | None:
    """For a tool that the agent reaches through `/mcp`, where it is judged and counted."""
    return refuse_inactive(facts.run) or refuse_switched_off(facts.switches, tool)


def start_task(facts: Facts, caller: Principal, policy: Policy) -> None:
    """A person's prompt clears the loop history. After a night's rest it renews the budget too."""
    run = facts.run
    # The budget of a run that a host has bound a token to is the host's to give.
    if facts.now - (run.last_call_at or facts.now) >= _A_NIGHT and caller.run is None:
        run.extension = replace(
            run.extension,
            max_calls=max(run.extension.max_calls or 0, run.counted),
            max_seconds=max(run.extension.max_seconds or 0, run.seconds) or None,
        )
        budgets.reconsider(facts, policy)
    run.prompted_at = facts.now
    take_usage(facts, UsageReport(progress="A person gave a new prompt."), policy)


def end_sub_agent(facts: Facts, sub_agent: str | None) -> None:
    facts.history.sub_agents.pop(sub_agent or "", None)


def warning_in(envelope: Envelope) -> str | None:
    """For the model. It quotes nothing that a tool said, since it carries more weight."""
    warning = answer(Status.OK, None, None)
    if envelope.loop is not None:
        ladder.warn(warning, envelope.loop)
    elif envelope.status is not Status.PROCEED and (left := envelope.budget) is not None:
        rest = f"{in_words('calls', left.calls)} and {in_words('seconds', left.seconds)}"
        warning.message = f"This session's budget is running out: {rest} left."
        warning.next_action = budgets.WHEN_LOW
    return warning.message and f"{warning.message} {warning.next_action}"


def _settle(
    facts: Facts, call: CallRecord, ending: Ending, outcome: Outcome, policy: Policy
) -> Envelope:
    tool = replace(ending.tool, tier=call.tier or ending.tool.tier)
    action = describe_hooked(tool, ending.arguments, call.fingerprint, call.on_behalf_of)
    seen = observe(action, _clipped(outcome, _MOST_OBSERVED))
    stored = _clipped(outcome.without(secrets_in(tool.redact, ending.arguments)), ending.kept)
    return settle(facts, call, _report(call, stored, seen=seen), policy)


def _clipped(outcome: Outcome, most: int) -> Outcome:
    result = outcome.result and clip_json(outcome.result, most)
    return replace(
        outcome, result=result, message=outcome.message and clip_text(outcome.message, most)
    )


def _unreported(message: str | None) -> Outcome:
    return Outcome(status=Status.OUTCOME_UNKNOWN, executed=Executed.UNKNOWN, message=message)


def _report(call: CallRecord, outcome: Outcome, **more: Any) -> Report:
    assert call.sending is not None
    return Report(sender=call.sending.sender, outcome=outcome, attempts=1, **more)
