"""Several hosts, a failover, a pooler, and a database that is shared with others."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from gateway.database.connection import connect
from gateway.database.migrate import migrate
from policies.values.errors import Invalid
from tests.database.test_connection import fetch
from tests.support.database_proxy import DatabaseProxy
from tests.support.gateway import SECRET_KEY, Gateway, answers_ok, eventually
from tests.support.pgbouncer import through_pgbouncer
from tests.support.project import Project
from tests.support.replication import replicated


async def execute(url, script):
    connection = await connect(url)
    await connection.execute(script)
    await connection.close()


async def test_a_standby_is_promoted_under_load_and_nothing_happens_twice(http, upstream):
    answers, is_over = {}, asyncio.Event()

    async def agent(number):
        token = project.token(f"agent-{number}", "agent")
        for step in range(10**6):
            name, answer = f"{number}-{step}", {"retryable": True}
            while answer["retryable"]:
                answer = await project.call("pay", {"for": name}, key=name, run=name, token=token)
                await asyncio.sleep(0.1 * answer["retryable"])
            answers[name] = answer
            if is_over.is_set():
                return

    async def more_are_done():
        enough = len(answers) + 200
        await eventually(lambda: asyncio.sleep(0, len(answers) > enough), 60)

    async with replicated() as pair, AsyncExitStack() as stack:
        gateways = [await stack.enter_async_context(Gateway(pair.url)) for _ in range(2)]
        project = Project(http, gateways, upstream)
        limits = {"max_calls_per_minute": 10**6}
        await project.tool("pay", "mutation", policy={"dedupe": "strict", **limits})
        agents = asyncio.gather(*map(agent, range(16)))
        await more_are_done()
        await pair.fail_over()
        await more_are_done()
        is_over.set()
        await agents

        effects = Counter(request.json["for"] for request in upstream.requests)
        assert set(effects.values()) == {1}
        for name, answer in answers.items():
            assert answer["executed"] == "unknown" or (answer["executed"] == "yes") == effects[name]
            if answer["executed"] == "unknown" and effects[name]:
                await project.becomes(answer["call_id"], "ok")


async def test_a_silent_host_is_passed_over(postgres):
    async with DatabaseProxy(postgres.url) as silent, DatabaseProxy(postgres.url) as good:
        silent.flowing.clear()
        first = silent.url.partition("@")[2].partition("/")[0]

        assert await fetch(good.url.replace("@", f"@{first},") + "&connect_timeout=600") == 1


async def test_a_read_only_server_is_not_ready_and_agents_get_envelopes(postgres, http, upstream):
    url = await postgres.create_database()
    name = await fetch(url, "SELECT current_database()")

    async def set_read_only(value):
        await execute(
            postgres.url,
            f"ALTER DATABASE {name} SET default_transaction_read_only = {value};"
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
        )

    async with Gateway(url) as gateway:
        project = Project(http, [gateway], upstream)
        await project.tool("act", "mutation")
        await set_read_only("on")

        answer = await project.call("act")

        assert (answer["status"], answer["executed"], upstream.requests) == (
            "unavailable",
            "no",
            [],
        )
        assert not await answers_ok(f"{gateway.url}/readyz")
        assert await answers_ok(f"{gateway.url}/readyz?exclude=database")
        assert "read-only" in gateway.log
        await set_read_only("off")
        await eventually(lambda: answers_ok(f"{gateway.url}/readyz"))


async def test_a_full_server_is_not_ready(postgres, http, upstream):
    """Its disk is not really filled: a trigger raises what Postgres would."""
    url = await postgres.create_database()
    async with Gateway(url) as gateway:
        project = Project(http, [gateway], upstream)
        await project.tool("act", "mutation")
        await execute(
            url,
            """
            CREATE FUNCTION full_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                RAISE disk_full USING MESSAGE = 'No space left on device';
            END $$;
            CREATE TRIGGER full_up BEFORE INSERT ON calls FOR EACH ROW EXECUTE FUNCTION full_up();
            """,
        )

        assert (await project.call("act"))["status"] == "unavailable"

        assert not await answers_ok(f"{gateway.url}/readyz")
        assert "No space left on device" in gateway.log


async def test_a_pooler_needs_no_parameter(postgres, http, upstream):
    async with through_pgbouncer(await postgres.create_database()) as url, Gateway(url) as gateway:
        project = Project(http, [gateway], upstream)
        await project.tool("act", "mutation")

        calls = (project.call("act", {"n": n}, run=f"run-{n}") for n in range(40))

        assert {each["status"] for each in await asyncio.gather(*calls)} == {"ok"}


@pytest.mark.parametrize(
    "parameters",
    [
        "schema=public&connection_limit=5&pool_timeout=10&socket_timeout=5",
        "gssencmode=disable&load_balance_hosts=random&target_session_attrs=read-write",
        "keepalives=1&keepalives_idle=30&application_name=gateway&client_encoding=UTF8",
        "options=-c%20statement_timeout%3D9s&connect_timeout=10",
    ],
)
async def test_other_clients_parameters_are_taken(postgres, parameters):
    assert await fetch(f"{postgres.url}&{parameters}") == 1


async def test_a_schema_of_its_own_keeps_it_apart(postgres, http, upstream):
    url = await postgres.create_database()
    await execute(url, "CREATE TABLE runs (theirs int); CREATE TABLE tools (theirs int)")

    async with Gateway(f"{url}&schema=Tier%20Gate") as gateway:
        project = Project(http, [gateway], upstream)
        await project.tool("act", "mutation")
        assert (await project.call("act"))["status"] == "ok"

    assert await fetch(url, 'SELECT count(*) FROM "Tier Gate".calls') == 1
    assert await fetch(url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 2


async def test_behind_a_pooler_a_schema_has_to_be_the_roles_own(postgres):
    async with through_pgbouncer(await postgres.create_database()) as url:
        with pytest.raises(Invalid, match='ALTER ROLE "tiergate" SET search_path = "own"'):
            await migrate(f"{url}&schema=own")


@pytest.mark.parametrize("schema", ["", "&schema=own"])
async def test_a_role_that_may_not_create_tables_is_told_a_cure_that_works(postgres, schema):
    url = await postgres.create_database()
    role = await fetch(url, "SELECT current_database()")
    await execute(url, f"CREATE ROLE {role} LOGIN")
    theirs = url.replace("//tiergate@", f"//{role}@") + schema

    with pytest.raises(Invalid, match="owner run: ") as refusal:
        await migrate(theirs)
    await execute(url, str(refusal.value).partition("owner run: ")[2])
    await migrate(theirs)

    assert await fetch(theirs, "SELECT count(*) FROM calls") == 0


async def test_a_start_on_a_standby_alone_says_so(terminal):
    async with replicated() as pair:
        variables = {"TIERGATE_DATABASE_URL": pair.standby.url, "TIERGATE_SECRET_KEY": SECRET_KEY}
        line = await asyncio.to_thread(terminal.error, "migrate", **variables)

    assert ("a standby" in line, "TIERGATE_DATABASE_URL" in line) == (True, True)
