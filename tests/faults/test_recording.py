"""An outcome that is known gets recorded, and stays so."""

import asyncio
import secrets

import pytest

from gateway.database.connection import connect
from tests.support.gateway import Gateway
from tests.support.postgres import PostgresServer
from tests.support.project import SPEND, Project
from tests.support.upstream import reply

PAYMENT = {"amount": 5}
# The update that records an outcome fails, so many times.
FAIL = """
    CREATE SEQUENCE failures;
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('failures') <= {times} THEN RAISE 'no' USING ERRCODE = '{code}'; END IF;
        RETURN NEW;
    END $$;
    CREATE TRIGGER fail BEFORE UPDATE OF state ON calls FOR EACH ROW EXECUTE FUNCTION fail();
"""
NOTE_SETTING = """
    CREATE TABLE settings (value text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO settings VALUES (TG_TABLE_NAME || ' ' || current_setting('synchronous_commit'));
        RETURN NEW;
    END $$;
    CREATE TRIGGER note AFTER INSERT OR UPDATE ON calls FOR EACH ROW EXECUTE FUNCTION note();
    CREATE TRIGGER note AFTER INSERT ON switches FOR EACH ROW EXECUTE FUNCTION note();
"""


class WithBrokenLoopRules(Gateway):
    module = "tests.faults.broken_loop_rules"


@pytest.fixture(scope="module")
async def replica(postgres):
    async with WithBrokenLoopRules(await postgres.create_database()) as replica:
        yield replica


@pytest.fixture
def project(replica, http, upstream):
    return Project(http, [replica], upstream)


async def execute(url, *statements):
    connection = await connect(url)
    try:
        for statement in statements:
            await connection.execute(statement)
    finally:
        await connection.close()


@pytest.mark.parametrize(
    ("code", "at_once"),
    [("XX000", "ok"), ("26000", "ok"), ("42P05", "ok"), ("22000", "outcome_unknown")],
    ids=["a full pooler", "a lost statement", "a mixed-up statement", "anything else"],
)
async def test_no_error_of_the_database_loses_an_outcome(project, replica, upstream, code, at_once):
    await project.tool("pay", "financial", spend=SPEND)
    await execute(replica.database_url, FAIL.format(code=code, times=4))
    try:
        answer = await project.call("pay", PAYMENT)
        recorded = await project.becomes(answer["call_id"], "ok")
    finally:
        await execute(replica.database_url, "DROP FUNCTION fail CASCADE; DROP SEQUENCE failures")

    assert (answer["status"], recorded["result"], len(upstream.requests)) == (at_once, {"n": 1}, 1)


@pytest.mark.parametrize("broken", ["observe", "record"])
@pytest.mark.parametrize("local", [False, True])
async def test_no_fault_in_the_loop_rules_loses_an_outcome(project, replica, broken, local):
    await project.tool(broken, "financial", spend=SPEND, upstream=local and {"kind": "local"})

    answer = await project.call(broken, PAYMENT)
    if local:
        path = f"/v1/calls/{answer['call_id']}/result"
        answer = await project.post(path, project.agent, {"result": {"n": 1}})

    assert (answer["status"], answer["result"]) == ("ok", {"n": 1})
    assert (await project.call(broken, PAYMENT))["status"] == "duplicate"
    assert "A fault in the loop rules" in replica.log


async def test_many_large_results_at_once_are_all_recorded(project, upstream):
    roomy = {"max_calls_per_run": 32, "max_calls_per_minute": 32}
    await project.tool("pay", "financial", spend=SPEND, policy=roomy)
    await project.tool("look", "read_only")
    neighbour, result = project.token("neighbour", "agent"), secrets.token_hex(int(3.9 * 2**20))
    upstream.script("/pay", reply(json=result, until=(release := asyncio.Event())))

    async def pay(n):
        answer = await project.call("pay", {"amount": 5, "n": n}, key=str(n))
        return answer["status"], answer["result"] == result

    paying, looks = asyncio.gather(*map(pay, range(32))), []
    await upstream.wait_for("/pay", 32)
    release.set()
    while not paying.done():
        looks.append(await project.call("look", {"n": len(looks)}, run=None, token=neighbour))
        await asyncio.sleep(0.1)

    assert set(await paying) == {("ok", True)}
    assert {look["status"] for look in looks} == {"ok"}
    assert {await pay(n) for n in (0, 31)} == {("ok", True)}


async def test_a_crash_takes_back_no_payment_whatever_the_databases_default(http, upstream):
    with PostgresServer() as server:
        url = await server.create_database()
        lax = ("SET synchronous_commit = off", "SET wal_writer_delay = '10s'")
        await execute(url, *(f"ALTER SYSTEM {each}" for each in lax), "SELECT pg_reload_conf()")
        async with Gateway(url) as replica:
            project = Project(http, [replica], upstream)
            await project.tool("pay", "financial", spend=SPEND)
            await execute(url, "CHECKPOINT")
            paid = await project.call("pay", PAYMENT, key="k")

            server.crash()
            await asyncio.to_thread(server.start)

            again = await project.call("pay", PAYMENT, key="k")
    assert (again["call_id"], again["status"], len(upstream.requests)) == (paid["call_id"], "ok", 1)


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
async def test_commits_are_made_durable_and_never_weaker(postgres, http, upstream, default, used):
    url = await postgres.create_database()
    name = url.partition("?")[0].rpartition("/")[2]
    await execute(url, f"ALTER DATABASE {name} SET synchronous_commit = {default}")
    async with Gateway(url, lease_seconds=2) as replica:
        await execute(url, NOTE_SETTING)
        project = Project(http, [replica], upstream)
        await project.tool("pay", "financial", spend=SPEND)
        upstream.script("/pay", reply(json="paid", delay=1.2))
        await project.call("pay", PAYMENT)
        await project.post("/v1/project/disable", project.admin)
    connection = await connect(url)
    noted = [value for (value,) in await connection.fetch("SELECT value FROM settings")]
    await connection.close()

    assert set(noted) == {f"calls {used}", f"switches {used}"}
    assert noted.count(f"calls {used}") > 2, "A renewal of the lease should be among them"
