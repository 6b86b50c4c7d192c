"""When asking again is only waiting: a poll within its time, or a retry that was invited."""

import re

from policies.config.loop_rules import LoopRules
from policies.config.tiers import WRITES, Tier
from policies.loops.actions import Action
from policies.loops.history import History
from policies.loops.steps import Setting, Step

# What a developer's tests and builds run as.
COMMANDS = frozenset({Tier.COMPUTE, Tier.MUTATION})
_AWAY_SECONDS = 180
_FOR_A_BUILD = 6
_CURSOR = re.compile(r"[^\s\d]*+\d\S*+")


def is_invited(failure: Step, at: float, rules: LoopRules) -> bool:
    waited = failure.retry_at is not None and at >= failure.retry_at
    return waited and failure.retries < rules.max_invited_retries


def was_idle(history: History, at: float, rules: LoopRules) -> bool:
    return bool(history.steps) and at - history.steps[-1].ended_at >= rules.poll_gap_seconds


def time_to_poll(
    history: History, action: Action, earlier: int, at: float, setting: Setting, *, pending: bool
) -> float | None:
    """Seconds left to ask again what the call `earlier` asked. None if that is not polling."""
    rules = setting.rules
    left = history.progress_at + rules.max_poll_seconds * _patience(history, action) - at
    if action.source.polling:
        return left
    rested = was_idle(history, at, rules) or history.busy <= history.memory.steps_since(earlier)
    # In an implicit run, files may have been edited where the gateway cannot see.
    unseen_edits = setting.implicit and action.tier in COMMANDS and not action.clicks
    rested = rested and (unseen_edits or _is_waiting(history, action, earlier, at, rules))
    unseen = unseen_edits and (rested or _worked_since(history, earlier, at, rules))
    if unseen and not action.addressed:
        return rules.max_poll_seconds
    if action.tier in WRITES:
        return None
    if (pending and not action.clicks) or action.waits:
        return left
    if rested:
        return rules.max_poll_seconds if setting.implicit else left
    return None


def _patience(history: History, action: Action) -> int:
    """A coding agent that sleeps between its questions waits for a build, which can take long."""
    sleeps = action.waits or action.source.polling or any(s.slept for s in history.steps[-2:])
    return _FOR_A_BUILD if action.hooked and sleeps else 1


def is_patient(history: History, action: Action, setting: Setting) -> bool:
    """Whether a call about to be made is one of those."""
    twin, now = history.latest(action.call), setting.now
    if twin is not None and is_invited(twin, now, setting.rules):
        return True
    if history.memory.times_tried(action.call):
        pending = twin is not None and twin.pending
        left = time_to_poll(history, action, action.call, now, setting, pending=pending)
        return left is not None and left >= 0
    # A person who comes back to an implicit run is not held to what its agent did before.
    if not setting.implicit or action.tier in WRITES:
        return False
    if action.clicks and history.steps:
        # An agent on a screen is slow at every step, so only a far longer silence is a return.
        return now - history.steps[-1].ended_at >= _AWAY_SECONDS
    return was_idle(history, now, setting.rules)


def _is_waiting(history: History, action: Action, call: int, at: float, rules: LoopRules) -> bool:
    """Whether the rest since that call was a wait, and not only an agent that is slow."""
    steps = history.steps[-1 - history.memory.steps_since(call) :]
    if any(step.slept for step in steps):
        return True
    starts = [*(step.started_at for step in steps[1:]), at]
    gaps = [start - step.ended_at for step, start in zip(steps, starts, strict=False)]
    slow = len(gaps) > 1 and 2 * sum(gap >= rules.poll_gap_seconds for gap in gaps) > len(gaps)
    # A poll asks the same thing again, but for a cursor or a time.
    reworded = call != action.call and not any(map(_CURSOR.fullmatch, action.values))
    return not (slow or reworded or action.clicks)


def _worked_since(history: History, call: int, at: float, rules: LoopRules) -> bool:
    twin = history.latest(call)
    if twin is None or at - twin.ended_at < rules.poll_gap_seconds:
        return False
    return history.progress_at > twin.ended_at
