"""What keeps a process and its database from growing without end: overload and retention."""

import asyncio

import pytest

from tests.support.gateway import Clock, Gateway, eventually
from tests.support.project import SPEND, Project
from tests.support.upstream import reply, reset

DAY = 86400


@pytest.fixture(scope="module")
async def small(postgres):
    limits = {"max_in_flight_per_tool": 3, "max_in_flight_per_agent": 5, "max_in_flight": 7}
    retention = {"retention_days": 2, "retention_interval_seconds": 0.1}
    async with Gateway(await postgres.create_database(), **limits, **retention) as replica:
        yield replica


@pytest.fixture
def project(http, small, upstream):
    return Project(http, [small], upstream)


async def test_a_slow_tool_or_a_noisy_agent_starves_nobody_else(project, upstream):
    release, waiting = asyncio.Event(), []
    for tool in ("slow", "slower", "slowest", "quick"):
        await project.tool(tool, "read_only")
        upstream.script(f"/{tool}", reply(json=tool, until=None if tool == "quick" else release))
    other = {"token": project.token("agent-2", "agent"), "run": None}

    async def fill(tool, count, **options):
        waiting.extend(asyncio.create_task(project.call(tool, **options)) for _ in range(count))
        await upstream.wait_for(f"/{tool}", count)

    async def answer(tool, **options):
        envelope = await project.call(tool, **options)
        return envelope["status"], envelope["retry_after_seconds"]

    await fill("slow", 3)
    assert await answer("slow", **other) == ("unavailable", 1)
    assert await answer("quick") == ("ok", None)
    await fill("slower", 2)
    assert await answer("quick") == ("rate_limited", 1)
    assert await answer("quick", **other) == ("ok", None)
    await fill("slowest", 2, **other)
    assert await answer("quick", **other) == ("unavailable", 1)

    release.set()
    assert {envelope["status"] for envelope in await asyncio.gather(*waiting)} == {"ok"}
    assert await answer("quick", **other) == ("ok", None)


async def test_old_calls_expire_and_what_is_still_needed_does_not(project, small, upstream):
    await project.tool("read", "read_only", policy={"max_calls_per_minute": 10**4})
    await project.tool("email", "communication")
    await project.tool("pay", "financial", spend=SPEND)
    async with Clock(small.database_url) as clock:
        gone = [await project.call("read", run="old", key="read")]
        gone.append(await project.call("pay", {"amount": 500}, run="old"))
        await project.decide(gone[1], "deny", reason="no")
        keyed = await project.call("pay", {"amount": 1}, run="keyed", key="k")
        in_use = await project.call("email", run="in-use")
        upstream.script("/pay", reset())
        unknown = await project.call("pay", {"amount": 2}, run="unknown")
        # More than a page of them.
        await clock.connection.execute(
            """
            INSERT INTO calls (id, project, run_id, index, agent, tool, fingerprint, state,
                               exclusive, updated_at, document, arguments)
            SELECT id || n, project, run_id, 100 + n, agent, tool, fingerprint, state,
                   exclusive, updated_at, document, arguments
            FROM calls, generate_series(1, 1200) n WHERE id = $1
            """,
            gone[0]["call_id"],
        )
        audit = await project.get("/v1/audit")
        await clock.advance(1.5 * DAY)
        recent = await project.call("read", run="in-use")
        await clock.advance(1.5 * DAY)

        async def swept():
            # The clock may have jumped in the middle of a sweep, after its turn at the keys.
            old_key = await clock.connection.fetch(
                "SELECT FROM idempotency_keys WHERE key = 'read'"
            )
            return not old_key and (await project.get("/v1/runs/old")).code == 404

        await eventually(swept)
        keys = await clock.connection.fetch("SELECT key FROM idempotency_keys")

    for call, code in [
        *((c, 404) for c in gone),
        *((c, 200) for c in (keyed, in_use, unknown, recent)),
    ]:
        assert (await project.get(f"/v1/calls/{call['call_id']}")).code == code
    assert [key for (key,) in keys] == ["k"]
    assert (await project.call("pay", {"amount": 1}, key="k"))["call_id"] == keyed["call_id"]
    assert [e["call_id"] for e in await project.escalations()] == [unknown["call_id"]]
    assert await project.escalations("denied") == []
    assert (await project.get("/v1/audit"))["items"] == audit["items"]


async def test_idle_agents_old_tallies_and_spent_grants_expire(postgres, http, upstream):
    url = await postgres.create_database()
    async with Gateway(url, retention_interval_seconds=0.1) as replica, Clock(url) as clock:
        project = Project(http, [replica], upstream)
        await project.tool("pay", "financial", spend=SPEND, labels={"to": "args.to"})
        off = project.token("off", "agent", tiers=["financial"])
        await project.call("pay", {"amount": 1}, token=off, run=None)
        idle = project.token("idle", "agent", tiers=["financial"])
        await project.call("pay", {"amount": 1}, token=idle, run=None)
        await project.post("/v1/agents/off/disable", project.admin)
        held = await project.call("pay", {"to": "x", "amount": 500})
        await project.decide(held, "approve", grant={"scope": "run", "seconds": 60})

        async def left():
            tables = ("agents", "tallies", "grants", "call_tags")
            counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in tables)
            return tuple(await clock.connection.fetchrow(f"SELECT {counts}"))

        assert all(await left())
        await clock.advance(20 * DAY)
        await project.call("nothing", token=project.token("lately", "agent"), run=None)
        await clock.advance(20 * DAY)

        async def swept():
            return await left() == (2, 1, 0, 0)

        await eventually(swept)
        assert [a["agent"] for a in (await project.get("/v1/agents"))["items"]] == ["lately", "off"]
