"""Bringing a database to this release's schema."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import Connection, func, select, text
from sqlalchemy.exc import DBAPIError

from gateway.database.connection import create_engine, quoted_name
from gateway.database.urls import read_url
from policies.values.errors import Invalid

if TYPE_CHECKING:
    from alembic.config import Config

# Not Alembic's default, or another program's revision in this database would pass for ours.
VERSION_TABLE = "tiergate_version"

_LOCK = int.from_bytes(b"tiergate")
# A table or an index, a type, a function.
_NAME_IS_TAKEN = ("42P07", "42710", "42723")
_NEEDED = ("USAGE", "CREATE")
# `current_schema` passes over one that the role may not use.
_OWN_SCHEMA = """
SELECT coalesce(current_schema(), (SELECT nspname FROM pg_namespace WHERE nspname = :name)),
       current_user, has_database_privilege(current_database(), 'CREATE')
"""
_OWN_DATABASE = (
    "point TIERGATE_DATABASE_URL at a database of its own, made with "
    "`CREATE DATABASE tiergate TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'`"
)
_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, beside it in a checkout.
_SCRIPTS = (_PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent) / "migrations"

Result = TypeVar("Result")


async def migrate(url: str) -> None:
    """All or nothing, and safe to run from many replicas at once."""
    await _in_transaction(url, partial(_upgrade, read_url(url).schema))


async def is_migrated(url: str) -> bool:
    """A revision that we do not know is a newer release's, as during a rollout, and counts."""
    return await _in_transaction(url, _is_current)


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    return config


def _upgrade(schema: str | None, connection: Connection) -> None:
    # Held by the transaction, not the session, which PgBouncer would hand to someone else.
    connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    if _is_current(connection):
        return
    # Only now, since it is slow to load and most starts have nothing to migrate.
    from alembic import command

    _require_own_schema(connection, schema or "public")
    try:
        command.upgrade(alembic_config(connection), "head")
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) not in _NAME_IS_TAKEN:
            raise
        taken = error.orig.__cause__ if error.orig else error
        raise Invalid(
            f"The database has something of its own under one of Tiergate's names: {taken}. "
            "Nothing was changed. Add `schema=tiergate` to the URL's parameters, "
            f"or {_OWN_DATABASE}."
        ) from None


def _require_own_schema(connection: Connection, wanted: str) -> None:
    """One that the role can create tables in. It is made here if it is missing."""
    schema, role, may_add_one = connection.execute(text(_OWN_SCHEMA), {"name": wanted}).one()
    name, role = quoted_name(schema or wanted), quoted_name(role)
    if schema is None and may_add_one:
        connection.exec_driver_sql(f"CREATE SCHEMA {name}")
        return
    if schema is None:
        cure = f"CREATE SCHEMA {name} AUTHORIZATION {role}"
    elif all(connection.scalar(select(func.has_schema_privilege(schema, p))) for p in _NEEDED):
        return
    else:
        cure = f"GRANT {', '.join(_NEEDED)} ON SCHEMA {name} TO {role}"
    raise Invalid(
        f"The role in TIERGATE_DATABASE_URL may not create tables in the schema {name}. "
        f"Have the database's owner run: {cure};"
    )


def _require_utf8(connection: Connection) -> None:
    encoding = connection.scalar(select(func.current_setting("server_encoding")))
    if encoding != "UTF8":
        raise Invalid(
            f"The database's encoding is {encoding}, which cannot store all that tools answer. "
            f"It must be UTF8: {_OWN_DATABASE}. Move any data of Tiergate's there with pg_dump."
        )


def _is_current(connection: Connection) -> bool:
    if connection.scalar(select(func.to_regclass(VERSION_TABLE).is_(None))):
        return False
    revision = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    # Each file's name starts with its revision.
    known = sorted(file.name.partition("_")[0] for file in _SCRIPTS.glob("versions/[0-9]*.py"))
    return revision is not None and revision not in known[:-1]


async def _in_transaction(url: str, work: Callable[[Connection], Result]) -> Result:
    engine = create_engine(url)
    try:
        async with engine.begin() as connection:
            await connection.run_sync(_require_utf8)
            return await connection.run_sync(work)
    finally:
        await engine.dispose()
