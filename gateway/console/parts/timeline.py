"""A run's calls with their repeats folded. It only shortens a page: it judges no loop."""

from collections import Counter
from dataclasses import dataclass

from gateway.ledger.reads.browsing import CallPreview
from policies.state.calls import CallRecord
from policies.state.runs import Progress, Run
from policies.values.envelope import Status

_LONGEST_ROUND = 8


@dataclass(frozen=True)
class Repeats:
    """One call of a round, each time that it was sent."""

    calls: list[CallPreview]

    @property
    def statuses(self) -> Counter[Status]:
        return Counter(call.record.envelope().status for call in self.calls)

    @property
    def answers(self) -> list[CallPreview]:
        """The latest call with each answer, in order. One that was never sent has none."""
        latest = {call.record.failure or call.result: call for call in self.calls}
        return sorted((c for answer, c in latest.items() if answer), key=lambda c: c.record.index)


@dataclass(frozen=True)
class Stretch:
    """`period` calls, sent `times` times over."""

    calls: list[CallPreview]
    period: int = 1

    @property
    def times(self) -> int:
        return len(self.calls) // self.period

    @property
    def steps(self) -> list[Repeats]:
        return [Repeats(self.calls[place :: self.period]) for place in range(self.period)]


def timeline(calls: list[CallPreview], run: Run) -> list[Stretch | Progress]:
    """No fold reaches across the last progress, which takes its own place among the calls."""
    if (progress := run.last_progress) is None or not calls:
        return [*_fold(calls)]
    if progress.index is None:
        cut = sum(call.record.created_at <= progress.at for call in calls)
        if cut == len(calls) and calls[-1].record.index < run.calls - 1:
            cut = 0  # It belongs among later calls than these.
    else:
        cut = progress.index + 1 - calls[0].record.index
    if not 0 < cut <= len(calls):
        return [*_fold(calls)]
    return [*_fold(calls[:cut]), progress, *_fold(calls[cut:])]


def _fold(calls: list[CallPreview]) -> list[Stretch]:
    stretches, start = [], 0
    while start < len(calls):
        # The period that folds the most calls away, and of equals the shortest.
        spans = {period: _span(calls, start, period) for period in range(1, _LONGEST_ROUND + 1)}
        period = max(spans, key=lambda period: spans[period] - period)
        stretches.append(Stretch(calls[start : start + spans[period]], period))
        start += spans[period]
    return stretches


def _span(calls: list[CallPreview], start: int, period: int) -> int:
    """How many calls from `start` on are whole rounds of the first `period`."""
    end = start + period
    while end < len(calls) and _only_repeats(calls[end].record, calls[end - period].record):
        end += 1
    return (end - start) // period * period


def _only_repeats(call: CallRecord, earlier: CallRecord) -> bool:
    """A poll that brought news has a line of its own."""
    return call.fingerprint == earlier.fingerprint and not (call.verdict and call.verdict.progress)
