"""Bringing a database to this release's schema."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from gateway.database.connection import create_engine

# Not Alembic's default, or another program's revision in this database would pass for ours.
VERSION_TABLE = "tiergate_version"

_LOCK = int.from_bytes(b"tiergate")
_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, beside it in a checkout.
_SCRIPTS = (_PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent) / "migrations"

Result = TypeVar("Result")


async def migrate(url: str) -> None:
    """All or nothing, and safe to run from many replicas at once."""
    await _in_transaction(url, _upgrade)


async def is_migrated(url: str) -> bool:
    """A revision that we do not know is a newer release's, as during a rollout, and counts."""
    return await _in_transaction(url, _is_current)


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    return config


def _upgrade(connection: Connection) -> None:
    # Held by the transaction, not the session, which PgBouncer would hand to someone else.
    connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    if not _is_current(connection):
        command.upgrade(alembic_config(connection), "head")


def _is_current(connection: Connection) -> bool:
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    revision = context.get_current_revision()
    scripts = ScriptDirectory(_SCRIPTS).walk_revisions()
    return revision is not None and revision not in {s.revision for s in scripts if not s.is_head}


async def _in_transaction(url: str, work: Callable[[Connection], Result]) -> Result:
    engine = create_engine(url)
    try:
        async with engine.begin() as connection:
            return await connection.run_sync(work)
    finally:
        await engine.dispose()
