"""The patterns of a loop. Each signal gives the steps that the next call would carry on.

A signal is asked twice: before a call, and after it with some slack, so that a warning comes
before any refusal. No signal fires on a call that is unlike those it has seen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from policies.loops.actions import Action
from policies.loops.findings import Kind
from policies.loops.history import History, News, Setting, Step, is_message
from policies.loops.rules import LoopRules
from policies.tiers import Tier

_NEARLY_SAME = 0.8
_RECENT = 10


@dataclass(slots=True)
class Scene:
    history: History
    action: Action
    setting: Setting
    rules: LoopRules
    slack: int
    # Newest first, without polls: all of them, and those since the last progress.
    steps: list[Step]
    stuck: list[Step]

    def reaches(self, steps: list[Step], limit: int, slack: int = 1) -> bool:
        return limit > 0 and len(steps) >= max(limit - slack * self.slack, min(limit, 2))

    def carries_on(self, steps: list[Step]) -> bool:
        return any(step.resembles(self.action) for step in steps)


def overlong_poll(scene: Scene) -> list[Step]:
    """Still asking, after the time for polling is up."""
    asked = [step for step in scene.steps if step.call == scene.action.call]
    return asked[:1] if asked and asked[0].overdue else []


def repeat(scene: Scene) -> list[Step]:
    """The same call, with the same answer each time."""
    call = scene.action.call
    echo = next((step.echo for step in scene.steps if step.call == call), None)
    running = list(takewhile(lambda s: (s.call, s.echo) == (call, echo), scene.steps))
    return running if scene.reaches(running, scene.rules.max_repeats) else []


def cycle(scene: Scene) -> list[Step]:
    """Only calls that were made before, with the answers they had then."""
    laps = scene.history.times_tried(scene.action)
    repeats = list(takewhile(lambda step: step.news is News.REPEAT, scene.stuck))
    limit = scene.rules.max_cycle_steps
    since_asked = takewhile(lambda step: step.call != scene.action.call, scene.steps)
    if limit and any(step.news is News.CHANGE for step in since_asked):
        limit += 2  # After a change, it is fair to go over old ground.
    elif laps >= 2 and limit > 1:
        limit -= 1
    return repeats if laps and scene.reaches(repeats, limit) else []


def spread_repeat(scene: Scene) -> list[Step]:
    """The same call and answer, with other calls in between that changed nothing."""
    call = scene.action.call
    unchanged = takewhile(lambda s: s.news is not News.CHANGE or s.call == call, scene.steps)
    asked = [step for step in unchanged if step.call == call]
    same = list(takewhile(lambda step: step.echo == asked[0].echo, asked))
    return same if scene.reaches(same, scene.rules.max_spread_repeats) else []


def error_streak(scene: Scene) -> list[Step]:
    """Nothing but failures. New errors may be honest debugging, and get twice as long."""
    failures = list(takewhile(lambda step: step.failed, scene.stuck))
    learning = all(step.news is News.SETBACK for step in failures)
    limit = scene.rules.max_errors * (2 if learning else 1)
    return failures if scene.reaches(failures, limit) and scene.carries_on(failures) else []


def same_error(scene: Scene) -> list[Step]:
    """One error again and again, with nothing changed in between."""
    unchanged = takewhile(lambda step: step.news is not News.CHANGE, scene.steps[:_RECENT])
    failures = [step for step in unchanged if step.failed and step.tool == scene.action.tool]
    same = [step for step in failures if step.echo == failures[0].echo]
    return (
        same if scene.reaches(same, scene.rules.max_same_error) and scene.carries_on(same) else []
    )


def burst(scene: Scene) -> list[Step]:
    """A failure, and then a flurry of calls that bring nothing."""
    start = scene.setting.now - scene.rules.burst_seconds
    # Here invited retries count too.
    latest = reversed(scene.history.steps)
    flurry = list(takewhile(lambda s: s.started_at >= start and not s.progress, latest))
    flurry = [step for step in flurry if step.news is not News.WAIT or step.retries]
    while flurry and not flurry[-1].failed:
        flurry.pop()
    same_tool = any(step.tool == scene.action.tool for step in flurry)
    return flurry if same_tool and scene.reaches(flurry, scene.rules.max_burst_calls) else []


def rewording(scene: Scene) -> list[Step]:
    """One message or payment in ever new words, with nothing learnt in between."""
    action = scene.action
    if not (is_message(action, scene.setting) or action.tier is Tier.FINANCIAL):
        return []
    idle = takewhile(
        lambda s: not s.progress or s.target == action.target or s.message, scene.steps
    )
    sent = [step for step in idle if step.target == action.target and not step.failed]
    same = list(takewhile(lambda step: step.echo == sent[0].echo, sent))
    return same if scene.reaches(same, scene.rules.max_rewordings) else []


def drift(scene: Scene) -> list[Step]:
    """The arguments keep changing, and the answer does not."""
    limit, action = scene.rules.max_drift_steps, scene.action
    stale = [step for step in scene.stuck if step.news >= News.STALE]
    if not scene.reaches(stale, limit, slack=2):
        # One stray novelty does not excuse it.
        stale = [step for step in scene.steps[: limit + 3] if step.news >= News.STALE]
        if not scene.reaches(stale, limit and limit + 2):
            return []
    least = _NEARLY_SAME if not scene.slack and len(stale) < limit + 1 else 0
    return stale if any(step.resembles(action, least) for step in stale) else []


def stall(scene: Scene) -> list[Step]:
    """Calls, time or cost mount up, and nothing comes of them."""
    stuck, rules = scene.stuck, scene.rules
    if not stuck or all(step.tool != scene.action.tool for step in stuck):
        return []
    stale = [step for step in stuck if step.news >= News.STALE]
    slow = stuck[0].ended_at - stuck[-1].started_at >= rules.max_stalled_seconds
    costly = scene.history.cost_usd > rules.critical_cost_usd
    if (slow or costly) and scene.reaches(stale, min(rules.max_stalled_steps, 3)):
        return stuck
    return stuck if scene.reaches(stuck, rules.max_stalled_steps) else []


Signal = Callable[[Scene], list[Step]]

# The first that fires names the loop.
SIGNALS: dict[Signal, Kind] = {
    overlong_poll: Kind.REPEAT,
    repeat: Kind.REPEAT,
    error_streak: Kind.ERROR_STREAK,
    cycle: Kind.CYCLE,
    same_error: Kind.ERROR_STREAK,
    spread_repeat: Kind.REPEAT,
    rewording: Kind.SIDE_EFFECT_REPEAT,
    burst: Kind.ERROR_STREAK,
    drift: Kind.DRIFT,
    stall: Kind.DRIFT,
}


def detect(
    history: History, action: Action, setting: Setting, *, slack: int = 0
) -> tuple[Signal, list[Step]] | None:
    """The first signal that fires, with its steps in order."""
    if all(step.news <= News.WAIT for step in history.steps):
        return None
    steps = [step for step in reversed(history.steps) if step.news is not News.WAIT]
    stuck = list(takewhile(lambda step: not step.progress, steps))
    scene = Scene(history, action, setting, setting.rules, slack, steps, stuck)
    for signal in SIGNALS:
        found = signal(scene)
        if found and (slack or any(step.warned for step in found)):
            return signal, found[::-1]
    return None
