"""One tool serves every SQL statement to a real Postgres, and its rules tell them apart."""

import pytest
from aiohttp import web

from gateway.database.connection import connect
from tests.expressions.statements import READS, SETUP, STATEMENTS, snapshot

RULES = {
    "reads": {"when": "sql_kind(args.sql) == 'read'", "tier": "read_only"},
    "schema": {"when": "sql_kind(args.sql) in ['schema', 'other']", "then": "hold"},
}


@pytest.fixture(scope="module")
async def connection(postgres):
    connection = await connect(await postgres.create_database())
    yield connection
    await connection.close()


@pytest.fixture
async def database(connection, project, upstream):
    """Behind the tool `query`, which runs whatever reaches it, one call at a time."""

    async def run(_):
        return web.json_response(await connection.execute(upstream.requests[-1].json["sql"]))

    await connection.execute(SETUP)
    upstream.script("/query", run)
    await project.tool("query", "mutation", rules=RULES)
    return connection


def sent(upstream):
    return [request.json["sql"] for request in upstream.requests]


async def test_a_read_only_token_runs_every_read_and_changes_nothing(project, upstream, database):
    reader = project.token("reader", "agent", tiers=["read_only"])
    before = await snapshot(database)

    statuses = {
        sql: (await project.call("query", {"sql": sql}, token=reader, run=f"run-{n}"))["status"]
        for n, sql in enumerate(STATEMENTS)
    }

    assert statuses == {sql: "ok" if sql in READS else "forbidden" for sql in STATEMENTS}
    assert sent(upstream) == READS
    assert await snapshot(database) == before


async def test_a_full_token_runs_an_update(project, database):
    answer = await project.call("query", {"sql": "UPDATE orders SET total = 99 WHERE id = 1"})

    assert (answer["status"], answer["result"]) == ("ok", "UPDATE 1")
    assert await database.fetchval("SELECT total FROM orders WHERE id = 1") == 99


async def test_a_table_is_dropped_only_once_a_person_approves(project, upstream, database):
    held = await project.call("query", {"sql": "DROP TABLE orders"})

    assert (held["status"], held["rules"]) == ("pending_approval", ["schema"])
    assert sent(upstream) == []

    await project.decide(held, "approve")
    await project.becomes(held["call_id"], "ok")
    assert await database.fetchval("SELECT to_regclass('orders')") is None
