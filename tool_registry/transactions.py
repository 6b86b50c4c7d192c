"""A transaction that a frozen replica cannot keep open, and a crash cannot take back."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlmodel.ext.asyncio.session import AsyncSession

# A commit that a crash can take back guards nothing. Every value but `off` waits for the disk.
DURABLY = (
    "set_config('synchronous_commit', "
    "replace(current_setting('synchronous_commit'), 'off', 'on'), true)"
)
_SETTINGS = text(
    "SELECT set_config('lock_timeout', '20s', true), "
    "set_config('idle_in_transaction_session_timeout', '10s', true), " + DURABLY
)


@asynccontextmanager
async def transaction(engine: AsyncEngine, *, keep: bool = True) -> AsyncIterator[AsyncSession]:
    async with AsyncSession(engine, expire_on_commit=False) as session:
        await (await session.connection()).execute(_SETTINGS)
        yield session
        await (session.commit() if keep else session.rollback())
