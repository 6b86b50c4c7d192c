"""A suggestion, and the figures behind it."""

from collections.abc import Sequence
from decimal import Decimal
from math import ceil
from typing import Literal

from msgspec import Struct

# With fewer runs or payments than this, nothing is tightened and no guard is loosened.
ENOUGH = 20
_BINS = 24
_ROUND = [Decimal(each) for each in ("1", "1.5", "2", "2.5", "3", "4", "5", "6", "8", "10")]


class Distribution(Struct, frozen=True, kw_only=True):
    count: int
    median: Decimal
    p90: Decimal
    p99: Decimal
    max: Decimal
    # Equal steps from 0 to `end`. The last also has all that lies beyond.
    bins: list[int]
    end: Decimal


class Impact(Struct, frozen=True):
    """What one value would have done to the same history."""

    # Runs that a limit would have stopped or held, or calls for a tool's other settings.
    stopped: int
    holds_per_day: float | None = None


class Suggestion(Struct, frozen=True, kw_only=True):
    kind: Literal["budget", "limit", "approve_above", "polling", "repeatable"]
    # The setting's place in this tool's definition, or else in policy.
    tool: str | None = None
    path: tuple[str, ...]
    currency: str | None = None
    current: Decimal | bool | None
    suggested: Decimal | bool
    with_current: Impact
    with_suggested: Impact
    distribution: Distribution
    # What the distribution is of, such as "calls in a run".
    measure: str
    # The impacts and any doubts, in sentences.
    why: str


def percentile(ordered: Sequence[Decimal], percent: int) -> Decimal:
    return ordered[ceil(len(ordered) * percent / 100) - 1]


def distribution(ordered: Sequence[Decimal], suggested: Decimal = Decimal(0)) -> Distribution:
    end = round_up(max(suggested, percentile(ordered, 99)) * Decimal("1.1")) or Decimal(1)
    bins = [0] * _BINS
    for value in ordered:
        bins[min(int(value / end * _BINS), _BINS - 1)] += 1
    return Distribution(
        count=len(ordered),
        median=percentile(ordered, 50),
        p90=percentile(ordered, 90),
        p99=percentile(ordered, 99),
        max=ordered[-1],
        bins=bins,
        end=end,
    )


def round_up(value: Decimal) -> Decimal:
    """To a figure that a person would choose, such as 150 or 4000."""
    figures = (step.scaleb(value.adjusted()) for step in _ROUND)
    return Decimal(f"{next(f for f in figures if f >= value).normalize():f}") if value else value


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
