"""What has stopped a run: written where it is decided, and only read everywhere else."""

from enum import StrEnum

from msgspec import Struct

from policies.values.findings import Loop

MAX_STOPS = 8
MAX_REASON = 500


class StopKind(StrEnum):
    LOOP = "loop"
    BUDGET = "budget"
    HEARTBEAT = "heartbeat"
    # A tier's or a tool's limits, by their names in policy.
    RUN_CALLS = "max_calls_per_run"
    RUN_SECONDS = "max_seconds_per_run"
    DAY_CALLS = "max_calls_per_day"
    MINUTE_CALLS = "max_calls_per_minute"
    SPEND_CAP = "spend_cap"
    LABEL_LIMIT = "label_limit"
    PROJECT_CAP = "project_cap"
    RULE = "rule"
    SWITCH = "switch"


# A run that meets one of these has "hit a limit". A full minute only makes it wait.
LIMITS = frozenset(
    {
        *(StopKind.BUDGET, StopKind.RUN_CALLS, StopKind.RUN_SECONDS, StopKind.DAY_CALLS),
        *(StopKind.SPEND_CAP, StopKind.LABEL_LIMIT, StopKind.PROJECT_CAP),
    }
)


class StopState(StrEnum):
    STANDS = "stands"
    # A later call got through, though nobody took the cause away.
    PASSED = "passed"
    LIFTED = "lifted"
    # It stopped nothing, and would have outside shadow mode.
    SHADOW = "shadow"


class RunStop(Struct, kw_only=True, omit_defaults=True):
    # A `StopKind`, as text, so that a later release can add one.
    kind: str
    # Which of its kind: a tier, `tool:` and a name, or a rule's name.
    scope: str = ""
    state: StopState = StopState.STANDS
    # None where an earlier release kept no record.
    at: float | None = None
    # The only free text. It outlives its call, and the run's other agents read it, so it quotes
    # nothing from that call's arguments or lookups.
    reason: str
    # The call that met it, if one did. It has an id and an index only if it was stored.
    call_id: str | None = None
    index: int | None = None
    agent: str | None = None
    tool: str | None = None
    # That call was held for a person, not refused.
    held: bool = False
    loop: Loop | None = None

    @property
    def key(self) -> tuple[str, str, bool]:
        """A run keeps the latest stop for each of these."""
        return self.kind, self.scope, self.state is StopState.SHADOW


def with_stop(stops: list[RunStop], stop: RunStop) -> list[RunStop]:
    """Oldest first. To make room, what explains least goes."""
    kept = [other for other in stops if other.key != stop.key]
    if len(kept) >= MAX_STOPS:
        kept.remove(min(kept, key=_weight))
    return [*kept, stop]


def _weight(stop: RunStop) -> tuple[bool, bool, bool]:
    counts = stop.state in (StopState.STANDS, StopState.PASSED)
    of_the_whole_run = stop.kind in (StopKind.LOOP, StopKind.BUDGET, StopKind.HEARTBEAT)
    return counts, of_the_whole_run, stop.state is StopState.STANDS
