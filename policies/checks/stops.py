"""What stops a call whatever it is: its run, a kill switch, or a fault found on its arrival."""

from functools import partial

from msgspec.structs import replace

from policies.checks.budget import BUDGET, refuse_spent
from policies.checks.limits import TOOL_SCOPE
from policies.checks.verdicts import ALLOW, Candidate, Refuse, Verdict
from policies.state.calls import CallState
from policies.state.facts import Facts, SwitchKind
from policies.state.runs import Run, RunState
from policies.state.stops import StopKind
from policies.state.usage import HOUR
from policies.values.envelope import Envelope, Status, answer

_END_TURN = "Make no more tool calls. Tell the user what is done, what is not, and why you stopped."


def run_state(facts: Facts, call: Candidate) -> Verdict:
    run = facts.run
    # A pause or a close stops the agent, not a call that a person has weighed. A kill stops both.
    weighed = call.record.state is CallState.APPROVED and run.ended is not RunState.KILLED
    if weighed or (stop := refuse_inactive(run)) is None:
        return ALLOW
    if (disabled := refuse_switched_off(facts.switches, call.record.tool)) and disabled.terminate:
        return Refuse(disabled, stop=StopKind.SWITCH)
    if run.state is RunState.PAUSED and BUDGET in run.pauses and not run.told_of_budget:
        told = partial(setattr, run, "told_of_budget", True)
        return Refuse(refuse_spent(run.pauses[BUDGET]), then=told)
    return Refuse(stop)


def switches(facts: Facts, call: Candidate) -> Verdict:
    if (disabled := refuse_switched_off(facts.switches, call.record.tool)) is None:
        return ALLOW
    scope = switch_scope(disabled, call.record.tool)
    return Refuse(disabled, stop=StopKind.SWITCH, scope=scope, screened_out=True)


def switch_scope(disabled: Envelope, tool: str) -> str:
    """Only an agent's or a project's switch ends the turn, and stops every tool."""
    return "" if disabled.terminate else TOOL_SCOPE + tool


def screening(facts: Facts, call: Candidate) -> Verdict:
    return Refuse(call.refusal, screened_out=True) if call.refusal else ALLOW


def lookups(facts: Facts, call: Candidate) -> Verdict:
    """After `duplicates`, since the twin of a call that succeeded needs nothing looked up."""
    if (failure := call.meaning.failure) is None:
        return ALLOW
    approved_at = call.record.escalation and call.record.escalation.decided_at
    if call.record.state is CallState.APPROVED and (approved_at or 0) < facts.now - HOUR:
        failure = replace(failure, retryable=False, retry_after_seconds=None)
    return Refuse(failure)


def refuse_switched_off(switches: dict[SwitchKind, str], tool: str) -> Envelope | None:
    if not switches:
        return None
    for kind in ("project", "agent"):
        if kind in switches:
            message = f"An administrator has disabled this {kind}{_because(switches[kind])}"
            return answer(Status.DISABLED, message, _END_TURN, terminate=True)
    return answer(
        Status.DISABLED,
        f"An administrator has quarantined {tool}{_because(switches['tool'])}",
        f"Do not call {tool} again, and do not reach for the same effect by other means. "
        "Go on without it if you can, and tell the user that it is switched off.",
    )


def refuse_inactive(run: Run) -> Envelope | None:
    if run.state is RunState.ACTIVE:
        return None
    if run.state is RunState.PAUSED:
        return answer(Status.RUN_PAUSED, f"This run is paused. {run.reason}", _END_TURN)
    ended = answer(Status.RUN_STOPPED, f"The run {run.id} has ended. {run.reason}", _END_TURN)
    return replace(ended, run_id=run.id)


def _because(reason: str) -> str:
    return f": {reason}" if reason else "."
