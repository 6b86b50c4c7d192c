"""What stops every call, whatever it is: kill switches, and a run that is not active."""

from policies.state.calls import CallRecord, ShadowStop
from policies.state.facts import Facts, SwitchKind
from policies.state.notices import Topic, about_run
from policies.state.runs import Run, RunState
from policies.state.tallies import TallyKind
from policies.values.envelope import Envelope, Status, answer

_END_TURN = "Make no more tool calls. Tell the user what is done, what is not, and why you stopped."


def refuse_disabled(facts: Facts, tool: str) -> Envelope | None:
    return refuse_switched_off(facts.switches, tool)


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
    return answer(Status.RUN_STOPPED, f"This run has ended. {run.reason}", _END_TURN)


def pause(facts: Facts, cause: str, reason: str, *, in_public: str | None = None) -> None:
    """`in_public` stands in for a reason that may quote what a tool redacts."""
    if cause not in facts.run.pauses:
        what = f"is paused. {in_public or reason}"
        facts.notify(about_run(Topic.RUN_PAUSED, facts.run, what, cause=cause))
    facts.run.pauses[cause] = reason
    count_stop(facts)


def count_stop(facts: Facts) -> None:
    """Against the agent, where a new run id does not hide it."""
    if not facts.run.was_stopped and not facts.run.implicit:
        facts.run.was_stopped = True
        facts.usage.turn_to(facts.now)
        facts.usage.day_stopped_runs += 1
        facts.usage.stopped_runs += 1


def shadow(facts: Facts, call: CallRecord, status: Status, reason: str) -> None:
    """Record a stop in place of making it."""
    if not call.shadow:
        facts.run.shadow_stops += 1
        facts.tally(TallyKind.SHADOW_STOP, call)
    call.shadow += (ShadowStop(status, reason),)


def _because(reason: str) -> str:
    return f": {reason}" if reason else "."
