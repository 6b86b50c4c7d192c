"""Keeping the history that the loop rules read."""

from policies.checks.loops import setting_of
from policies.config.effects import Effect
from policies.config.policy import Policy
from policies.lifecycle.runs import undoing
from policies.loops import ladder, news
from policies.loops.results import Observation
from policies.loops.steps import Setting, Step
from policies.state.calls import CallRecord
from policies.state.facts import Facts
from policies.state.runs import Progress
from policies.values.envelope import Envelope, Status
from policies.values.findings import Severity


def take_in(
    facts: Facts, call: CallRecord, seen: Observation, verdict: Envelope, policy: Policy
) -> None:
    """Add a reply to the run's history, and tell the agent what it brought."""
    history = facts.history_of(call)
    setting = setting_of(facts, seen.action, policy)
    look_back(facts)
    step = _step(call, seen, verdict, setting)
    news.record(history, step, seen, setting)
    verdict.progress = step.progress and verdict.status is Status.OK
    _follow_effects(facts, call, step, seen, verdict.status, policy)
    if step.progress:
        facts.run.last_progress = Progress(facts.now, call.index, call.tool)
        if not facts.run.pauses:
            facts.run.loop = None
    if loop := ladder.appraise(history, step, seen.action, setting):
        facts.note_loop(call, loop)
        if loop.severity is Severity.MODERATE:
            ladder.warn(verdict, loop)


def _follow_effects(
    facts: Facts, call: CallRecord, step: Step, seen: Observation, status: Status, policy: Policy
) -> None:
    """Keep up with whether the run's writes still stand, which is what makes a twin a duplicate."""
    run, written = facts.run, facts.run.written
    if call.writes and (step.failed or not seen.action.values):
        # It may have made nothing, or nothing that tells it from the next one.
        call.effect = Effect.OTHER if call.effect in (Effect.CREATE, Effect.ADD) else call.effect
    elif call.writes and not call.repeatable:
        follows = policy.tier_rules(seen.action.source, run.profile).follow_effects
        run.written = undoing.what_it_set(call.id, seen.action) if follows else None
    elif written is not None and written.call_id == run.last_write:
        # A command that prints nothing has changed something, and that may be this.
        undone = step.silent or undoing.shows_undone(written, step, seen, status)
        run.last_write = call.id if undone else run.last_write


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
        gist=seen.gist ^ action.person,
        echo=(seen.receipt if message else seen.echo) ^ action.person,
        failed=seen.failed,
        silent=seen.silent,
        pending=seen.pending,
        message=message,
        screen=seen.screen,
        scrolled=seen.ack and action.scrolls,
        slept=action.waits,
        started_at=call.sending.sent_at if call.sending else now,
        ended_at=now,
        retry_at=now + (verdict.retry_after_seconds or 0) if verdict.retryable else None,
    )


def look_back(facts: Facts) -> None:
    if facts.run.implicit:
        facts.history.look_back(facts.now)


def clear(facts: Facts) -> None:
    """A person or the host has said that the run is getting somewhere."""
    facts.history.forget()
    facts.history.sub_agents.clear()
    facts.history.note_progress(facts.now)
