"""A run's calls with their repeats folded. It only shortens a page: it judges no loop."""

from collections import Counter
from dataclasses import dataclass

from gateway.ledger.reads.browsing import CallPreview
from policies.state.runs import Progress, Run
from policies.values.envelope import Status

_LONGEST_ROUND = 8


@dataclass(frozen=True)
class Stretch:
    """`period` calls, sent `times` times over."""

    calls: list[CallPreview]
    period: int = 1

    @property
    def times(self) -> int:
        return len(self.calls) // self.period

    @property
    def steps(self) -> list[tuple[CallPreview, Counter[Status]]]:
        """Each call of a round, with every answer that it got, so that folding hides none."""
        return [
            (first, Counter(c.record.envelope().status for c in self.calls[place :: self.period]))
            for place, first in enumerate(self.calls[: self.period])
        ]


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
    prints = [call.record.fingerprint for call in calls]
    stretches, start = [], 0
    while start < len(calls):
        # The period that folds the most calls away, and of equals the shortest.
        spans = {period: _span(prints, start, period) for period in range(1, _LONGEST_ROUND + 1)}
        period = max(spans, key=lambda period: spans[period] - period)
        stretches.append(Stretch(calls[start : start + spans[period]], period))
        start += spans[period]
    return stretches


def _span(prints: list[str], start: int, period: int) -> int:
    """How many calls from `start` on are whole rounds of the first `period`."""
    end = start + period
    while end < len(prints) and prints[end] == prints[end - period]:
        end += 1
    return (end - start) // period * period
