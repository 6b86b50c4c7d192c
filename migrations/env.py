"""Alembic's entry point. Draft a revision with `alembic revision --autogenerate -m "..."`."""

import asyncio

from alembic import context
from sqlalchemy import Connection
from sqlmodel import SQLModel

import gateway.ledger.tables  # noqa: F401
import tool_registry.tables  # noqa: F401
from gateway.database.connection import create_engine
from gateway.database.location import database_url
from gateway.database.migrate import VERSION_TABLE
from gateway.settings import load_settings


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=SQLModel.metadata, version_table=VERSION_TABLE)
    context.run_migrations()


async def connect_and_run(url: str) -> None:
    engine = create_engine(url)
    async with engine.begin() as connection:
        await connection.run_sync(run)
    await engine.dispose()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    with database_url(load_settings()) as url:
        asyncio.run(connect_and_run(url))
