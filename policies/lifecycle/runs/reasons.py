"""A run's stops in words: why it stopped, and who can lift that."""

from collections.abc import Set

from msgspec.structs import replace

from policies.checks.limits import TOOL_SCOPE
from policies.loops.ladder import describe
from policies.state.runs import Run, RunState
from policies.state.stops import RunStop, StopKind, StopState
from policies.values.findings import Loop, Severity

# The kill switches in force, each as its kind and its name.
Switches = Set[tuple[str, str]]

_EXTEND = "Its host, an approver or an admin can lift this by extending the run."
_AT_MIDNIGHT = "This lifts at midnight UTC, or when an admin raises the limit."
_REMEDIES: dict[str, str] = {
    StopKind.LOOP: "Its agent can go on with a different call.",
    StopKind.BUDGET: _EXTEND,
    StopKind.HEARTBEAT: "Its host can lift this by reporting usage, or an approver by extending.",
    StopKind.RUN_CALLS: _EXTEND,
    StopKind.RUN_SECONDS: _EXTEND,
    StopKind.DAY_CALLS: _AT_MIDNIGHT,
    StopKind.MINUTE_CALLS: "An admin can raise the limit.",
    StopKind.SPEND_CAP: "Only an admin can lift this, by raising the tool's cap.",
    StopKind.LABEL_LIMIT: "An admin can raise the limit.",
    StopKind.PROJECT_CAP: _AT_MIDNIGHT,
    StopKind.RULE: "Only an admin can lift this, by changing the rule.",
    StopKind.SWITCH: "An admin can enable it again.",
}


def stops_of(run: Run, switches: Switches) -> list[RunStop]:
    """Oldest first. Enabling writes to no run, so `switches` says which of those still stand."""
    return [
        replace(stop, state=StopState.LIFTED) if _is_enabled(stop, run, switches) else stop
        for stop in (*_unrecorded(run), *run.stops)
    ]


def reason_of(run: Run, stops: list[RunStop]) -> str | None:
    """What pauses it, then each other stop that nobody has lifted, and then how it ended."""
    parts = [run.reason] if run.state is RunState.PAUSED else []
    # A list shows only the start of a reason, so the latest that stands comes first.
    latest_first = stops[::-1]
    for stop in sorted(latest_first, key=lambda stop: stop.state is not StopState.STANDS):
        if stop.state is not StopState.LIFTED and not _pauses(stop, run):
            parts += [what_happened(stop), remedy(run, stop)]
    return " ".join(filter(None, [*parts, warning(run, stops), run.end_reason])) or None


def loop_of(run: Run, stops: list[RunStop]) -> Loop | None:
    """The one that it was last stopped in, or else warned of."""
    found = [stop.loop for stop in stops if stop.loop and stop.state is not StopState.LIFTED]
    return found[-1] if found else run.loop


def warning(run: Run, stops: list[RunStop]) -> str | None:
    if (loop := loop_of(run, stops)) is None or loop.severity is not Severity.MODERATE:
        return None
    return f"Its agent was warned of a loop. {describe(loop)}"


def what_happened(stop: RunStop) -> str:
    was = "would have been" if stop.state is StopState.SHADOW else "was"
    reason = stop.reason if stop.reason.endswith((".", "!", "?", "…")) else f"{stop.reason}."
    if stop.kind == StopKind.LOOP:
        return f"A call {was} stopped as a loop. {reason}"
    if stop.tool is None:
        return reason
    return f"A call to {stop.tool} {was} {'held' if stop.held else 'stopped'}. {reason}"


def remedy(run: Run, stop: RunStop) -> str | None:
    if run.ended or stop.state is not StopState.STANDS:
        return None
    if stop.kind == StopKind.LOOP and run.loop_pauses:
        return "An approver can resume the run, by deciding its held call or by extending it."
    if stop.kind == StopKind.LOOP and run.state is RunState.PAUSED:
        return None
    if stop.held:
        return "An approver can let such a call through."
    return _REMEDIES.get(stop.kind)


def switched_off(run: Run, switches: Switches) -> list[tuple[str, str]]:
    """The switches on its project and its agents, whether or not a call has met one yet."""
    own = [("project", run.project), *(("agent", name) for name in (run.agent, *run.agents))]
    return [switch for switch in dict.fromkeys(own) if switch in switches]


def _pauses(stop: RunStop, run: Run) -> bool:
    if run.state is not RunState.PAUSED or stop.state is not StopState.STANDS:
        return False
    return bool(run.loop_pauses) if stop.kind == StopKind.LOOP else stop.kind in run.pauses


def _is_enabled(stop: RunStop, run: Run, switches: Switches) -> bool:
    # An ended run keeps the cause that it ended with.
    if stop.kind != StopKind.SWITCH or run.ended:
        return False
    if stop.scope.startswith(TOOL_SCOPE):
        return ("tool", stop.tool) not in switches
    return switches.isdisjoint({("project", run.project), ("agent", stop.agent)})


def _unrecorded(run: Run) -> list[RunStop]:
    """What can be told of a run that release 0.1.0 wrote last."""
    recorded, stops = {stop.kind for stop in run.stops}, []
    if (loop := run.loop) and loop.severity is not Severity.MODERATE:
        state = StopState.SHADOW if run.shadow_stops and not run.was_stopped else StopState.STANDS
        stops.append(RunStop(kind=StopKind.LOOP, state=state, reason=describe(loop), loop=loop))
    for kind in (StopKind.BUDGET, StopKind.HEARTBEAT):
        if kind in run.pauses:
            # Its first sentence. The second says how to resume.
            stops.append(RunStop(kind=kind, reason=run.pauses[kind].partition(". ")[0]))
    return [stop for stop in stops if stop.kind not in recorded]
