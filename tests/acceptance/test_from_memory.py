"""A replica that remembers a run's rows still sees whatever has changed behind its back."""

import re

import pytest


@pytest.fixture
async def warm(project, replicas, pytestconfig):
    """Calls `send` until the first replica decides from memory. Gives that replica."""

    async def taken():
        scrape = (await project.get("/metrics", via=replicas[0])).text
        return float(re.search(r'from_memory_total{outcome="taken"} (\S+)', scrape)[1])

    roomy = {"max_calls_per_run": 1000, "max_calls_per_minute": 1000}
    await project.tool("send", "communication", policy=roomy)
    await project.tool("pay", "financial", spend={"amount": "/amount", "max_per_day": 10})
    for n in range(100):
        before = await taken()
        await project.call("send", {"n": n}, via=replicas[0])
        # Behind a pooler it never does.
        if pytestconfig.getoption("--pgbouncer") or await taken() == before + 2:
            break
        assert n < 99
    return replicas[0]


async def test_what_its_agent_spent_on_another_replica(project, warm, replicas):
    await project.call("pay", {"amount": 6, "to": "a"}, run="other", via=replicas[1])

    answer = await project.call("pay", {"amount": 6, "to": "b"}, via=warm)

    assert answer["status"] == "limit_exceeded"


async def test_the_same_call_or_key_from_earlier(project, warm):
    first = await project.call("send", {"to": "a"}, key="key", via=warm)

    again = await project.call("send", {"to": "a"}, via=warm)

    assert again["duplicate_of"] == first["call_id"]
    assert (await project.call("send", key="key", via=warm))["status"] == "idempotency_conflict"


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
