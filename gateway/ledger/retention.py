"""Deleting what has outlived its time, a page at a time, with rests in between."""

import asyncio
import time
from datetime import date
from typing import Any

from gateway.ledger.ledger import Ledger
from gateway.telemetry import metrics

_PAGE = 500
# Each table, its metric's label, a key that sorts before all of its own, and the days that it is
# kept at least, or None where a row has its own end. Runs go once they have no calls.
_TABLES = (
    ("idempotency_keys", "key", ("", "", ""), None),
    ("limit_totals", "limit", ("",), None),
    ("calls", "call", ("",), 0),
    ("runs", "run", ("", ""), 0),
    ("grants", "grant", ("",), 0),
    ("agents", "agent", ("", ""), 0),
    # The console's overview goes back 30 days.
    ("tallies", "tally", ("", date.min), 31),
)


async def retire_old_rows(ledger: Ledger, days: float) -> None:
    for table, kind, start, least_days in _TABLES:
        after: Any = start
        while after is not None:
            began = time.monotonic()
            age = () if least_days is None else (max(days, least_days) * 86400,)
            rows = await ledger.fetch(f"retire_{table}", _PAGE, *after, *age)
            deleted, *after = rows[0] if rows else (0,)
            after = after or None
            metrics.RETIRED[kind,].inc(deleted)
            # So that it never takes more than a fifth of one connection's time.
            await asyncio.sleep(4 * (time.monotonic() - began))
    await ledger.fetch("retire_upstream_rows", days)
