"""Deleting what has outlived its time, a page at a time, with rests in between."""

import asyncio
import time
from typing import Any

from gateway.ledger.ledger import Ledger
from gateway.telemetry import metrics

_PAGE = 500
# Each table, its metric's label, and a key that sorts before all of its own.
# Runs go last, once they have no calls.
_TABLES = (
    ("idempotency_keys", "key", ("", "", "")),
    ("limit_totals", "limit", ("",)),
    ("calls", "call", ("",)),
    ("runs", "run", ("", "")),
)


async def retire_old_rows(ledger: Ledger, days: float) -> None:
    for table, kind, start in _TABLES:
        after: Any = start
        while after is not None:
            began = time.monotonic()
            age = (days * 86400,) if table in ("calls", "runs") else ()
            rows = await ledger.fetch(f"retire_{table}", _PAGE, *after, *age)
            deleted, *after = rows[0] if rows else (0,)
            after = after or None
            metrics.RETIRED[kind,].inc(deleted)
            # So that it never takes more than a fifth of one connection's time.
            await asyncio.sleep(4 * (time.monotonic() - began))
