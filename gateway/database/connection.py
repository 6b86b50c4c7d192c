"""The one place that reads a Postgres URL, for asyncpg, SQLModel and Alembic alike.

asyncpg reads most of a URL as libpq does. The rest is translated here:

- `channel_binding=require`, which asyncpg lacks, becomes `sslmode=verify-full`. Both keep out a
  man in the middle. The certificate is checked against `sslrootcert`, else the system's roots.
- `sslrootcert=system` means the system's roots, and `verify-full`.
- `pgbouncer=true` keeps no prepared statements, which PgBouncer before 1.21 cannot carry.
- `connect_timeout` replaces the default of five seconds.
"""

import os
import ssl
from functools import partial
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode

import asyncpg
import sqlalchemy.exc
from sqlalchemy import event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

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
    sqlalchemy.exc.OperationalError,
    sqlalchemy.exc.TimeoutError,
)
"""The database cannot serve now. A wrong statement or a broken constraint is none of these."""

_CONNECT_SECONDS = 5
# Hints to other clients, which asyncpg would send to the server as settings.
_IGNORED = ("keepalives", "pgbouncer", "supa")
_EXPECTED = (
    "TIERGATE_DATABASE_URL must look like postgres://user:password@host:5432/database, "
    "with any special character in the password percent-encoded."
)


async def connect(url: str, **options: Any) -> "asyncpg.Connection[asyncpg.Record]":
    """Raises `Invalid` if the URL cannot be read. `options` go to `asyncpg.connect`."""
    try:
        dsn, timeout = _translate(url)
        options |= {"statement_cache_size": 0} if _is_pooled(url) else {}
        return await asyncpg.connect(dsn, timeout=timeout, **options)  # type: ignore[no-any-return]
    except DATABASE_ERRORS:
        raise
    except (ValueError, IndexError, OverflowError):
        # The parser's own message may quote a piece of the password.
        raise Invalid(_EXPECTED) from None


async def create_pool(url: str, *, size: int) -> "asyncpg.Pool[asyncpg.Record]":
    """Connects on demand. Release sends no reset, so keep to `SET LOCAL` and transaction locks."""
    return await asyncpg.create_pool(
        url, connect=cast(Any, connect), min_size=0, max_size=size, reset=_keep_as_it_is
    )


def create_engine(url: str) -> AsyncEngine:
    unnamed = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": str}

    def adapted_connection() -> Any:
        driver: Any = engine.dialect.dbapi
        options = unnamed if _is_pooled(url) else {}
        return driver.connect(async_creator_fn=partial(connect, url), **options)

    engine = create_async_engine(
        "postgresql+asyncpg://",
        creator=adapted_connection,
        # A read after a lock must see what was committed during the wait.
        isolation_level="READ COMMITTED",
        pool_size=3,
        max_overflow=2,
        pool_timeout=10,
        pool_pre_ping=True,
        hide_parameters=True,
    )
    event.listen(engine.sync_engine, "handle_error", _unwrap_outage)
    return engine


async def _keep_as_it_is(_connection: object) -> None:
    """asyncpg still rolls back a transaction that was left open."""


def _unwrap_outage(context: ExceptionContext) -> BaseException | None:
    # SQLAlchemy gives some outages, such as a shutdown, the same class as a wrong statement.
    cause = context.original_exception.__cause__
    if isinstance(cause, asyncpg.ReadOnlySQLTransactionError):
        # A former primary passes the ping, and would stay in the pool.
        context.is_disconnect = True
    return cause if isinstance(cause, DATABASE_ERRORS) and not context.is_pre_ping else None


def _is_pooled(url: str) -> bool:
    return dict(parse_qsl(url.strip().partition("?")[2])).get("pgbouncer") in ("true", "1")


def _translate(url: str) -> tuple[str, float]:
    address, _, query = url.strip().partition("?")
    if not address.startswith(("postgres://", "postgresql://")):
        raise Invalid(_EXPECTED)
    options = {
        name: value
        for name, value in parse_qsl(query, strict_parsing=True)
        if not name.startswith(_IGNORED)
    }
    timeout = float(options.pop("connect_timeout", 0)) or _CONNECT_SECONDS
    channel_binding = options.pop("channel_binding", "prefer")
    if channel_binding not in ("disable", "prefer", "require"):
        raise Invalid("TIERGATE_DATABASE_URL: channel_binding must be disable, prefer or require.")
    if channel_binding == "require":
        options["sslmode"] = "verify-full"
        options.setdefault("sslrootcert", os.environ.get("PGSSLROOTCERT", "system"))
    if options.get("sslrootcert") == "system":
        options |= {"sslmode": "verify-full", "sslrootcert": _system_roots()}
    return f"{address}?{urlencode(options)}", timeout


def _system_roots() -> str:
    if roots := ssl.get_default_verify_paths().cafile:
        return roots
    raise Invalid("This system has no root certificates. Add sslrootcert=FILE to the database URL.")
