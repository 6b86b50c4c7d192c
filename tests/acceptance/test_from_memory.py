"""A replica that remembers a run's rows still sees whatever has changed behind its back."""

import itertools
import re

import pytest


@pytest.fixture
async def warm_up(project, replicas, pytestconfig):
    """Calls `send` until the first replica decides from memory. Gives that replica."""
    numbers = itertools.count()

    async def taken():
        scrape = (await project.get("/metrics", via=replicas[0])).text
        return float(re.search(r'from_memory_total{outcome="taken"} (\S+)', scrape)[1])

    async def warm_up():
        for _ in range(100):
            before = await taken()
            await project.call("send", {"n": next(numbers)}, via=replicas[0])
            # Behind a pooler it never does.
            if pytestconfig.getoption("--pgbouncer") or await taken() == before + 2:
                return replicas[0]
        pytest.fail("It never decided from memory")

    roomy = {"max_calls_per_run": 1000, "max_calls_per_minute": 1000}
    await project.policy(profiles={"default": {"max_calls": 1000}})
    await project.tool("send", "communication", policy=roomy)
    await project.tool("pay", "financial", spend={"amount": "/amount", "max_per_day": 10})
    await project.tool("refund", "financial", spend={"amount": "/amount", "approve_above": 5})
    return warm_up


@pytest.fixture
async def warm(warm_up):
    return await warm_up()


async def test_what_its_agent_spent_on_another_replica(project, warm, replicas):
    await project.call("pay", {"amount": 6, "to": "a"}, run="other", via=replicas[1])

    answer = await project.call("pay", {"amount": 6, "to": "b"}, via=warm)

    assert answer["status"] == "limit_exceeded"


async def test_the_same_call_from_earlier(project, warm):
    await project.tool(
        "post", "communication", policy={"bind_denials": False, "near_twins": "allow"}
    )
    first = await project.call("post", {"to": "a"}, via=warm)

    again = await project.call("post", {"to": "a"}, via=warm)

    assert again["duplicate_of"] == first["call_id"]


async def test_a_key_from_earlier(project, warm_up):
    await project.call("send", {"to": "a"}, key="key")

    answer = await project.call("send", {"to": "b"}, key="key", via=await warm_up())

    assert answer["status"] == "idempotency_conflict"


async def test_a_near_twin(project, warm_up):
    await project.call("pay", {"amount": 1, "to": "a", "reason": "late"})

    reworded = {"amount": 1, "to": "a", "reason": "overdue"}
    answer = await project.call("pay", reworded, via=await warm_up())

    assert answer["status"] == "pending_approval"


async def test_a_denial_about_the_same_thing(project, warm_up):
    await project.decide(await project.call("refund", {"amount": 9, "to": "a"}), "deny")

    answer = await project.call("refund", {"amount": 1, "to": "a"}, via=await warm_up())

    assert answer["executed"] == "no"


async def test_what_was_asked_for_before_an_edit(project, warm_up):
    await project.tool("post", "mutation", policy={"approval": "always", "bind_denials": False})
    held = await project.call("post", {"to": "a"})
    await project.decide(held, "approve", arguments={"to": "b"})
    await project.becomes(held["call_id"], "ok")
    await project.tool("post", "mutation", policy={"dedupe": "strict", "bind_denials": False})

    answer = await project.call("post", {"to": "a"}, via=await warm_up())

    assert held["call_id"] in (answer["call_id"], answer["duplicate_of"])


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("tools/send/disable", "disabled"),
        ("agents/agent-1/disable", "disabled"),
        ("project/disable", "disabled"),
        ("runs/run-1/kill", "run_stopped"),
    ],
)
async def test_a_kill_switch(project, warm, replicas, path, status):
    await project.post(f"/v1/{path}", project.admin, {}, via=replicas[1])

    assert (await project.call("send", {"to": "a"}, via=warm))["status"] == status


async def test_a_revocation(project, warm, replicas):
    await project.post("/v1/revocations", project.admin, {"sub": "agent-1"}, via=replicas[1])

    assert (await project.call("send", {"to": "a"}, via=warm)).code == 401


async def test_the_time(project, warm, clock):
    await clock.advance(120)

    call_id = (await project.call("send", {"to": "a"}, via=warm))["call_id"]

    query = "SELECT (document::json->>'created_at')::float8 FROM calls WHERE id = $1"
    assert await clock.now() - await clock.connection.fetchval(query, call_id) < 100


async def test_a_kill_switch_that_was_thrown_earlier(project, warm_up):
    await project.post("/v1/tools/pay/disable", project.admin, {})

    answer = await project.call("pay", {"amount": 1}, via=await warm_up())

    assert answer["status"] == "disabled"
