"""Kill switches for a run, an agent, a tool and a project."""

import asyncio
from functools import partial
from urllib.parse import quote

import pytest

from tests.support.gateway import eventually
from tests.support.project import SPEND, Project
from tests.support.upstream import hang, reply

SWITCHES = {
    "run": "/v1/runs/run-1/kill",
    "agent": "/v1/agents/agent-1/disable",
    "tool": "/v1/tools/look/disable",
    "project": "/v1/project/disable",
}
# Longer than any test may take, so only a switch can end a call to an upstream that hangs.
PATIENT = {"timeout_seconds": 3600}


async def throw(project, path, **options):
    answer = await project.post(path, project.admin, {"reason": "It went astray"}, **options)
    assert answer.code == 200, answer


async def answered(*calls):
    async with asyncio.timeout(30):
        return await asyncio.gather(*calls)


@pytest.mark.parametrize(
    ("switch", "status", "terminate", "spared"),
    [
        ("run", "run_stopped", True, {"run", "agent"}),
        ("agent", "disabled", True, {"agent"}),
        ("tool", "disabled", False, {"tool"}),
        ("project", "disabled", True, set()),
    ],
)
async def test_a_switch_holds_for_the_next_call_on_every_replica_and_reaches_no_further(
    project, replicas, upstream, switch, status, terminate, spared
):
    await project.tool("look", "read_only")
    await project.tool("peek", "read_only")
    for replica in replicas:
        await project.call("look", via=replica)

    await throw(project, SWITCHES[switch], via=replicas[0])

    for replica in reversed(replicas):
        answer = await project.call("look", via=replica)
        assert (answer.code, answer["status"], answer["executed"]) == (403, status, "no")
        assert (answer["terminate"], answer["retryable"]) == (terminate, False)
        assert "It went astray" in answer["message"]
    assert len(upstream.requests) == 2
    others = {
        "run": await project.call("look", run="run-2"),
        "agent": await project.call("look", run="run-3", token=project.token("agent-2", "agent")),
        "tool": await project.call("peek"),
    }
    assert {name for name, answer in others.items() if answer["status"] == "ok"} == spared


@pytest.mark.parametrize("switch", ["agent", "tool", "project"])
async def test_enabling_lets_the_very_next_call_through(project, replicas, switch):
    await project.tool("look", "read_only")
    await throw(project, SWITCHES[switch])
    assert (await project.call("look", key="k", via=replicas[1]))["status"] == "disabled"

    await throw(project, SWITCHES[switch].replace("disable", "enable"), via=replicas[0])

    assert (await project.call("look", key="k", via=replicas[1]))["status"] == "ok"


async def test_an_agent_is_listed_as_disabled_whatever_its_subject(project):
    await project.tool("look", "read_only")
    sub = "spiffe://prod/bot"

    await throw(project, f"/v1/agents/{quote(sub, safe='')}/disable")

    answer = await project.call("look", token=project.token(sub, "agent"))
    [agent] = (await project.get("/v1/agents"))["items"]
    assert (answer["status"], agent["agent"], agent["disabled"]) == ("disabled", sub, True)


@pytest.mark.parametrize(
    ("switch", "status", "terminate"),
    [
        ("run", "run_stopped", True),
        ("agent", "disabled", True),
        ("tool", "disabled", False),
        ("project", "disabled", True),
    ],
)
async def test_a_read_in_flight_is_cut_from_another_replica(
    project, replicas, upstream, switch, status, terminate
):
    await project.tool("look", "read_only", policy=PATIENT)
    upstream.script("/look", hang())
    call = asyncio.create_task(project.call("look", via=replicas[1]))
    await upstream.wait_for("/look")

    await throw(project, SWITCHES[switch], via=replicas[0])

    [answer] = await answered(call)
    assert (answer["status"], answer["terminate"], answer["executed"]) == (status, terminate, "no")
    assert (await project.get(f"/v1/calls/{answer['call_id']}"))["status"] == status
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("switch", "heard"),
    [(SWITCHES["run"], "run_stopped"), ("/v1/tools/pay/disable", "outcome_unknown")],
)
async def test_a_cut_write_is_an_unknown_outcome_that_only_a_person_settles(
    project, replicas, upstream, switch, heard
):
    await project.tool("pay", "financial", spend=SPEND, policy=PATIENT)
    upstream.script("/pay", hang())
    call = asyncio.create_task(project.call("pay", {"amount": 5}, via=replicas[1]))
    await upstream.wait_for("/pay")

    await throw(project, switch, via=replicas[0])

    [answer] = await answered(call)
    assert (answer["status"], answer["executed"], answer["retryable"]) == (heard, "unknown", False)
    recorded = await project.get(f"/v1/calls/{answer['call_id']}")
    assert (recorded["status"], recorded["executed"]) == ("outcome_unknown", "unknown")
    assert [escalation["kind"] for escalation in await project.escalations()] == ["outcome_unknown"]
    await throw(project, "/v1/tools/pay/enable")
    assert (await project.call("pay", {"amount": 5}, run="run-2"))["status"] == "pending_approval"
    assert len(upstream.requests) == 1


async def test_a_write_cut_while_it_waits_to_retry_surely_had_no_effect(project, upstream):
    await project.tool("save", "mutation", policy={"max_attempts": 20})
    upstream.script("/save", reply(429, headers={"Retry-After": "5"}))
    call = asyncio.create_task(project.call("save"))
    await upstream.wait_for("/save")

    await throw(project, SWITCHES["run"])

    [answer] = await answered(call)
    assert (answer["status"], answer["executed"]) == ("run_stopped", "no")


async def test_a_kill_cuts_only_its_own_runs_calls(project, http, replicas, upstream):
    neighbour, release = Project(http, replicas, upstream), asyncio.Event()
    for each in (project, neighbour):
        await each.tool("look", "read_only", policy=PATIENT)
    upstream.script("/look", reply(json="done", until=release))
    doomed, *spared = (
        asyncio.create_task(each.call("look", run=run, via=replicas[1]))
        for each, run in ((project, "run-1"), (project, "closed"), (neighbour, "run-1"))
    )
    await upstream.wait_for("/look", 3)

    await project.post("/v1/runs/closed/close", project.host)
    await throw(project, SWITCHES["run"])
    await answered(doomed)
    release.set()

    assert [answer["status"] for answer in await answered(*spared)] == ["ok", "ok"]


async def test_an_approved_call_in_flight_is_cut_too(project, upstream):
    await project.tool("wipe", "admin", policy=PATIENT)
    upstream.script("/wipe", hang())
    held = await project.call("wipe")
    await project.post(f"/v1/escalations/{held['escalation_id']}/approve", project.approver)
    await upstream.wait_for("/wipe")

    await throw(project, SWITCHES["project"])

    assert (await project.becomes(held["call_id"], "outcome_unknown"))["executed"] == "unknown"


async def test_a_switch_with_no_reason_is_listed_with_null(project):
    await project.post("/v1/agents/a/disable", project.admin)
    await project.post("/v1/agents/b/disable", project.admin, {"reason": "Leaks"})

    assert [s["reason"] for s in (await project.get("/v1/switches"))["items"]] == [None, "Leaks"]


async def test_a_killed_runs_open_write_is_not_sent_again_from_another_run(project, upstream):
    upstream.script("/pay", reply(503))
    keyed, once = {"idempotency_header": "Idempotency-Key"}, {"max_attempts": 1}
    await project.tool("pay", "financial", spend=SPEND, upstream=keyed, policy=once)
    left_open = await project.call("pay", {"amount": 20})
    await throw(project, SWITCHES["run"])

    again = await project.call("pay", {"amount": 20}, run="another")

    assert (left_open["retryable"], again["status"]) == (True, "pending_approval")
    assert [found["kind"] for found in await project.escalations()] == ["outcome_unknown"]
    assert len(upstream.requests) == 1


async def test_a_switch_and_a_revocation_wait_for_no_edit(project, gateway, clock):
    """More edits than a replica has connections are stuck, behind a lock on one tool."""
    await project.tool("pay", "mutation")
    tools = [{"name": "pay", "tier": "admin", "upstream": {"kind": "local"}}]
    stuck = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    async with clock.connection.transaction():
        await clock.connection.execute(
            "SELECT FROM tools WHERE project = $1 FOR UPDATE", project.name
        )
        apply = partial(project.post, "/v1/manifests", project.admin, {"tools": tools}, via=gateway)
        applying = asyncio.gather(*(apply() for _ in range(8)))
        await eventually(lambda: clock.connection.fetchval(stuck))

        disabled = await project.post("/v1/project/disable", project.admin, via=gateway)
        answer = await project.call("pay", via=gateway)
        revoked = await project.post("/v1/revocations", project.admin, {"sub": "a"}, via=gateway)

        assert (disabled.code, answer["status"], revoked.code) == (200, "disabled", 201)
        assert not applying.done()
    assert {applied.code for applied in await applying} == {200}
