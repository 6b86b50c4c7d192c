"""One erasure under way, on a connection of its own."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import asyncpg

from gateway.ledger.keys import LedgerKey
from gateway.ledger.queries import SQL
from policies.lifecycle.erasing import Eraser


@dataclass
class Work:
    id: str
    project: str
    connection: "asyncpg.Connection[Any]"
    key: LedgerKey
    eraser: Eraser
    tags: list[str]
    unsettled: set[str] = field(default_factory=set)
    _rested_at: float = field(default_factory=time.monotonic)

    async def run(self, query: str, *arguments: Any) -> list[Any]:
        return await self.connection.fetch(SQL[query], *arguments)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """One that a frozen replica cannot keep open."""
        async with self.connection.transaction(isolation="read_committed"):
            await self.connection.execute("SET LOCAL idle_in_transaction_session_timeout = '3s'")
            yield

    async def rest(self) -> None:
        """As long as it has just worked, which leaves half of the time to live calls."""
        await asyncio.sleep(min(time.monotonic() - self._rested_at, 1))
        self._rested_at = time.monotonic()
