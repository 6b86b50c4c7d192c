"""What a call costs Postgres does not grow with the calls before it."""

from gateway.database.connection import connect
from tests.support.gateway import Gateway, eventually
from tests.support.project import Project

CALLS = 300
ROOMY = dict.fromkeys(("max_calls_per_run", "max_calls_per_minute", "max_calls_per_day"), 1000)


async def test_a_plan_for_a_tiny_table_is_not_kept(postgres, http, upstream):
    database = await connect(url := await postgres.create_database())
    async with Gateway(url) as gateway:
        project = Project(http, [gateway], upstream)
        await project.policy(profiles={"default": {"max_calls": 1000}})
        await project.tool("act", "mutation", policy=ROOMY)
        await project.call("act", {"n": -1})
        await database.execute("ALTER TABLE calls SET (autovacuum_enabled = off); ANALYZE")
        for n in range(CALLS):
            assert (await project.call("act", {"n": n}))["status"] == "ok"

    async def counted():
        # A session hands in its counts as it ends.
        return not await database.fetch(
            "SELECT FROM pg_stat_activity WHERE datname = current_database() "
            "AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )

    await eventually(counted)
    query = "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'calls'"
    entries_read = await database.fetchval(query)
    await database.close()
    assert CALLS <= entries_read < 20 * CALLS
