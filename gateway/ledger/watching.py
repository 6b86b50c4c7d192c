"""Waiting for calls to get an outcome. One query serves every waiter in the process."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from gateway.ledger.documents import NOT_STORED
from gateway.ledger.ledger import Ledger


class Watcher:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self.closed = ledger, False
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    async def wait(self, call_id: str, seconds: float) -> None:
        if self.closed:
            return
        answered = asyncio.Event()
        self._waiters[call_id].add(answered)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(answered.wait(), seconds)
        finally:
            self._waiters[call_id].remove(answered)
            if not self._waiters[call_id]:
                del self._waiters[call_id]

    async def poll(self) -> None:
        if self._waiters:
            for (call_id,) in await self._ledger.fetch(
                "answered_calls", list(self._waiters), NOT_STORED
            ):
                for answered in self._waiters.get(call_id, ()):
                    answered.set()

    def close(self) -> None:
        """Let everyone go with what is known so far, since a shutdown cannot wait for a person."""
        self.closed = True
        for waiters in self._waiters.values():
            for answered in waiters:
                answered.set()
