"""Restarts, migrations, poolers and backups lose nothing."""

import asyncio
import itertools
from collections import Counter

import pytest
from click.testing import CliRunner

from gateway.cli import main
from gateway.database.connection import connect
from gateway.database.migrate import migrate
from gateway.notifications.webhooks import NewWebhook, add_webhook
from gateway.services import open_registry
from gateway.settings import Settings
from tests.support.certificates import Authority
from tests.support.gateway import SECRET_KEY, Gateway, eventually
from tests.support.pgbouncer import through_pgbouncer
from tests.support.postgres import run_program
from tests.support.project import SPEND, Project
from tests.support.upstream import reply
from tool_registry.definitions import parse_definition
from tool_registry.editing import tool_edits

LIFTED = {"max_calls_per_minute": 10**6, "max_calls_per_day": 10**6}


async def test_a_rolling_restart_under_load_loses_no_call(postgres, http, upstream):
    """Through PgBouncer over TLS, with a balancer that goes by /readyz and resends nothing."""
    async with through_pgbouncer(await postgres.create_database()) as url:
        replicas = [Gateway(url, shutdown_delay_seconds=3) for _ in range(2)]
        # Both migrate the empty database at once.
        await asyncio.gather(*(replica.__aenter__() for replica in replicas))
        try:
            answers = await roll(Project(http, replicas, upstream), replicas)
        finally:
            await asyncio.gather(*(replica.__aexit__() for replica in replicas))

    assert set(Counter(answer["status"] for answer in answers)) == {"ok"}
    assert sorted(r.json["n"] for r in upstream.requests) == list(range(len(answers)))


async def roll(project, replicas):
    await project.tool("pay", "financial", spend=SPEND, policy=LIFTED)
    project.upstream.script("/pay", reply(json={"paid": True}, delay=0.2))
    ready, answers, numbers, done = list(replicas), [], itertools.count(), asyncio.Event()

    async def agent():
        while not done.is_set():
            n = next(numbers)
            via = ready[n % len(ready)]
            answers.append(await project.call("pay", {"n": n, "amount": 1}, run=None, via=via))

    async def not_ready():
        return (await project.get("/readyz", via=replica)).code == 503

    async with asyncio.TaskGroup() as load:
        for _ in range(8):
            load.create_task(agent())
        for replica in replicas:
            await project.upstream.wait_for("/pay", len(project.upstream.requests) + 16)
            replica.process.terminate()
            await eventually(not_ready)
            ready.remove(replica)
            assert await asyncio.to_thread(replica.process.wait, 60) == 0
            await replica.start()
            ready.append(replica)
        done.set()
    assert await project.escalations() == []
    return answers


async def test_a_database_with_the_wrong_certificate_is_refused(postgres, tmp_path):
    async with through_pgbouncer(await postgres.create_database()) as url:
        await (await connect(url)).close()
        stranger = url.rpartition("=")[0] + f"={Authority(tmp_path).file}"
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            await connect(stranger)


async def test_a_restored_dump_under_a_later_schema_still_replays_its_keys(
    postgres, gateway, project, http, upstream
):
    await project.tool("pay", "financial", spend=SPEND, upstream={"headers": {"Key": "s3cret"}})
    paid = await project.call("pay", {"amount": 20}, key="k")
    held = await project.call("pay", {"amount": 500})
    url = await postgres.create_database()
    dump = run_program("pg_dump", "--format=custom", gateway.database_url)
    run_program("pg_restore", "--exit-on-error", "-d", url, stdin=dump)
    later = await connect(url)
    await later.execute(
        """
        ALTER TABLE calls ADD COLUMN from_the_future text;
        UPDATE runs SET document = '{"from_the_future": 1, ' || substr(document, 2);
        UPDATE tiergate_version SET version_num = 'next';
        """
    )
    await later.close()
    await migrate(url)

    async with Gateway(url, "--no-migrate") as replica:
        restored = Project(http, [replica], upstream, name=project.name)
        again = await restored.call("pay", {"amount": 20}, key="k")
        approved = await restored.decide(held, "approve")

        # A shutdown does not wait for a person.
        waiting = asyncio.create_task(restored.call("pay", {"amount": 600}, wait=100))
        await eventually(restored.escalations)
        replica.process.terminate()
        assert (await waiting)["status"] == "pending_approval"

    assert (again["call_id"], again["result"], again["replayed"]) == (
        paid["call_id"],
        paid["result"],
        True,
    )
    assert approved["outcome"]["status"] == "ok"
    assert [request.headers["Key"] for request in upstream.requests] == ["s3cret"] * 2


async def test_after_resealing_the_old_key_can_go(postgres, upstream):
    url, new_key = await postgres.create_database(), "n" * 32
    await migrate(url)
    settings = Settings(database_url=url, secret_key=SECRET_KEY)
    tool = {"tier": "read_only", "upstream": {"url": upstream.url, "headers": {"Key": "s3cret"}}}
    async with open_registry(settings) as (_, registry), registry.editing("p", "test") as edit:
        await tool_edits.put_tool(edit, "read", parse_definition("read", tool))
        hook, _ = add_webhook(edit, NewWebhook(url=f"{upstream.url}/hook"), settings)

    async def reseal(keys):
        variables = {"TIERGATE_DATABASE_URL": url, "TIERGATE_SECRET_KEY": keys}
        return await asyncio.to_thread(CliRunner().invoke, main, ["reseal"], env=variables)

    too_soon = await reseal(new_key)
    assert (too_soon.exit_code, f"p/read, p/{hook.id}" in too_soon.output) == (1, True)
    assert (await reseal(f"{new_key},{SECRET_KEY}")).exit_code == 0
    after = await reseal(new_key)
    assert (after.exit_code, after.output) == (0, "Tools and webhooks resealed: 2.\n")
