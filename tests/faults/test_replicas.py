"""A replica can die or freeze at any line."""

import asyncio

import aiohttp
import pytest

from gateway.database.connection import connect
from tests.support.gateway import Gateway, eventually
from tests.support.project import SPEND
from tests.support.upstream import hang, reply

PAYMENT = {"amount": 20}


async def interrupt(project, replica, tool, stop):
    """Start a call on `replica`, and stop that replica once the upstream has the request."""
    sending = asyncio.create_task(project.call(tool, PAYMENT, key=tool, via=replica))
    await project.upstream.wait_for(f"/{tool}")
    stop()
    return sending


async def test_a_payment_whose_replica_is_killed_goes_to_a_person(
    project, upstream, gateway, clock
):
    """With the default lease, and a clock that moves on by less than a minute."""
    await project.tool("pay", "financial", spend=SPEND)
    upstream.script("/pay", hang(), reply(json={"paid": True}))
    async with Gateway(gateway.database_url) as victim:
        with pytest.raises(aiohttp.ClientError):
            await (await interrupt(project, victim, "pay", victim.kill))
    assert (await project.call("pay", PAYMENT))["status"] == "in_progress"

    await clock.advance(21)
    (escalation,) = await eventually(project.escalations)

    assert escalation["kind"] == "outcome_unknown"
    by_key = await project.call("pay", PAYMENT, key="pay")
    assert (by_key["status"], by_key["executed"]) == ("outcome_unknown", "unknown")
    anew = await project.call("pay", PAYMENT, key="fresh", run="another")
    assert (anew["status"], anew["escalation_id"]) == ("pending_approval", escalation["id"])
    assert (await project.decide(anew, "resolve", executed=False)).code == 409
    assert len(upstream.requests) == 1

    await clock.advance(31)
    assert (await project.decide(anew, "resolve", executed=False)).code == 200
    assert (await project.call("pay", PAYMENT, key="pay"))["status"] == "ok"
    assert len(upstream.requests) == 2


async def test_a_keyed_payment_is_resumed_under_its_first_id(project, upstream, victim):
    await project.tool("pay", "financial", spend=SPEND, upstream={"idempotency_header": "Key"})
    upstream.script("/pay", hang(), reply(json={"paid": True}))
    with pytest.raises(aiohttp.ClientError):
        await (await interrupt(project, victim, "pay", victim.kill))
    call_id = upstream.requests[0].headers["Key"]
    assert (await project.becomes(call_id, "timeout"))["executed"] == "unknown"

    resumed = await project.call("pay", PAYMENT)

    assert (resumed["status"], resumed["call_id"]) == ("ok", call_id)
    assert [request.headers["Key"] for request in upstream.requests] == [call_id] * 2


async def test_a_call_outlives_its_lease_while_its_replica_lives(project, upstream, victim):
    await project.tool("pay", "financial", spend=SPEND)
    upstream.script("/pay", reply(json={"paid": True}, delay=4.5))

    answer = await project.call("pay", PAYMENT, via=victim)

    assert (answer["status"], answer["escalation_id"]) == ("ok", None)


async def test_a_frozen_replica_reports_late_and_the_truth_wins(project, upstream, victim, clock):
    """One payment is still unknown by then. A person has got the other one wrong."""
    answered = asyncio.Event()
    for tool in ("waiting", "misjudged"):
        await project.tool(tool, "financial", spend=SPEND)
        upstream.script(f"/{tool}", reply(json={"paid": True}, until=answered))
    first = await interrupt(project, victim, "waiting", lambda: None)
    second = await interrupt(project, victim, "misjudged", victim.freeze)
    answered.set()
    await clock.advance(60)

    async def both_escalated():
        return len(await project.escalations()) == 2

    await eventually(both_escalated)
    misjudged = await project.call("misjudged", PAYMENT, key="misjudged")
    assert (await project.decide(misjudged, "resolve", executed=False)).code == 200
    victim.thaw()

    assert [answer["status"] for answer in await asyncio.gather(first, second)] == ["ok", "ok"]
    assert await project.escalations() == []
    alarms = (await project.get("/v1/audit?action=escalation.contradicted"))["items"]
    assert [alarm["detail"]["call_id"] for alarm in alarms] == [misjudged["call_id"]]
    assert (await project.call("misjudged", PAYMENT))["status"] == "duplicate"
    assert len(upstream.requests) == 2


async def test_a_replica_that_is_told_to_stop_finishes_its_write(project, upstream, victim):
    await project.tool("pay", "financial", spend=SPEND)
    upstream.script("/pay", reply(json={"paid": True}, delay=1))

    answer = await (await interrupt(project, victim, "pay", victim.process.terminate))

    assert answer["status"] == "ok"
    assert (await project.get(f"/v1/calls/{answer['call_id']}"))["status"] == "ok"


async def test_a_locked_agent_stalls_nobody_else(project, gateway):
    await project.tool("read", "read_only")
    assert (await project.call("read"))["status"] == "ok"
    neighbour = project.token("neighbour", "agent")
    frozen = await connect(gateway.database_url)
    try:
        await frozen.execute("BEGIN")
        await frozen.execute("SELECT FROM agents WHERE project = $1 FOR UPDATE", project.name)
        stalled = asyncio.create_task(project.call("read", via=gateway))
        for page in range(5):
            answer = await project.call(
                "read", {"page": page}, run="n", token=neighbour, via=gateway
            )
            assert answer["status"] == "ok"
        assert not stalled.done()
    finally:
        await frozen.close()
    assert (await stalled)["status"] == "ok"


async def test_a_call_that_the_database_rejects_fails_alone(project, upstream, gateway, clock):
    for tool in ("good", "poisoned"):
        await project.tool(tool, "read_only")
    await clock.connection.execute(
        "ALTER TABLE calls ADD CONSTRAINT poison CHECK (tool <> 'poisoned') NOT VALID"
    )
    tools = ["good"] * 10 + ["poisoned"] + ["good"] * 10
    try:
        answers = await asyncio.gather(
            *(project.call(tool, {"n": n}, via=gateway) for n, tool in enumerate(tools))
        )
    finally:
        await clock.connection.execute("ALTER TABLE calls DROP CONSTRAINT poison")

    assert [answer["status"] == "ok" for answer in answers] == [tool == "good" for tool in tools]
    assert upstream.seen("/poisoned") == []


@pytest.mark.parametrize(
    ("killed", "status"), [("first", "outcome_unknown"), ("second", "run_stopped")]
)
async def test_a_write_resumed_from_another_run_is_cut_by_either_kill(
    project, upstream, killed, status
):
    keyed, policy = {"idempotency_header": "Idempotency-Key"}, {"max_attempts": 1}
    await project.tool("pay", "financial", spend=SPEND, upstream=keyed, policy=policy)
    upstream.script("/pay", reply(503), hang())
    assert (await project.call("pay", PAYMENT, run="first"))["retryable"]
    resumed = asyncio.create_task(project.call("pay", PAYMENT, run="second"))
    await upstream.wait_for("/pay", 2)

    await project.post(f"/v1/runs/{killed}/kill", project.host)

    answer = await asyncio.wait_for(resumed, 20)
    assert (answer["status"], answer["executed"]) == (status, "unknown")
    assert answer["terminate"] is (killed == "second")
