"""Work that goes on whether or not anyone is waiting for it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import structlog

from gateway.ledger.errors import OUTAGES

T = TypeVar("T")
log = structlog.get_logger()


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def finish(self, grace_seconds: float) -> None:
        """Let them end, and cancel those that do not in time."""
        deadline = asyncio.get_running_loop().time() + grace_seconds
        while self._running and (left := deadline - asyncio.get_running_loop().time()) > 0:
            await asyncio.wait(self._running, timeout=left)
        self.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()


async def attempt(chore: Callable[[], Awaitable[object]]) -> None:
    """Run a chore that will get another turn, so that no failure is worth more than a log line."""
    try:
        await chore()
    except OUTAGES:
        log.warning("database unreachable", chore=getattr(chore, "__name__", None))
    except Exception:
        log.exception("chore failed", chore=getattr(chore, "__name__", None))


async def repeat(chore: Callable[[], Awaitable[object]], every_seconds: float) -> None:
    while True:
        await attempt(chore)
        await asyncio.sleep(every_seconds)
