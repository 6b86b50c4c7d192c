"""The thresholds, under `loops` in policy. A count of 0 turns its signal off."""

from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

# How many steps a run's history keeps in detail, and so the most that a count can be.
WINDOW = 16

Steps = Annotated[int, Meta(ge=0, le=WINDOW)]
Span = Annotated[float, Meta(gt=0, le=10**8)]


class LoopRules(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_repeats: Steps = 4
    max_spread_repeats: Steps = 5
    max_cycle_steps: Steps = 4
    max_drift_steps: Steps = 5
    max_errors: Steps = 4
    max_same_error: Steps = 5
    max_refused_calls: Steps = 10
    max_burst_calls: Steps = 7
    burst_seconds: Span = 10
    max_rewordings: Steps = 4
    max_stalled_steps: Steps = 10
    max_costly_steps: Steps = 3
    max_stalled_seconds: Span = 300
    critical_cost_usd: Decimal = Decimal(1)
    max_invited_retries: Steps = 5
    max_poll_seconds: Span = 600
    poll_gap_seconds: Span = 20

    def __post_init__(self) -> None:
        if not (self.critical_cost_usd.is_finite() and self.critical_cost_usd >= 0):
            raise ValueError("`critical_cost_usd` must be a number, zero or more")
