"""A transaction that a frozen replica cannot keep open."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlmodel.ext.asyncio.session import AsyncSession

_TIMEOUTS = text(
    "SELECT set_config('lock_timeout', '20s', true), "
    "set_config('idle_in_transaction_session_timeout', '10s', true)"
)


@asynccontextmanager
async def transaction(engine: AsyncEngine, *, keep: bool = True) -> AsyncIterator[AsyncSession]:
    async with AsyncSession(engine, expire_on_commit=False) as session:
        await (await session.connection()).execute(_TIMEOUTS)
        yield session
        await (session.commit() if keep else session.rollback())
