"""One call with its reply, and the circumstances that it is judged in."""

from enum import IntEnum

from msgspec import Struct

from policies.config.loop_rules import LoopRules
from policies.config.tiers import Tier
from policies.loops.actions import Action
from policies.loops.words import overlap

SIMILAR = 0.4


class News(IntEnum):
    """What a step brought."""

    # It changed something, so the same question may now get another answer.
    CHANGE = 0
    NEW = 1
    # A poll, an invited retry, or the like. It counts neither way.
    WAIT = 2
    # An error that the run has not met before.
    SETBACK = 3
    # A similar call had this answer already.
    STALE = 4
    # This very call had this answer already.
    REPEAT = 5


class Step(Struct, array_like=True, gc=False):
    index: int
    tool: str
    tier: Tier
    call: int
    sketch: bytes
    target: int
    gist: int
    echo: int
    failed: bool
    silent: bool
    pending: bool
    message: bool
    started_at: float
    ended_at: float
    # When a resend was invited for, and how many such resends led up to this one.
    retry_at: float | None
    retries: int = 0
    news: News = News.NEW
    # A poll that came after the time for polling was up.
    overdue: bool = False
    warned: bool = False
    # It showed a screen, and it let time pass.
    screen: bool = False
    slept: bool = False
    # It scrolled, and did not say what came into view.
    scrolled: bool = False

    @property
    def progress(self) -> bool:
        return self.news <= News.NEW

    def resembles(self, action: Action, least: float = SIMILAR) -> bool:
        return self.tool == action.tool and overlap(self.sketch, action.sketch) >= least


class Setting(Struct, frozen=True):
    rules: LoopRules
    now: float
    implicit: bool
    # The agents of a run that has several.
    members: tuple[str, ...] = ()

    def is_message(self, action: Action) -> bool:
        """Something said to someone, which includes handing the task to another agent."""
        if action.addressed or not self.members:
            return action.addressed
        return action.tier is not Tier.READ_ONLY and any(m in action.values for m in self.members)
