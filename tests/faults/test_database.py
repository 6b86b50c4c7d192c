"""The database can go away at any line, also between a commit and its acknowledgement."""

import asyncio
from contextlib import contextmanager

import pytest

from gateway.database.connection import connect
from tests.support.database_proxy import DatabaseProxy
from tests.support.gateway import Gateway, eventually
from tests.support.hooks import Claude, reason_of
from tests.support.postgres import PostgresServer
from tests.support.project import SPEND, Project
from tests.support.upstream import reply


@pytest.fixture(scope="module")
async def fragile():
    with PostgresServer() as server:
        url = await server.create_database()
        async with DatabaseProxy(url) as proxy, Gateway(proxy.url) as replica:
            yield server, proxy, replica


@pytest.fixture
async def project(fragile, http, upstream):
    project = Project(http, [fragile[2]], upstream)
    await project.tool("pay", "financial", spend={**SPEND, "max_per_run": 1000})
    return project


async def test_nothing_is_sent_without_the_database_and_nothing_is_lost(fragile, project, upstream):
    server, _, _ = fragile
    answered = asyncio.Event()
    upstream.script("/pay", reply(json={"paid": True}, until=answered))
    sending = asyncio.create_task(project.call("pay", {"amount": 1}, key="before"))
    await upstream.wait_for("/pay")

    server.crash()
    answered.set()
    try:
        before, during = await asyncio.gather(sending, project.call("pay", {"amount": 2}))
        probes = [(await project.get(path)).code for path in ("/healthz", "/readyz", "/v1/policy")]
    finally:
        await asyncio.to_thread(server.start)

    assert (before["status"], before["executed"]) == ("outcome_unknown", "unknown")
    assert (during.code, during["status"], during["executed"]) == (503, "unavailable", "no")
    assert probes == [200, 503, 503]
    assert (await project.becomes(before["call_id"], "ok"))["result"] == {"paid": True}
    assert (await project.call("pay", {"amount": 1}, key="before"))["replayed"]
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("step", ["admission", "settlement"])
async def test_an_unacknowledged_commit_is_repeated_harmlessly(fragile, project, upstream, step):
    _, proxy, _ = fragile
    proxy.commits_to_pass, proxy.commits_to_lose = int(step == "settlement"), 1

    answer = await project.call("pay", {"amount": 20})

    assert proxy.commits_to_lose == 0
    assert (answer["status"], answer["attempts"], answer["replayed"]) == ("ok", 1, False)
    usage = (await project.get("/v1/runs/run-1"))["usage"]
    assert (usage["calls"], usage["spend"]) == (1, {"pay": 20})
    assert len(upstream.requests) == 1


async def test_an_unacknowledged_approval_stands(fragile, project, upstream):
    _, proxy, _ = fragile
    held = await project.call("pay", {"amount": 500})
    proxy.commits_to_lose = 2  # The decision, and then its repetition.

    decided = await project.decide(held, "approve")

    assert proxy.commits_to_lose == 0
    assert (decided.code, decided["outcome"]["status"]) == (200, "ok")
    assert len(upstream.requests) == 1


async def test_an_admission_that_was_given_up_on_is_undone(fragile, project, upstream):
    _, proxy, _ = fragile
    with database_lost_at_next_commit(proxy):
        answer = await project.call("pay", {"amount": 20})
    assert (answer["status"], answer["executed"]) == ("unavailable", "no")

    async def released():
        return (await project.get("/v1/runs/run-1")).get("usage", {}).get("spend") == {"pay": 0}

    await eventually(released)
    assert upstream.requests == []
    assert (await project.call("pay", {"amount": 20}))["status"] == "ok"


@contextmanager
def database_lost_at_next_commit(proxy):
    proxy.commits_to_lose, proxy.refuse_after_loss = 1, True
    try:
        yield
    finally:
        proxy.refusing = proxy.refuse_after_loss = False


async def test_a_kill_that_was_cut_off_still_cancels_held_calls(fragile, project):
    _, proxy, _ = fragile
    held = await project.call("pay", {"amount": 500})

    with database_lost_at_next_commit(proxy):
        assert (await project.post("/v1/runs/run-1/kill", project.host)).code == 503

    await project.becomes(held["call_id"], "denied")
    (escalation,) = await project.escalations("cancelled")
    assert escalation["decided_by"] == "host-1"

    async def nothing_is_due():
        return not await connection.fetchval("SELECT count(due_at) FROM runs")

    connection = await connect(proxy.url)
    await eventually(nothing_is_due)
    await connection.close()


async def test_a_hold_that_its_agent_never_heard_of_is_withdrawn(fragile, project, upstream):
    """Or a person could approve a payment that the agent has reported as not made."""
    _, proxy, _ = fragile
    with database_lost_at_next_commit(proxy):
        answer = await project.call("pay", {"amount": 600}, key="once")
    assert (answer["status"], answer["executed"]) == ("unavailable", "no")

    (withdrawn,) = await eventually(lambda: project.escalations("cancelled"))

    assert (await project.decide({"escalation_id": withdrawn["id"]}, "approve")).code == 409
    # Neither its key nor its amount is still taken, and it does not count as denied.
    again = await project.call("pay", {"amount": 600}, key="once")
    assert (await project.decide(again, "approve"))["outcome"]["status"] == "ok"
    assert len(upstream.requests) == 1


async def test_a_call_that_was_given_up_on_leaves_the_projects_cap_free(fragile, project):
    _, proxy, _ = fragile
    await project.policy(project={"max_calls_per_day": 1})
    await project.get("/v1/policy")
    with database_lost_at_next_commit(proxy):
        assert (await project.call("pay", {"amount": 20}))["status"] == "unavailable"

    async def undone():
        return (await project.get("/v1/runs/run-1")).get("usage", {}).get("spend") == {"pay": 0}

    await eventually(undone)
    assert (await project.call("pay", {"amount": 21}))["status"] == "ok"


async def test_an_outcome_that_was_told_unseen_is_told_again(fragile, project, upstream):
    _, proxy, _ = fragile
    await project.tool("grant", "admin")
    held = [await project.call("grant", {"user": user}) for user in ("ann", "bob")]
    for call in held:
        await project.decide(call, "approve")
    with database_lost_at_next_commit(proxy):
        assert (await project.call("grant", {"user": "ann"}))["status"] == "unavailable"
    connection = await connect(proxy.url)
    awaited = "SELECT needed_until = 'infinity' FROM followed_calls WHERE call_id = $1"
    await eventually(lambda: connection.fetchval(awaited, held[0]["call_id"]))
    await connection.close()

    assert (await project.call("grant", {"user": "ann"}))["call_id"] == held[0]["call_id"]


async def test_connections_to_a_former_primary_are_not_kept(fragile, project):
    server, proxy, _ = fragile
    admin, name = await connect(server.url), proxy.url.partition("?")[0].rpartition("/")[2]
    await admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1"
    await admin.execute(ending, name)

    async def attempts():
        patching = project.request("PATCH", "/v1/policy", project.admin, {"mode": "shadow"})
        answers = await asyncio.gather(project.call("pay", {"amount": 1}), patching)
        return [answer.code for answer in answers]

    assert await attempts() == [503, 503]
    # Like a failover's, this change reaches only new connections.
    await admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    await admin.close()

    assert await attempts() == [200, 200]


async def test_a_run_in_a_later_format_is_unavailable_and_left_as_it_is(fragile, project, upstream):
    await project.call("pay", {"amount": 1})
    connection = await connect(fragile[1].url)
    later = await connection.fetchval(
        """UPDATE runs SET document = replace(document, '"format":1', '"format":2')
        WHERE project = $1 RETURNING document""",
        project.name,
    )

    answers = [await project.call("pay", {"amount": 2}, run=run) for run in ("run-1", "another")]

    assert [answer["status"] for answer in answers] == ["unavailable", "ok"]
    assert len(upstream.requests) == 2
    kept = "SELECT document FROM runs WHERE (project, id) = ($1, 'run-1')"
    assert await connection.fetchval(kept, project.name) == later
    await connection.close()


async def test_without_the_database_a_hook_denies_unless_it_may_fail_open(fragile, project):
    server, claude = fragile[0], Claude(project)
    await claude.run("ls")

    server.crash()
    try:
        closed, opened, prompt = await asyncio.gather(
            claude.before(claude.command("make")),
            claude.before(claude.command("make"), query="?fail=open"),
            claude.prompt(),
        )
    finally:
        await asyncio.to_thread(server.start)

    assert ("cannot reach its database" in reason_of(closed), opened, prompt) == (True, {}, {})


@pytest.mark.parametrize("set_by", ["tool", "run"])
async def test_leave_to_proceed_that_comes_too_late_is_not_passed_on(fragile, project, set_by):
    _, proxy, _ = fragile
    short = {"timeout_seconds": 1}
    own = short if set_by == "tool" else {}
    await project.tool("wipe", "mutation", upstream={"kind": "local"}, policy=own)
    if set_by == "run":
        await project.policy(profiles={"hasty": {"tiers": {"mutation": short}}})
        await project.open_run(profile="hasty")
    await project.call("wipe", {"n": 0})

    proxy.flowing.clear()
    asyncio.get_running_loop().call_later(1.5, proxy.flowing.set)
    late = await project.call("wipe", {"n": 1})

    assert (late["status"], late["executed"]) == ("unavailable", "no")

    async def may_proceed():
        return (await project.call("wipe", {"n": 1}))["status"] == "proceed"

    await eventually(may_proceed)
