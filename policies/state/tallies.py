"""What is counted day by day, so that an overview need not read the calls themselves."""

from decimal import Decimal
from enum import StrEnum

from msgspec import Struct


class TallyKind(StrEnum):
    RUN_OPENED = "run_opened"
    # Once for a run, however many limits it meets.
    RUN_AT_LIMIT = "run_at_limit"
    RUN_KILLED = "run_killed"
    # It ran, so its cost is what looping cost. The cost of the others is what was saved.
    LOOP_WARNED = "loop_warned"
    LOOP_REFUSED = "loop_refused"
    LOOP_HELD = "loop_held"
    DUPLICATE = "duplicate"
    LIMIT_REFUSED = "limit_refused"
    DENIED = "denied"
    SHADOW_STOP = "shadow_stop"


# Before a `StopKind`: the runs that have met a stop of that kind.
RUN_STOPPED = "run_stopped:"


class Tally(Struct):
    count: int = 0
    cost_usd: Decimal = Decimal(0)
    # In whole units.
    amount: Decimal = Decimal(0)
