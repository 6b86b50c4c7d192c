"""Passing an upstream's progress on, without ever making the call wait for its client."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

Hear = Callable[[float, float | None, str | None], None]
_BACKLOG = 256


@asynccontextmanager
async def relaying(
    tell: Callable[[float, float | None, str | None], Awaitable[None]],
) -> AsyncIterator[Hear]:
    """On leaving, all that was heard has been told, so the result comes last."""
    reports: asyncio.Queue[tuple[float, float | None, str | None] | None] = asyncio.Queue()
    highest = -math.inf

    def hear(progress: float, total: float | None, message: str | None) -> None:
        nonlocal highest
        # MCP has progress only rise, and a retry starts over.
        if progress > highest and reports.qsize() < _BACKLOG:
            highest = progress
            reports.put_nowait((progress, total, message))

    async def relay() -> None:
        while report := await reports.get():
            await tell(*report)

    relay_task = asyncio.create_task(relay())
    try:
        yield hear
        reports.put_nowait(None)
        await relay_task
    finally:
        relay_task.cancel()
