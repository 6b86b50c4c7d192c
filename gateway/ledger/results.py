"""Results, which can be megabytes, and so stay out of the transactions that hold locks.

A large one is stored just after its outcome. Until then the call has `NOT_STORED` in its place.
"""

import asyncio
from contextlib import suppress

import structlog
from msgspec import Raw

from gateway.ledger.documents import NOT_STORED
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.ledger import LARGE_BYTES, Ledger
from gateway.ledger.watching import Watcher
from policies.values.envelope import Envelope

_TRIES, _WAIT_SECONDS = 8, 10
log = structlog.get_logger()


def is_large(result: str | bytes | None) -> bool:
    return result is not None and len(result) > LARGE_BYTES


class Results:
    def __init__(self, ledger: Ledger, watcher: Watcher) -> None:
        self._ledger, self._watcher = ledger, watcher
        # One at a time, which leaves connections and the database's time for everyone else.
        self._turn = asyncio.Lock()

    async def store(self, call_id: str, result: str, *, sealed: bool) -> None:
        result = self._ledger.key.seal(result, when=sealed)
        for tries in range(_TRIES):
            with suppress(LedgerUnavailable):
                async with self._turn:
                    await self._ledger.fetch("store_result", call_id, NOT_STORED, result)
                return
            await asyncio.sleep(2**tries / 4)
        log.error("result never stored", call_id=call_id)

    async def fill(self, envelope: Envelope) -> Envelope:
        """Give a stored call's envelope its result. Better without one than as "not executed"."""
        holder = envelope.duplicate_of or envelope.call_id
        if holder is None or not envelope.shows_result:
            return envelope
        with suppress(LedgerUnavailable):
            if (result := await self._read(holder)) == NOT_STORED:
                await self._watcher.wait(holder, _WAIT_SECONDS)
                result = await self._read(holder)
            envelope.result = None if result is None else Raw(result)
        return envelope

    async def _read(self, call_id: str) -> str | None:
        rows = await self._ledger.fetch("call_result", call_id)
        return self._ledger.key.open(rows[0][0]) if rows else None
