"""Figures for stacked bar charts, which the `chart` macro draws as SVG."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from gateway.console.parts.formats import utc
from policies.state.calls import CallRecord
from policies.values.envelope import Status

_MOST_BARS = 40
_UNREMARKABLE = (Status.OK, Status.PROCEED, Status.IN_PROGRESS)


@dataclass(frozen=True)
class Chart:
    # Up to three, from the harmless to the grave.
    series: tuple[str, ...]
    labels: list[str]
    bars: list[list[int]]
    # Drawn as a line, on a scale of its own.
    cost: list[Decimal] | None = None

    @property
    def top(self) -> int:
        return max(max(map(sum, self.bars)), 1)

    @property
    def totals(self) -> list[int]:
        return [sum(column) for column in zip(*self.bars, strict=True)]


def calls_and_cost(calls: list[CallRecord], cost_usd: Decimal) -> Chart:
    """`calls` are a run's latest, and `cost_usd` is all that it has cost."""
    start = min(call.created_at for call in calls)
    span = max(max(call.created_at for call in calls) - start, 1e-3)
    count = min(max(len(calls) // 2, 6), _MOST_BARS)
    bars, costs = [[0, 0, 0] for _ in range(count)], [Decimal(0)] * count
    for call in calls:
        place, answer = min(int((call.created_at - start) / span * count), count - 1), call.verdict
        if answer and answer.status not in _UNREMARKABLE:
            bars[place][2] += 1
        else:
            bars[place][0 if answer and answer.progress else 1] += 1
        costs[place] += sum(part.cost_usd for part in (call.reservation, call.reported) if part)
    # The rest was spent before these calls, or reported after the last one.
    costs[0 if calls[0].index else -1] += max(cost_usd - sum(costs), Decimal(0))
    pattern = "%b %d %H:%M" if span > 12 * 3600 else "%H:%M:%S"
    return Chart(
        ("brought something new", "nothing new", "failed, held or refused"),
        [utc(start + span * place / (count - 1), pattern) for place in range(count)],
        bars,
        list(accumulate(costs)) if cost_usd else None,
    )
