"""The rows that this process last committed, so that its next step on them can skip the read.

Nothing here is trusted. A row's version is the transaction that wrote it, which Postgres calls
`xmin`, and a write that was decided from memory takes effect only if every version still stands.
"""

import time
from math import inf
from typing import Generic, TypeVar

from msgspec import Struct

from gateway.ledger.commit.histories import StoredHistory
from policies.state.books import Name, Step
from policies.state.calls import CallRecord
from policies.state.runs import Run
from policies.state.usage import AgentUsage

Key = TypeVar("Key")
Row = TypeVar("Row")

_MOST_RUNS, _MOST_CALLS = 128, 1024
# After this a call's lease may have been renewed, which gives its row a new version.
_CALL_SECONDS = 4
_MOST_SKIPPED = 64


class RememberedAgent(Struct):
    version: int
    document: str
    usage: AgentUsage


class RememberedRun(Struct):
    version: int
    document: str
    run: Run | None
    history: StoredHistory


class RememberedCall(Struct):
    version: int
    record: CallRecord


class _Latest(dict[Key, Row], Generic[Key, Row]):
    def __init__(self, most: int) -> None:
        self._most = most

    def keep(self, key: Key, row: Row) -> None:
        self[key] = row
        if len(self) > self._most:
            del self[next(iter(self))]


class Remembered:
    """A batch takes its rows out, since it changes them. They come back once it is committed."""

    def __init__(self) -> None:
        self.agents: _Latest[Name, RememberedAgent] = _Latest(_MOST_RUNS)
        self.runs: _Latest[Name, RememberedRun] = _Latest(_MOST_RUNS)
        self.calls: _Latest[str, RememberedCall] = _Latest(_MOST_CALLS)
        self._clock_offset = -inf
        self._misses = self._batches_to_skip = 0

    def forget(self) -> None:
        """Versions mean nothing on another server, such as one restored from a backup."""
        for rows in (self.agents, self.runs, self.calls):
            rows.clear()

    def now(self) -> float:
        """By the database's clock, and never ahead of it."""
        return round(time.monotonic() + self._clock_offset, 6)

    def saw_time(self, now: float) -> None:
        # An answer takes a while to arrive, so the quickest one gives the best offset.
        self._clock_offset = max(now - time.monotonic(), self._clock_offset)

    def suffices_for(self, steps: list[Step[object]]) -> bool:
        if self._batches_to_skip:
            self._batches_to_skip -= 1
            return False
        since = self.now() - _CALL_SECONDS
        return self._clock_offset > -inf and all(self._suffices(step, since) for step in steps)

    def note(self, *, missed: bool) -> None:
        """While another replica works on the same rows, trying would only waste a round trip."""
        if missed:
            self._clock_offset = -inf  # The clocks may have drifted apart.
        self._batches_to_skip = min(2**self._misses - 1, _MOST_SKIPPED) if missed else 0
        self._misses = min(self._misses + 1, 8) if missed else self._misses // 2

    def _suffices(self, step: Step[object], since: float) -> bool:
        call, meaning = self.calls.get(step.call_id or ""), step.meaning
        return (
            (step.call_is_new or (call is not None and call.record.created_at > since))
            and all(map(self.agents.__contains__, step.counters))
            and (step.project, step.run_id) in self.runs
            and not (meaning and (meaning.counts or meaning.labels))
        )
