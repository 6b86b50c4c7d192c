"""Whether a step brought anything new. The first rule that applies decides:

1. A failed retry that was invited is waiting.
2. An answer that this call, or a similar one, has had before is no news, or else is polling.
3. Any other failure is a setback, and any other success is progress.
"""

from itertools import takewhile

from policies.config.tiers import WRITES, Tier
from policies.loops import patience
from policies.loops.actions import Action
from policies.loops.history import History
from policies.loops.results import Observation
from policies.loops.steps import SIMILAR, News, Setting, Step
from policies.loops.words import absent_from

# More than this is a text of the agent's own, not a value or two.
_FEW_WORDS = 16
_A_WORD = 0.1
_BLIND_STEPS = 20
_UNSEEN_SCROLLS = 12
_FRUITLESS_TRIES = (News.SETBACK, News.STALE)


def record(history: History, step: Step, seen: Observation, setting: Setting) -> None:
    """Set the step's `news`, and add it to the history."""
    history.progress_at = history.progress_at or step.started_at
    if patience.was_idle(history, step.started_at, setting.rules):
        history.busy = 0
    step.news = _judge(history, step, seen, setting)
    if step.news in _FRUITLESS_TRIES and _sent_with_the_rest(history, step):
        step.news = News.WAIT
    if step.progress:
        if history.refusals:
            history.forget()
        history.note_progress(setting.now)
        history.add_leads(seen.leads)
    elif step.news is not News.WAIT:
        history.cost_usd += seen.action.source.cost_usd
    history.busy = 0 if seen.action.waits else history.busy + 1
    history.add(step)


def _judge(history: History, step: Step, seen: Observation, setting: Setting) -> News:
    action, twin = seen.action, history.latest(step.call)
    if step.failed and twin is not None and twin.failed:
        invited = patience.is_invited(twin, step.started_at, setting.rules)
        step.retries = twin.retries + invited
        if invited:
            return News.WAIT

    if history.memory.has(step.call, step.echo):
        if seen.ack and twin is not None:
            # A key or a scroll says nothing of what it did, so it takes many to make a loop.
            step.retries = 0 if history.progress_at > twin.ended_at else twin.retries + 1
            if step.retries <= _BLIND_STEPS:
                return News.WAIT
        elif seen.screen and _has_just_scrolled(history):
            return News.WAIT
        elif action.hooked and action.tier not in WRITES and _changed_since(history, step.call):
            return News.NEW  # That a check still passes after an edit is news.
        news, earlier = News.REPEAT, step.call
    elif _is_old_ground(history, step, seen):
        news, earlier = News.STALE, step.call
    elif (elder := _same_answer(history, step, seen, setting)) is None:
        return _novelty(history, seen, asked_before=twin is not None)
    elif _follows_lead(history, action):
        return News.WAIT if step.failed else _success(seen)
    else:
        news, earlier = News.STALE, elder.call

    at = step.started_at
    left = patience.time_to_poll(history, action, earlier, at, setting, pending=step.pending)
    step.overdue = left is not None and left < 0
    return news if left is None or step.overdue else News.WAIT


def _changed_since(history: History, call: int) -> bool:
    since = takewhile(lambda step: step.call != call, reversed(history.steps))
    return any(step.news is News.CHANGE and step.tier in WRITES for step in since)


def _has_just_scrolled(history: History) -> bool:
    """A snapshot may be of the whole page, and so be the same however far it is scrolled."""
    return any(step.scrolled and step.retries < _UNSEEN_SCROLLS for step in history.steps[-1:])


def _is_old_ground(history: History, step: Step, seen: Observation) -> bool:
    """Another handle led to an answer that the run has had."""
    if step.failed or not history.memory.has_answer(step.echo):
        return False
    # Where the answer shows nothing, the handle is fresh only if it came with no news itself.
    latest = history.steps[-1].news if history.steps else News.NEW
    return seen.screen or (seen.action.has_handle and latest >= News.STALE)


def _novelty(history: History, seen: Observation, *, asked_before: bool) -> News:
    if not seen.failed:
        return _success(seen)
    if asked_before and seen.action.tier in patience.COMMANDS and not seen.action.clicks:
        # The same test fails in another way, so something has moved.
        return News.NEW
    return News.WAIT if _follows_lead(history, seen.action) else News.SETBACK


def _success(seen: Observation) -> News:
    if seen.action.waits and seen.silent:
        return News.WAIT
    return News.CHANGE if seen.silent or seen.action.tier in WRITES else News.NEW


def _sent_with_the_rest(history: History, step: Step) -> bool:
    """Calls sent in parallel are one try: the agent had not yet heard that it was fruitless."""
    since_progress = list(takewhile(lambda old: not old.progress, reversed(history.steps)))
    first = since_progress[-1:] or history.steps[-1:]
    return bool(first) and step.started_at <= first[0].ended_at


def _follows_lead(history: History, action: Action) -> bool:
    """Whether most of what is new in the call came from a result, and is used here first."""
    if not history.leads or len(action.words) > _FEW_WORDS:
        return False
    last = next((step for step in reversed(history.steps) if step.tool == action.tool), None)
    fresh = absent_from(last.sketch, action.words) if last else action.words
    return 2 * history.take_leads(fresh) >= len(fresh) > 0


def _same_answer(history: History, step: Step, seen: Observation, setting: Setting) -> Step | None:
    """An earlier step that makes this different call no news."""
    action = seen.action
    if step.failed:
        return next((old for old in _peers(history, step) if old.echo == step.echo), None)
    if action.target and (said := _said_before(history, step, action, setting)):
        return said
    # Different writes may all say "ok". A longer reply that never changes is a no.
    if action.tier in WRITES and seen.brief:
        return None
    if not [old for old in history.steps if old.gist == step.gist]:
        return None
    peers = _peers(history, step)
    alike = [old for old in peers if old.gist == step.gist]
    if action.tier in WRITES:
        return alike[0] if alike else None
    if seen.silent:
        # So may commands, unless they are much the same and work on the same things.
        return next((s for s in alike if s.target == step.target and s.resembles(action)), None)
    if len(alike) >= 2 and alike[:2] == peers[:2]:
        # A tool that has said the same three times running says it whatever it is asked.
        return alike[0]
    # Straight after a repeat, a word in common is enough to show the same question reworded.
    least = _A_WORD if history.steps[-1].news is News.REPEAT else SIMILAR
    return next((old for old in alike if old.resembles(action, least)), None)


def _peers(history: History, step: Step) -> list[Step]:
    """The same tool's steps that ended the same way, the latest first."""
    return [s for s in history.steps[::-1] if s.tool == step.tool and s.failed == step.failed]


def _said_before(history: History, step: Step, action: Action, setting: Setting) -> Step | None:
    """The same deed in other words, unless something learnt since is something new to say."""
    for old in reversed(history.steps):
        if old.target != step.target or old.echo != step.echo:
            continue
        if old.failed or old.tool != step.tool:
            continue
        later = [s for s in history.steps if s.index > old.index]
        if action.tier is Tier.COMMUNICATION:
            # After a silence in an implicit run, it may be the reply to someone's next question.
            answering = setting.implicit and history.busy == 0
            same = not answering or old.resembles(action)
        elif step.message and any(s.message and s.target != step.target for s in later):
            # The task has come round again, which it does not when one agent is given many.
            same = True
        elif action.tier is Tier.FINANCIAL or action.remarks:
            same = True
        else:
            # Edits to one file differ by a few words too, so there only a short reshuffle counts.
            same = old.sketch == step.sketch and len(action.words) <= _FEW_WORDS
        if same and not any(s.progress and not s.message for s in later):
            return old
    return None
