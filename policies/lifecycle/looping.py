"""The loop rules, applied to a run: before a call, and after it."""

from policies.config.policy import Policy
from policies.loops import ladder, news
from policies.loops.actions import Action
from policies.loops.results import Observation
from policies.loops.steps import Setting, Step
from policies.state.calls import CallRecord
from policies.state.facts import Facts
from policies.state.runs import Progress
from policies.values.envelope import Envelope, Status
from policies.values.findings import Kind, Loop, LoopStep, Severity


def _setting(facts: Facts, action: Action, policy: Policy) -> Setting:
    run = facts.run
    members = (run.agent, *run.agents) if run.agents else ()
    return Setting(policy.loop_rules(action.source), facts.now, run.implicit, members)


def find_stop(facts: Facts, action: Action, policy: Policy) -> Loop | None:
    return ladder.find_stop(facts.history, action, _setting(facts, action, policy))


def repeated_write(twin: CallRecord, call: CallRecord, severity: Severity) -> Loop:
    calls = (twin, call) if twin.run_id == call.run_id else (call,)
    steps = tuple(LoopStep(each.index, each.tool) for each in calls)
    return Loop(severity, Kind.SIDE_EFFECT_REPEAT, steps, "duplicate")


def note_loop(facts: Facts, call: CallRecord, loop: Loop) -> None:
    # In shadow mode a call that would have been stopped goes on to earn a mere warning.
    if call.loop is None:
        call.loop = loop
        if loop.severity is not Severity.LOW:
            facts.run.loop = loop


def take_in(
    facts: Facts, call: CallRecord, seen: Observation, verdict: Envelope, policy: Policy
) -> None:
    """Add a reply to the run's history, and tell the agent what it brought."""
    history, setting = facts.history, _setting(facts, seen.action, policy)
    history.look_back(setting)
    step = _step(call, seen, verdict, setting)
    news.record(history, step, seen, setting)
    verdict.progress = step.progress and verdict.status is Status.OK
    if step.progress:
        facts.run.last_progress = Progress(facts.now, call.index, call.tool)
        if not facts.run.pauses:
            facts.run.loop = None
    if loop := ladder.appraise(history, step, seen.action, setting):
        note_loop(facts, call, loop)
        if loop.severity is Severity.MODERATE:
            ladder.warn(verdict, loop)


def _step(call: CallRecord, seen: Observation, verdict: Envelope, setting: Setting) -> Step:
    action, now = seen.action, setting.now
    message = setting.is_message(action)
    return Step(
        index=call.index,
        tool=action.tool,
        tier=action.tier,
        call=action.call,
        sketch=action.sketch,
        target=action.target,
        gist=seen.gist,
        echo=seen.receipt if message else seen.echo,
        failed=seen.failed,
        silent=seen.silent,
        pending=seen.pending,
        message=message,
        started_at=call.sent_at,
        ended_at=now,
        retry_at=now + (verdict.retry_after_seconds or 0) if verdict.retryable else None,
    )


def clear(facts: Facts) -> None:
    """A person or the host has said that the run is getting somewhere."""
    facts.history.forget()
    facts.history.note_progress(facts.now)
