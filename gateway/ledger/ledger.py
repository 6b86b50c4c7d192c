"""Group commit: steps that are waiting share one transaction, and none waits for company.

All steps start in one lane. When a batch fails, perhaps on one bad step or on one row that a
frozen replica has locked, each agent's steps move to a lane of their own until it runs dry.
There a step that fails by itself fails alone.
"""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any, TypeVar

import asyncpg
import structlog
from msgspec import Struct

from gateway.database.connection import DATABASE_ERRORS, cause_of
from gateway.ledger.commit.batch import Batch
from gateway.ledger.connections import PATIENCE_SECONDS, Connections
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.keys import SEALED, LedgerKey
from gateway.ledger.queries import SQL
from gateway.telemetry import metrics
from policies.state.books import Step
from policies.state.meanings import Context
from policies.values.json_values import decode_stored

T = TypeVar("T")
LaneName = tuple[str, str] | None

LARGE_BYTES = 256 * 2**10
_FULL_SECONDS = 30
_MAX_BATCH = 128
_MAX_BATCH_SIZE = 4 * 2**20
_CONTENTION = (asyncpg.LockNotAvailableError, asyncpg.TransactionRollbackError)
log = structlog.get_logger()


class _Waiting(Struct):
    step: Step[Any]
    future: asyncio.Future[Any]
    deadline: float
    alone: bool = False
    in_doubt: bool = False


class Ledger:
    def __init__(self, connections: Connections, key: LedgerKey) -> None:
        self._connections, self.key = connections, key
        self._lanes: dict[LaneName, deque[_Waiting]] = {}
        self._unanswered: dict[LaneName, int] = {}
        self._workers: set[asyncio.Task[None]] = set()
        # Lanes that wait for locks must leave connections for everyone else.
        self._side_lanes = asyncio.Semaphore(max(1, connections.size // 2))
        self._outage: str | None = None
        self._full_until = 0.0

    async def submit(self, step: Step[T]) -> T:
        """The step's result, once it is committed."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        own_lane = (step.project, step.agent)
        waiting = _Waiting(step, future, loop.time() + PATIENCE_SECONDS)
        # A large step, or an agent with a whole batch waiting, would make everyone queue behind it.
        unanswered = self._unanswered.get(own_lane, 0)
        heavy = step.size > LARGE_BYTES or unanswered >= _MAX_BATCH
        apart = heavy or own_lane in self._lanes
        self._lane(own_lane if apart else None).append(waiting)
        self._unanswered[own_lane] = unanswered + 1
        try:
            return await future
        finally:
            if left := self._unanswered.pop(own_lane) - 1:
                self._unanswered[own_lane] = left

    async def fetch(self, query: str, *arguments: Any) -> list[Any]:
        """Run a named statement by itself."""
        try:
            async with self._connections.take() as connection:
                return await connection.fetch(SQL[query], *arguments)
        except DATABASE_ERRORS as error:
            await self._note_outage(error)
            raise LedgerUnavailable from error
        except asyncpg.PostgresError as error:
            raise _rejected(error) from None

    async def require_ready(self) -> None:
        """That it takes writes. Nothing but a write that fails shows a full disk."""
        await self.fetch("write_nothing")
        if time.monotonic() < self._full_until:
            raise LedgerUnavailable
        self._outage = None

    async def arguments_of(self, call_id: str) -> tuple[dict[str, Any], Context] | None:
        """None if they were sealed with a key that is lost."""
        ((arguments, context),) = await self.fetch("call_arguments", call_id)
        if (arguments := self.key.open(arguments)).startswith(SEALED):
            return None
        return decode_stored(arguments), Context.of(self.key.open(context))

    async def _note_outage(self, error: Exception) -> None:
        if isinstance(error, asyncpg.DiskFullError):
            self._full_until = time.monotonic() + _FULL_SECONDS
        if isinstance(error, TimeoutError | asyncpg.ReadOnlySQLTransactionError):
            # The others lead to the same host, and each would cost a call its patience.
            await self._connections.expire()
        if (cause := cause_of(error)) != self._outage:
            self._outage = cause
            log.error("database unusable", cause=cause)

    def _lane(self, name: LaneName) -> deque[_Waiting]:
        if name not in self._lanes:
            self._lanes[name] = deque()
            worker = asyncio.create_task(self._drain(name))
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        return self._lanes[name]

    async def _drain(self, name: LaneName) -> None:
        lane = self._lanes[name]
        turn: AbstractAsyncContextManager[Any] = self._side_lanes if name else nullcontext()
        try:
            while lane:
                async with turn:
                    pause = await self._commit(name)
                if pause:
                    await asyncio.sleep(pause * (1 + random.random()))
        finally:
            del self._lanes[name]

    async def _commit(self, name: LaneName) -> float:
        """Returns how long the lane should rest."""
        batch: list[_Waiting] = []
        take = partial(_take, self._lanes[name], batch)
        if not (steps := take(lambda _: True)):
            return 0
        connections, is_main, began = self._connections, name is None, time.monotonic()
        work = None
        try:
            work = Batch(steps, take, self.key, connections.remembered)
            async with connections.take(main=is_main) as connection:
                results = await work.commit(
                    connection, has_settings=is_main and connections.main_has_settings
                )
        except Exception as error:
            for waiting in batch:
                waiting.in_doubt |= work is not None and work.in_doubt
            outage = isinstance(error, DATABASE_ERRORS)
            cause = "contention" if isinstance(error, _CONTENTION) else "error"
            metrics.LEDGER_FAILURES["outage" if outage else cause,].inc()
            # A pooler's internal error passes, but Postgres's own may come from one bad step.
            if not outage or (name is None and isinstance(error, asyncpg.InternalServerError)):
                return self._isolate(name, batch, error)
            self._lanes[name].extendleft(reversed(batch))
            await self._note_outage(error)
            return 0.1
        self._outage, self._full_until = None, 0
        metrics.COMMIT_SECONDS.observe(time.monotonic() - began)
        metrics.BATCH_SIZE.observe(len(batch))
        for waiting, result in zip(batch, results, strict=True):
            _deliver(waiting.future, result)
        return 0

    def _isolate(self, name: LaneName, batch: list[_Waiting], error: Exception) -> float:
        if name is None:
            for waiting in batch:
                self._lane((waiting.step.project, waiting.step.agent)).append(waiting)
        elif isinstance(error, _CONTENTION):
            self._lanes[name].extendleft(reversed(batch))
            return 0.005
        elif len(batch) == 1:
            if isinstance(error, asyncpg.PostgresError):
                error = _rejected(error, in_doubt=batch[0].in_doubt)
            _deliver(batch[0].future, error)
        else:
            for waiting in reversed(batch):
                waiting.alone = True
                self._lanes[name].appendleft(waiting)
        return 0


def _rejected(error: asyncpg.PostgresError, *, in_doubt: bool = False) -> LedgerUnavailable:
    # Not its detail, which can quote a whole row.
    log.error("statement rejected", sqlstate=error.sqlstate, cause=error.args[0])
    return LedgerUnavailable(in_doubt=in_doubt)


def _take(
    lane: deque[_Waiting], batch: list[_Waiting], fits: Callable[[Step[Any]], bool]
) -> list[Step[Any]]:
    """Move steps from the front of the lane to the batch, and give all that it then has."""
    now = asyncio.get_running_loop().time()
    size = sum(waiting.step.size for waiting in batch)
    while lane and len(batch) < _MAX_BATCH and size < _MAX_BATCH_SIZE and fits(lane[0].step):
        if batch and (batch[0].alone or lane[0].alone):
            break
        waiting = lane.popleft()
        if waiting.deadline < now:
            _deliver(waiting.future, LedgerUnavailable(in_doubt=waiting.in_doubt))
        elif not waiting.future.done():
            batch.append(waiting)
            size += waiting.step.size
    return [waiting.step for waiting in batch]


def _deliver(future: asyncio.Future[Any], result: Any) -> None:
    if future.done():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
    else:
        future.set_result(result)
