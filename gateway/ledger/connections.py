"""The ledger's connections: a pool, and one apart for the lane that most steps take."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeAlias, cast

import asyncpg
from asyncpg.pool import PoolConnectionProxy

from gateway.database.connection import DATABASE_ERRORS, connect, create_pool, is_direct
from gateway.database.urls import read_url
from gateway.ledger.commit.remembered import Remembered
from gateway.ledger.queries import SQL

Connection: TypeAlias = "asyncpg.Connection[Any] | PoolConnectionProxy[Any]"
PATIENCE_SECONDS = 5.0


class Connections:
    def __init__(self, url: str, size: int) -> None:
        self._url, self.size = url, max(size - 1, 1)
        self.remembered = Remembered()
        # Only its lane uses it, so it needs no pool, whose turns of the event loop cost time.
        self._main: asyncpg.Connection[Any] | None = None
        # Whether its session keeps `settings`, which a pooler's cannot.
        self.main_has_settings = self._main_is_expired = False
        self._batches = 0

    async def __aenter__(self) -> "Connections":
        self._pool = await create_pool(self._url, size=self.size)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pool.terminate()
        if self._main is not None:
            self._main.terminate()

    async def expire(self) -> None:
        await self._pool.expire_connections()
        self._main_is_expired = True

    @asynccontextmanager
    async def take(self, *, main: bool = False) -> AsyncIterator[Connection]:
        async with asyncio.timeout(PATIENCE_SECONDS):
            connection = await (self._main_connection() if main else self._pool.acquire())
            try:
                yield connection
            except BaseException as error:
                # It may be hung, and a polite goodbye would hang with it. Or it may lead to a
                # former primary, and a new one may lead elsewhere.
                if isinstance(error, DATABASE_ERRORS) or not isinstance(
                    error, asyncpg.PostgresError
                ):
                    connection.terminate()
                elif connection.is_in_transaction():
                    await _roll_back(connection)
                raise
            finally:
                if not main:
                    await self._pool.release(cast(Any, connection), timeout=1)

    async def _main_connection(self) -> Connection:
        if self._main is None or self._main_is_expired or self._main.is_closed():
            if self._main is not None:
                self._main.terminate()
            self.remembered.forget()
            # Expired until it is set up, in case that is cut short.
            self._main, self._main_is_expired = await connect(self._url), True
            self.main_has_settings = not read_url(self._url).is_pooled and await is_direct(
                self._main
            )
            if self.main_has_settings:
                isolation = "SET default_transaction_isolation = 'read committed';"
                await self._main.execute(isolation + SQL["settings"])
            self._main_is_expired = False
        self._batches += 1
        # A plan that was made for a few rows may scan them all, so plans go as the rows double.
        if self.main_has_settings and self._batches >= 32 and self._batches.bit_count() == 1:
            await self._main.execute("DISCARD PLANS")
        return self._main


async def _roll_back(connection: Connection) -> None:
    try:
        await connection.execute("ROLLBACK")
    except BaseException:
        connection.terminate()
        raise
