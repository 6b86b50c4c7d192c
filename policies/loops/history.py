"""What a run remembers of its steps, and whether each brought anything new."""

from array import array
from decimal import Decimal
from enum import IntEnum
from struct import Struct as Layout

from msgspec import Struct

from policies.loops.actions import Action
from policies.loops.results import Observation
from policies.loops.rules import WINDOW, LoopRules
from policies.loops.words import absent_from, overlap
from policies.tiers import WRITES, Tier

SIMILAR = 0.4
IMPLICIT_LOOKBACK = 600

# The call, its answer, and when.
_SEEN = Layout("<III")
_MAX_SEEN = 128 * _SEEN.size
_MAX_SUPPLIED = 384 * 4
# More than this is a text of the agent's own, not a value or two.
_FEW_WORDS = 16


class News(IntEnum):
    """What a step brought."""

    # It changed something, so the same question may now get another answer.
    CHANGE = 0
    NEW = 1
    # A poll, or an invited retry. It counts neither way.
    WAIT = 2
    # An error that the run has not met before.
    SETBACK = 3
    # A similar call had this answer already.
    STALE = 4
    # This very call had this answer already.
    REPEAT = 5


class Step(Struct, array_like=True):
    index: int
    tool: str
    tier: Tier
    call: int
    sketch: bytes
    target: int
    gist: int
    echo: int
    failed: bool
    pending: bool
    waits: bool
    started_at: float
    ended_at: float
    # When this answer was first had, for a poll's time budget.
    since: float
    news: News = News.NEW
    # When a resend was invited for, and how many such resends led up to this one.
    retry_at: float | None = None
    retries: int = 0
    message: bool = False
    overdue: bool = False
    warned: bool = False

    @property
    def progress(self) -> bool:
        return self.news <= News.NEW

    def resembles(self, action: Action, least: float = SIMILAR) -> bool:
        return self.tool == action.tool and overlap(self.sketch, action.sketch) >= least


class Setting(Struct, frozen=True):
    """The circumstances of one call."""

    rules: LoopRules
    now: float
    implicit: bool
    polling: bool
    # The agents of a run that has several.
    members: tuple[str, ...] = ()


class History(Struct, array_like=True):
    steps: list[Step] = []
    # Calls and answers from further back than `steps`, oldest first.
    seen: bytes = b""
    # A stretch of `seen` from when the count was last a power of two. A cycle of any length
    # comes back to it in the end, as in Brent's algorithm.
    landmark: bytes = b""
    count: int = 0
    # Words that results supplied, and no call has used yet.
    supplied: bytes = b""
    progress_at: float = 0
    # Since the last progress.
    cost_usd: Decimal = Decimal(0)
    refusals: int = 0
    # One call not tried before may run, to give a refused agent a way out.
    grace: bool = False
    refused_call: int | None = None

    def latest(self, call: int) -> Step | None:
        return next((step for step in reversed(self.steps) if step.call == call), None)

    def times_tried(self, action: Action) -> int:
        call = action.call.to_bytes(4, "little")
        return self.seen.count(call) or 2 * (call in self.landmark)

    def forget(self) -> None:
        self.steps, self.seen, self.landmark = [], b"", b""

    def note_progress(self, now: float) -> None:
        self.progress_at, self.cost_usd, self.refusals, self.grace = now, Decimal(0), 0, False

    def look_back(self, setting: Setting) -> None:
        if not setting.implicit:
            return
        horizon = setting.now - IMPLICIT_LOOKBACK
        while self.steps and self.steps[0].ended_at < horizon:
            del self.steps[0]
        while self.seen and _SEEN.unpack_from(self.seen)[2] < horizon:
            self.seen = self.seen[_SEEN.size :]
        if not self.steps:
            self.note_progress(setting.now)

    def record(self, index: int, seen: Observation, started_at: float, setting: Setting) -> Step:
        action = seen.action
        step = Step(
            *(index, action.tool, action.tier, action.call, action.sketch, action.target),
            *(seen.gist, seen.echo, seen.failed, seen.pending, action.waits),
            *(started_at, setting.now, setting.now),
        )
        step.message = is_message(action, setting)
        if seen.retry_after is not None:
            step.retry_at = setting.now + seen.retry_after
        self.progress_at = self.progress_at or started_at
        self._judge(step, seen, setting)
        if step.progress:
            if self.refusals:
                self.forget()
            self.note_progress(setting.now)
            self.supplied = (self.supplied + array("I", seen.supplies).tobytes())[-_MAX_SUPPLIED:]
        self._keep(step, setting)
        return step

    def _judge(self, step: Step, seen: Observation, setting: Setting) -> None:
        action = seen.action
        follows_lead = self._use_supplied(action)
        twin = self.latest(step.call)
        if step.failed and twin is not None and is_invited(twin, step.started_at, setting.rules):
            step.news, step.retries = News.WAIT, twin.retries + 1
            return
        pair = _SEEN.pack(step.call, step.echo, 0)[:8]
        if pair in self.seen or pair in self.landmark:
            step.news, elder = News.REPEAT, twin
            step.retries = twin.retries if twin else 0
        elif not follows_lead and (elder := self._same_answer(step, seen)):
            step.news = News.STALE
        else:
            step.news = _novelty(seen, asked_before=twin is not None, follows_lead=follows_lead)
            return
        if elder is not None:
            step.since = elder.since if elder.echo == step.echo or elder is not twin else step.since
            if (patience := self.poll_patience(elder, step.started_at, setting)) is not None:
                step.overdue = patience < 0
                step.news = step.news if step.overdue else News.WAIT

    def _same_answer(self, step: Step, seen: Observation) -> Step | None:
        """An earlier step that makes this different call no news."""
        action = seen.action
        peers = [s for s in reversed(self.steps) if (s.tool, s.failed) == (step.tool, step.failed)]
        # A tool that has said the same three times running says it whatever it is asked.
        monotone = not seen.silent and [old.gist for old in peers[:2]] == [step.gist] * 2
        for old in peers:
            if step.failed:
                same = old.echo == step.echo
            elif action.tier not in WRITES:
                same = old.gist == step.gist and (monotone or old.resembles(action))
            elif (
                old.target == step.target and old.echo == step.echo and _rewords(old, step, action)
            ):
                # Something learnt since is something new to say.
                same = not any(
                    s.progress and not s.message for s in self.steps if s.index > old.index
                )
            else:
                # Different writes may all say "ok". A longer reply that never changes is a no.
                same = old.gist == step.gist and not seen.brief
            if same:
                return old
        return None

    def poll_patience(self, elder: Step, at: float, setting: Setting) -> float | None:
        """Seconds left to ask again what `elder` asked, or None if doing so is not polling."""
        rules = setting.rules
        if elder.waits:
            return self.progress_at + rules.max_poll_seconds - at
        left = elder.since + rules.max_poll_seconds - at
        if setting.polling or (elder.pending and elder.tier not in WRITES):
            return left
        if elder.tier in WRITES and not (setting.implicit and elder.tier is Tier.MUTATION):
            return None
        if setting.implicit:
            # A person may be at work between these calls, where the gateway cannot see.
            return rules.max_poll_seconds if at - elder.ended_at >= rules.poll_gap_seconds else None
        for step in reversed(self.steps):
            if step.waits or at - step.ended_at >= rules.poll_gap_seconds:
                return left
            if step is elder:
                break
            at = step.started_at
        return None

    def _use_supplied(self, action: Action) -> bool:
        """Whether most of what is new in the call came from a result, and is used here first."""
        if not self.supplied or len(action.words) > _FEW_WORDS:
            return False
        last = next((step for step in reversed(self.steps) if step.tool == action.tool), None)
        fresh = absent_from(last.sketch, action.words) if last else action.words
        used = 0
        for word in fresh:
            if (packed := word.to_bytes(4, "little")) in self.supplied:
                self.supplied = self.supplied.replace(packed, b"")
                used += 1
        return 2 * used >= len(fresh) > 0

    def _keep(self, step: Step, setting: Setting) -> None:
        self.steps = [*self.steps[1 - WINDOW :], step]
        self.seen = (self.seen + _SEEN.pack(step.call, step.echo, int(setting.now) % 2**32))[
            -_MAX_SEEN:
        ]
        self.count += 1
        if len(self.seen) == _MAX_SEEN and self.count.bit_count() == 1 and not setting.implicit:
            self.landmark = self.seen[-WINDOW * _SEEN.size :]


def _novelty(seen: Observation, *, asked_before: bool, follows_lead: bool) -> News:
    if not seen.failed:
        return News.CHANGE if seen.silent or seen.action.tier in WRITES else News.NEW
    if asked_before:
        # The same test fails in another way, so something has moved.
        return News.NEW
    return News.WAIT if follows_lead else News.SETBACK


def is_message(action: Action, setting: Setting) -> bool:
    """Something said to someone, which includes handing the task to another agent."""
    return action.tier is Tier.COMMUNICATION or any(n in setting.members for n in action.names)


def is_invited(failure: Step, at: float, rules: LoopRules) -> bool:
    waited = failure.retry_at is not None and at >= failure.retry_at
    return waited and failure.retries < rules.max_invited_retries


def _rewords(old: Step, step: Step, action: Action) -> bool:
    # Edits to one file differ by a few words too, so there only a short reshuffle counts.
    reshuffled = old.sketch == step.sketch and len(action.words) <= _FEW_WORDS
    return step.message or step.tier is Tier.FINANCIAL or reshuffled
