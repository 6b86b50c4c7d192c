"""Connecting to whichever host of a URL takes writes, for asyncpg, SQLModel and Alembic."""

import asyncio
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import asyncpg
import sqlalchemy.exc
from asyncpg import Connection
from sqlalchemy import event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlalchemy.util import await_only

from gateway.database.urls import EXPECTED, Target, read_url
from policies.values.errors import Invalid

DATABASE_ERRORS: tuple[type[Exception], ...] = (
    OSError,  # Includes TimeoutError.
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,  # Shutting down, or still starting.
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.ReadOnlySQLTransactionError,  # A former primary, after a failover.
    # A pooler that is full, or that has lost or mixed up prepared statements.
    asyncpg.InternalServerError,
    asyncpg.InvalidSQLStatementNameError,
    asyncpg.DuplicatePreparedStatementError,
    sqlalchemy.exc.InterfaceError,
    sqlalchemy.exc.DisconnectionError,
    sqlalchemy.exc.OperationalError,
    sqlalchemy.exc.TimeoutError,
)
"""The database cannot serve now. A wrong statement or a broken constraint is none of these."""

# How long a host has to itself, before the next one is tried as well.
_HEAD_START_SECONDS = 0.5
_PING_SECONDS = 2
# These go unprepared, as a pooler needs. Then asyncpg gives only the count of rows.
_ONE_ROW = "SELECT 1"
_IF_WRITABLE = "SELECT WHERE current_setting('transaction_read_only') = 'off'"


@dataclass
class _Learnt:
    """What connecting to a URL has shown."""

    good_host: int = 0
    is_pooled: bool = False


@cache
def _learnt(_url: str) -> _Learnt:
    return _Learnt()


async def connect(url: str, **options: Any) -> "Connection[asyncpg.Record]":
    """Raises `Invalid` if the URL cannot be read. `options` go to `asyncpg.connect`."""
    target, learnt = read_url(url), _learnt(url)
    if target.is_pooled is not None:
        learnt.is_pooled = target.is_pooled
    if len(target.hosts) == 1:
        return await _open(target, 0, learnt, options)
    waiting = sorted(range(len(target.hosts)), key=lambda host: host != learnt.good_host)
    trying: dict[asyncio.Task[Any], int] = {}
    failures = []
    try:
        while waiting or trying:
            if waiting:
                host = waiting.pop(0)
                trying[asyncio.create_task(_open(target, host, learnt, options))] = host
            patience = _HEAD_START_SECONDS if waiting else None
            done, _ = await asyncio.wait(trying, timeout=patience, return_when="FIRST_COMPLETED")
            for task in done:
                host = trying.pop(task)
                if not isinstance(error := task.exception(), DATABASE_ERRORS):
                    learnt.good_host = host
                    return cast("Connection[asyncpg.Record]", task.result())
                failures.append(f"host {host + 1}: {cause_of(error)}")
    finally:
        for task in trying:
            if not task.cancel() and not task.exception():
                task.result().terminate()
    raise ConnectionError("; ".join(sorted(failures)))


def cause_of(error: BaseException) -> str:
    return str(error).partition("\n")[0] or "it did not answer in time"


async def _open(
    target: Target, host: int, learnt: _Learnt, options: dict[str, Any]
) -> "Connection[asyncpg.Record]":
    is_pooled, connection = learnt.is_pooled, None
    own: dict[str, Any] = (
        target.hosts[host] | options | ({"statement_cache_size": 0} if is_pooled else {})
    )
    try:
        async with asyncio.timeout(target.seconds):
            connection = await asyncpg.connect(target.dsn, timeout=target.seconds, **own)
            await _require_writable(connection)
            if target.is_pooled is not None or is_pooled or await is_direct(connection):
                await _enter_schema(connection, target.schema, is_pooled=is_pooled)
                return cast("Connection[asyncpg.Record]", connection)
    except BaseException as error:
        if connection is not None:
            connection.terminate()
        if isinstance(error, ValueError | OverflowError) and not isinstance(error, DATABASE_ERRORS):
            raise Invalid(EXPECTED) from None
        raise
    connection.terminate()
    learnt.is_pooled = True
    return await _open(target, host, learnt, options)


async def is_direct(connection: "Connection[Any]") -> bool:
    """A pooler gives its client a process id of its own invention."""
    same_process = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid()}"
    return await connection.execute(same_process) == _ONE_ROW


async def _require_writable(connection: "Connection[Any]") -> None:
    if await connection.execute(_IF_WRITABLE) != _ONE_ROW:
        raise asyncpg.ReadOnlySQLTransactionError("the server is read-only, or a standby")


async def _enter_schema(
    connection: "Connection[Any]", schema: str | None, *, is_pooled: bool
) -> None:
    if schema is None:
        return
    name = quoted_name(schema)
    if not is_pooled:
        await connection.execute(f"SET search_path = {name}")
        return
    # A session's setting would stay with the pooler's connection, for whoever gets that next.
    first = "SELECT trim(split_part(current_setting('search_path'), ',', 1)), current_user"
    in_force, role = cast(Any, await connection.fetchrow(first))
    if in_force not in (schema, name) and (in_force, schema) != ('"$user"', "public"):
        raise Invalid(
            "TIERGATE_DATABASE_URL: behind a pooler, `schema` must also be the role's own. Run "
            f"`ALTER ROLE {quoted_name(role)} SET search_path = {name}`, and restart the pooler."
        )


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


async def create_pool(url: str, *, size: int) -> "asyncpg.Pool[asyncpg.Record]":
    """Connects on demand. Release sends no reset, so keep to `SET LOCAL` and transaction locks."""
    return await asyncpg.create_pool(
        url, connect=cast(Any, connect), min_size=0, max_size=size, reset=_keep_as_it_is
    )


def create_engine(url: str, **options: Any) -> AsyncEngine:
    unnamed = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": str}

    def adapted_connection() -> Any:
        driver: Any = engine.dialect.dbapi
        # First, since connecting is what shows a pooler.
        made = await_only(connect(url, **options))
        return driver.connect(
            async_creator_fn=lambda: asyncio.sleep(0, made),
            **(unnamed if _learnt(url).is_pooled else {}),
        )

    engine = create_async_engine(
        "postgresql+asyncpg://",
        creator=adapted_connection,
        # A read after a lock must see what was committed during the wait.
        isolation_level="READ COMMITTED",
        pool_size=3,
        max_overflow=2,
        pool_timeout=10,
        hide_parameters=True,
    )
    event.listen(engine.sync_engine, "handle_error", _unwrap_outage)
    event.listen(engine.sync_engine, "checkout", _ping)
    return engine


async def _keep_as_it_is(_connection: object) -> None:
    """asyncpg still rolls back a transaction that was left open."""


def _ping(adapted: Any, record: Any, *_: object) -> None:
    """SQLAlchemy's own would wait for ever on a silent host, and pass a former primary."""
    # A new one has just been checked, and SQLAlchemy takes two failures in a row for a bug.
    if "is_used" not in record.info:
        record.info["is_used"] = True
        return
    connection = adapted.driver_connection
    try:
        await_only(asyncio.wait_for(_require_writable(connection), _PING_SECONDS))
    except DATABASE_ERRORS as error:
        connection.terminate()
        raise sqlalchemy.exc.InvalidatePoolError from error


def _unwrap_outage(context: ExceptionContext) -> BaseException | None:
    # SQLAlchemy gives some outages, such as a shutdown, the same class as a wrong statement.
    cause = context.original_exception.__cause__
    return cause if isinstance(cause, DATABASE_ERRORS) else None
