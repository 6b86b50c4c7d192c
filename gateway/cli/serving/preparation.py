"""The database work before serving, with its failures put in one line."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from asyncpg import PostgresError
from sqlalchemy.exc import DBAPIError

from gateway.cli.serving.server import Config
from gateway.database.connection import DATABASE_ERRORS, cause_of
from gateway.database.migrate import is_migrated, migrate
from gateway.settings import Settings
from policies.values.errors import Invalid

Result = TypeVar("Result")

_FAILURES: tuple[type[Exception], ...] = (DBAPIError, PostgresError, *DATABASE_ERRORS)


def prepare_database(url: str, *, may_migrate: bool) -> None:
    if may_migrate:
        _run(migrate(url))
    elif not _run(is_migrated(url)):
        raise Invalid("The database's schema is out of date. Run `tiergate migrate` first.")


def apply_manifests(settings: Settings, config: Config) -> str:
    from gateway.cli.serving.config_file import apply_config

    return _run(apply_config(settings, config))


def sealed_ledger_key(settings: Settings) -> str:
    from gateway.ledger.keys import read_sealed_key
    from gateway.services import open_registry
    from tool_registry.credentials import Vault

    async def read() -> str:
        async with open_registry(settings) as (engine, _):
            return await read_sealed_key(engine, Vault(settings.secret_keys))

    return _run(read())


def reseal_secrets(settings: Settings, replace_lost: bool) -> dict[str, bool]:
    from gateway.resealing import reseal_all

    return _run(reseal_all(settings, replace_lost=replace_lost))


def _run(work: Coroutine[Any, Any, Result]) -> Result:
    try:
        return asyncio.run(work)
    except _FAILURES as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        raise Invalid(
            f"Cannot use the database: {cause_of(cause or error)}. "
            "Check TIERGATE_DATABASE_URL, and that Postgres is running."
        ) from None
