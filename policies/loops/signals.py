"""The patterns of a loop. Each signal gives the steps that the next call would carry on.

A signal is asked twice: before a call, and after it with some slack, so that a warning comes
before any refusal. No signal fires on a call that is unlike those it has seen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from policies.config.loop_rules import LoopRules
from policies.config.tiers import Tier
from policies.loops.actions import Action
from policies.loops.history import History
from policies.loops.steps import News, Setting, Step
from policies.values.findings import Kind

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

    def uses(self, steps: list[Step]) -> bool:
        return any(step.tool == self.action.tool for step in steps)

    def is_one_call(self, steps: list[Step]) -> bool:
        """Whether they are the latest steps, and all the call that is being made again."""
        same = all(step.call == self.action.call for step in steps)
        return same and steps == self.steps[: len(steps)]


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
    laps = scene.history.memory.times_tried(scene.action.call)
    repeats = list(
        takewhile(
            lambda s: s.news is News.REPEAT or (s.screen and s.news is News.STALE), scene.stuck
        )
    )
    limit = scene.rules.max_cycle_steps
    # With slack, the latest step is this very call.
    before = scene.steps[scene.slack :]
    since_asked = takewhile(lambda step: step.call != scene.action.call, before)
    if limit and any(step.news is News.CHANGE or step.silent for step in since_asked):
        limit += 2  # After a change, it is fair to go over old ground.
    elif laps >= 2 and limit > 1:
        limit -= 1
    if not (laps and scene.reaches(repeats, limit)):
        return []
    # On another screen, the same click is another step.
    latest = repeats[0]
    known = (
        scene.slack
        or not latest.screen
        or scene.history.memory.came_after(latest.echo, scene.action.call)
    )
    return repeats if known else []


def spread_repeat(scene: Scene) -> list[Step]:
    """The same call and answer, with other calls in between that changed nothing."""
    call = scene.action.call
    # What a repeatable step did may show only in the next thing that is read.
    changed = News.NEW if scene.action.repeatable else News.CHANGE
    unchanged = takewhile(lambda s: s.news > changed or s.call == call, scene.steps)
    asked = [step for step in unchanged if step.call == call]
    same = list(takewhile(lambda step: step.echo == asked[0].echo, asked))
    return same if scene.reaches(same, scene.rules.max_spread_repeats) else []


def error_streak(scene: Scene) -> list[Step]:
    """Nothing but failures. New errors may be honest debugging, and get twice as long."""
    failures = list(takewhile(lambda step: step.failed, scene.stuck))
    learning = 2 * sum(step.news is News.SETBACK for step in failures) > len(failures)
    limit = scene.rules.max_errors * (2 if learning else 1)
    if not (scene.reaches(failures, limit) and scene.carries_on(failures)):
        return []
    # An error that is new may be one that the next call corrects.
    corrects = failures[0].news is News.SETBACK and not scene.history.memory.times_tried(
        scene.action.call
    )
    return [] if corrects and len(failures) == limit else failures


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
    too_many = scene.reaches(flurry, scene.rules.max_burst_calls)
    return flurry if too_many and scene.uses(flurry) else []


def rewording(scene: Scene) -> list[Step]:
    """One message or payment in ever new words, with nothing learnt in between."""
    action = scene.action
    if not (scene.setting.is_message(action) or action.tier is Tier.FINANCIAL):
        return []
    idle = takewhile(
        lambda s: not s.progress or s.target == action.target or s.message, scene.steps
    )
    sent = [step for step in idle if step.target == action.target and not step.failed]
    again = len(list(takewhile(lambda step: not step.progress, sent)))
    same = sent[: again + 1]
    return same if again and scene.reaches(same, scene.rules.max_rewordings) else []


def drift(scene: Scene) -> list[Step]:
    """The arguments keep changing, and the answer does not."""
    limit = scene.rules.max_drift_steps
    stale = [step for step in scene.stuck if step.news >= News.STALE]
    # One answer throughout is plainer than several.
    plain = limit > 1 and len({(step.tool, step.gist) for step in scene.stuck}) == 1
    if not scene.reaches(stale, limit - plain, slack=2 - plain):
        # One stray novelty does not excuse it.
        stale = [step for step in scene.steps[: limit + 3] if step.news >= News.STALE]
        if not scene.reaches(stale, limit and limit + 2):
            return []
    if all(step.news is News.REPEAT for step in stale):
        return []
    least = _NEARLY_SAME if not scene.slack and len(stale) <= limit else 0
    return stale if any(step.resembles(scene.action, least) for step in stale) else []


def stall(scene: Scene) -> list[Step]:
    """Calls of any kind mount up, and nothing comes of them."""
    stuck = scene.stuck
    return (
        stuck if scene.reaches(stuck, scene.rules.max_stalled_steps) and scene.uses(stuck) else []
    )


def expense(scene: Scene) -> list[Step]:
    """Time or cost mounts up, so fewer fruitless calls are enough."""
    stuck, rules = scene.stuck, scene.rules
    stale = [step for step in stuck if step.news >= News.STALE]
    if not (scene.reaches(stale, rules.max_costly_steps) and scene.uses(stuck)):
        return []
    slow = stuck[0].ended_at - stuck[-1].started_at >= rules.max_stalled_seconds
    return stuck if slow or scene.history.cost_usd > rules.critical_cost_usd else []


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
    expense: Kind.DRIFT,
}
# These leave one call made again and again to `repeat`, so that its setting means what it says.
_OF_SEVERAL_CALLS = {cycle, same_error, spread_repeat, drift, stall}


def detect(
    history: History, action: Action, setting: Setting, *, slack: int = 0
) -> tuple[Signal, list[Step]] | None:
    """The first signal that fires, with its steps in order."""
    if not (slack or [step for step in history.steps if step.warned]):
        return None
    steps = [step for step in reversed(history.steps) if step.news is not News.WAIT]
    stuck = list(takewhile(lambda step: not step.progress, steps))
    scene = Scene(history, action, setting, setting.rules, slack, steps, stuck)
    for signal in SIGNALS:
        found = signal(scene)
        if not found or (signal in _OF_SEVERAL_CALLS and scene.is_one_call(found)):
            continue
        if slack or any(step.warned for step in found):
            return signal, found[::-1]
    return None
