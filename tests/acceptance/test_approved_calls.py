"""An approved call passes the checks that a new one does, and ends with its run."""

import asyncio
from collections import Counter

import pytest

from tests.support.gateway import Gateway, eventually
from tests.support.project import SPEND, Project
from tests.support.upstream import reply

LOCAL = {"kind": "local"}
PAYMENT = {"amount": 500}


async def hold_three(project):
    await project.tool("pay", "financial", spend=SPEND)
    return [await project.call("pay", {"amount": 500 + n}) for n in range(3)]


async def outcomes(project, held, action="approve"):
    return Counter([(await project.decide(call, action))["outcome"]["status"] for call in held])


@pytest.mark.parametrize(
    "cap",
    [
        {"project": {"max_calls_per_day": 1}},
        {"tiers": {"financial": {"max_calls_per_day": 1}}},
        {"tiers": {"financial": {"max_calls_per_run": 1}}},
    ],
    ids=["project", "agent", "run"],
)
async def test_a_lowered_cap_holds_for_approvals_and_retries(project, upstream, cap):
    await project.policy(project={"max_calls_per_day": 10})
    held = await hold_three(project)
    await project.policy(**cap)

    assert await outcomes(project, held) == {"ok": 1, "limit_exceeded": 2}
    assert await outcomes(project, held[:2], "retry") == {"limit_exceeded": 2}
    assert len(upstream.requests) == 1


async def test_calls_held_yesterday_count_against_todays_cap(project, upstream, clock):
    await clock.next_day()
    await clock.advance(12 * 3600)
    await project.policy(project={"max_calls_per_day": 3})
    held = await hold_three(project)
    await clock.next_day()
    for amount in (1, 2):
        await project.call("pay", {"amount": amount})

    assert await outcomes(project, held) == {"ok": 1, "limit_exceeded": 2}


async def test_a_retry_is_one_more_call_for_the_project(project, upstream):
    await project.policy(project={"max_calls_per_day": 2})
    await project.tool("pay", "financial", spend=SPEND)
    upstream.script("/pay", reply(402))
    held = await project.call("pay", PAYMENT)

    ends = [(await project.decide(held, do))["outcome"] for do in ("approve", "retry", "retry")]

    assert [end["status"] for end in ends] == ["tool_error", "tool_error", "limit_exceeded"]


async def test_a_denial_gives_its_place_in_the_projects_cap_back(project):
    await project.policy(project={"max_calls_per_day": 3})
    held = await hold_three(project)
    assert (await project.call("pay", {"amount": 1}))["status"] == "limit_exceeded"

    await project.decide(held[0], "deny", reason="No")

    assert (await project.call("pay", {"amount": 1}))["status"] == "ok"


async def test_approvals_wait_for_room_in_the_minute(project, upstream, clock):
    held = await hold_three(project)
    await project.policy(tiers={"financial": {"max_calls_per_minute": 2}})
    for call in held:
        await project.post(f"/v1/escalations/{call['escalation_id']}/approve", project.approver)
    assert upstream.requests == []

    await clock.advance(61)
    await upstream.wait_for("/pay", 2)
    await asyncio.sleep(1)
    assert len(upstream.requests) == 2
    await clock.advance(61)
    await upstream.wait_for("/pay", 3)


@pytest.mark.parametrize("cap", ["max_in_flight_per_tool", "max_in_flight_per_agent"])
async def test_approvals_take_their_turn_under_a_cap_on_calls_in_flight(
    postgres, http, upstream, cap
):
    in_flight, most = 0, 0

    async def slowly(request):
        nonlocal in_flight, most
        in_flight += 1
        most = max(most, in_flight)
        response = await reply(json="done", delay=0.2)(request)
        in_flight -= 1
        return response

    async with Gateway(await postgres.create_database(), **{cap: 2}) as gateway:
        project = Project(http, [gateway], upstream)
        roomy = {"max_calls_per_run": 12, "max_calls_per_minute": 12}
        await project.tool("grant", "admin", policy=roomy)
        upstream.script("/grant", slowly)
        held = [await project.call("grant", {"n": n}) for n in range(12)]

        waiting = [asyncio.create_task(project.call("grant", {"n": n}, wait=60)) for n in range(2)]
        await asyncio.sleep(0.3)

        approved = await asyncio.gather(*(project.decide(call, "approve") for call in held))
        assert [(await each)["status"] for each in waiting] == ["ok", "ok"]

    assert [each["outcome"]["status"] for each in approved] == ["ok"] * 12
    assert (most, len(upstream.requests)) == (2, 12)


@pytest.mark.parametrize("end", ["kill", "close"])
async def test_an_approved_local_call_is_cancelled_when_its_run_ends(project, end):
    await project.tool("pay", "financial", spend=SPEND | {"max_per_day": 500}, upstream=LOCAL)
    held = await project.call("pay", PAYMENT)
    await project.decide(held, "approve")

    await project.post(f"/v1/runs/run-1/{end}", project.host)

    assert (await project.get(f"/v1/calls/{held['call_id']}"))["status"] == "denied"
    assert [e["decided_by"] for e in await project.escalations("cancelled")] == ["host-1"]
    anew = await project.call("pay", PAYMENT, run="run-2")
    await project.decide(anew, "approve")
    assert (await project.call("pay", PAYMENT, run="run-2"))["status"] == "proceed"


async def test_a_local_call_approved_after_a_close_runs_only_for_a_host_that_waits(project, clock):
    await project.tool("wipe", "admin", upstream=LOCAL)
    awaited, left = [await project.call("wipe", {"n": n}) for n in range(2)]
    await project.post("/v1/runs/run-1/close", project.agent)
    waiting = asyncio.create_task(project.call("wipe", {"n": 0}, wait=30))

    for call in (left, awaited):
        await project.decide(call, "approve", wait=0)

    assert (await waiting)["status"] == "proceed"
    await clock.advance(5)
    await project.becomes(left["call_id"], "denied")


@pytest.mark.parametrize("key", [None, "k"])
@pytest.mark.parametrize(("killed", "alive"), [("run-1", "run-2"), ("run-2", "run-1")])
async def test_of_two_runs_that_wait_for_a_payment_only_the_killed_one_hears_so(
    project, upstream, killed, alive, key
):
    await project.tool("pay", "financial", spend=SPEND)

    def pay(run):
        return project.call("pay", PAYMENT, run=run, key=key and f"{key}-{run}")

    for run in ("run-1", "run-2"):
        await pay(run)
    await project.post(f"/v1/runs/{killed}/kill", project.host)

    stopped, going_on = await pay(killed), await pay(alive)

    assert (killed in stopped["message"], stopped["executed"]) == (True, "no")
    assert not stopped["retryable"]
    assert (going_on["status"], going_on["terminate"]) == ("pending_approval", False)
    await project.decide(going_on, "approve")
    assert ((await pay(alive))["status"], len(upstream.requests)) == ("ok", 1)


async def test_a_run_that_is_waiting_on_a_killed_runs_call_asks_anew(project):
    await project.tool("pay", "financial", spend=SPEND)
    held = await project.call("pay", PAYMENT)
    waiting = asyncio.create_task(project.call("pay", PAYMENT, run="run-2", wait=30))

    async def has_joined():
        return (await project.get("/v1/runs/run-2")).code == 200

    await eventually(has_joined)
    await project.post("/v1/runs/run-1/kill", project.host)

    answer = await waiting
    assert (answer["status"], answer["run_id"]) == ("pending_approval", "run-2")
    assert answer["call_id"] != held["call_id"]


async def test_an_agent_that_joined_a_disabled_agents_call_asks_anew(project):
    await project.tool("pay", "financial", spend=SPEND)
    await project.open_run(agents=["agent-1", "agent-2"])
    other = project.token("agent-2", "agent", tiers=["financial"])
    held, _ = [await project.call("pay", PAYMENT, token=token) for token in (project.agent, other)]
    await project.post("/v1/agents/agent-1/disable", project.admin)
    await project.decide(held, "approve")

    answer = await project.call("pay", PAYMENT, token=other)

    assert (answer["status"], answer["terminate"]) == ("pending_approval", False)


async def test_a_retry_has_to_fit_what_is_left_of_the_budget(project, upstream):
    await project.tool("pay", "financial", spend=SPEND, cost_usd=1, policy={"max_attempts": 1})
    await project.open_run(budget={"max_cost_usd": 1})
    upstream.script("/pay", reply(429), reply(json="paid"))
    held = await project.call("pay", PAYMENT)
    await project.decide(held, "approve")
    assert (await project.call("pay", {"amount": 1}))["status"] == "ok"

    assert (await project.decide(held, "retry"))["outcome"]["status"] == "budget_exceeded"
