import asyncio

import pytest
from alembic import command

from gateway.database.connection import connect, create_engine
from gateway.database.migrate import VERSION_TABLE, alembic_config, is_migrated, migrate
from policies.values.errors import Invalid

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture
async def url(postgres):
    return await postgres.create_database()


async def fetch(url, query):
    connection = await connect(url)
    try:
        return [row[0] for row in await connection.fetch(query)]
    finally:
        await connection.close()


async def test_replicas_can_migrate_at_once(url):
    assert not await is_migrated(url)
    await asyncio.gather(*(migrate(url) for _ in range(4)))
    assert await is_migrated(url)


async def test_the_migrations_and_the_tables_agree(url):
    await migrate(url)
    engine = create_engine(url)
    async with engine.connect() as connection:
        await connection.run_sync(lambda sync: command.check(alembic_config(sync)))
    await engine.dispose()


async def test_a_newer_release_is_left_alone(url):
    await migrate(url)
    await fetch(url, f"UPDATE {VERSION_TABLE} SET version_num = 'future'")
    await migrate(url)
    assert await is_migrated(url)
    assert await fetch(url, f"SELECT version_num FROM {VERSION_TABLE}") == ["future"]


async def test_another_programs_revision_is_not_taken_for_ours(url):
    await fetch(url, "CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num")
    assert not await is_migrated(url)


async def test_a_failed_migration_changes_nothing(url):
    await fetch(url, "CREATE TABLE calls ()")
    with pytest.raises(Invalid, match=r'"calls" already exists.*CREATE DATABASE'):
        await migrate(url)
    assert await fetch(url, TABLES) == ["calls"]


@pytest.mark.parametrize("start", [migrate, is_migrated])
@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
async def test_a_database_that_is_not_utf8_is_refused(postgres, start, encoding):
    name = f"{start.__name__}_{encoding.lower()}"
    await fetch(postgres.url, f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")

    with pytest.raises(Invalid, match=f"{encoding}.*ENCODING 'UTF8'"):
        await start(postgres.url.replace("/postgres?", f"/{name}?"))
