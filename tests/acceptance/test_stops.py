"""Why a run stopped, as the API tells it."""

import asyncio

import pytest

from tests.support.gateway import eventually
from tests.support.project import SPEND
from tests.support.upstream import reply

LOOP = "A call was stopped as a loop. Calls 0, 1, 2 and 3 (search) got the same answer each time."


@pytest.fixture
async def loop(project, upstream):
    await project.tool("search", "read_only")
    await project.tool("look", "read_only")
    upstream.script("/search", reply(json={"hits": []}))

    async def five_searches(run="run-1"):
        for _ in range(5):
            await project.call("search", {"q": "4821"}, run=run)

    return five_searches


async def view(project, run="run-1"):
    """A list gives the same reason as the run's own address."""
    alone, listed = await project.get(f"/v1/runs/{run}"), await project.get("/v1/runs")
    assert [each["reason"] for each in listed["items"] if each["id"] == run] == [alone["reason"]]
    return alone


async def stops(project):
    return [(stop["kind"], stop["state"]) for stop in (await view(project))["stops"]]


@pytest.mark.parametrize(
    ("then", "ending"),
    [("close", " host-1 closed it."), ("kill", " host-1 killed it: Stuck"), ("succeed", "")],
)
async def test_a_loop_stays_beside_how_the_run_ended(project, loop, then, ending):
    await loop()

    if then == "succeed":
        assert (await project.call("look"))["progress"]
    else:
        body = {"reason": "Stuck"} if then == "kill" else {}
        await project.post(f"/v1/runs/run-1/{then}", project.host, body)

    run = await view(project)
    assert run["reason"] == LOOP + ending
    assert [step["index"] for step in run["repeated_steps"]] == [0, 1, 2, 3]


async def test_a_spent_budget_stays_beside_how_the_run_ended(project, loop):
    await project.open_run(budget={"max_cost_usd": 1500})
    await project.post("/v1/runs/run-1/usage", project.host, {"cost_usd": 1500})
    await project.post("/v1/runs/run-1/close", project.host, {})

    reason = "The run's budget of $1,500.00 is spent. host-1 closed it."
    assert (await view(project))["reason"] == reason


@pytest.mark.parametrize(
    ("kind", "tool", "policy", "who"),
    [
        ("max_calls_per_run", {}, {"tiers": {"financial": {"max_calls_per_run": 1}}}, "extending"),
        (
            "max_calls_per_run",
            {"policy": {"max_calls_per_run": 1, "on_limit": "escalate"}},
            {},
            "approver",
        ),
        ("max_calls_per_day", {"policy": {"max_calls_per_day": 1}}, {}, "midnight"),
        ("max_calls_per_minute", {"policy": {"max_calls_per_minute": 1}}, {}, "admin"),
        ("spend_cap", {"spend": SPEND | {"max_per_run": 6}}, {}, "Only an admin"),
        ("label_limit", {"limits": {"one": {"max_calls": 1}}}, {}, "admin"),
        ("project_cap", {}, {"project": {"max_calls_per_day": 1}}, "midnight"),
        ("rule", {"rules": {"six": {"when": "args.amount == 6", "then": "refuse"}}}, {}, "admin"),
    ],
)
async def test_a_stop_that_pauses_nothing_is_told_with_who_can_lift_it(
    project, kind, tool, policy, who
):
    await project.tool("pay", "financial", **{"spend": SPEND} | tool)
    await project.tool("look", "read_only")
    await project.policy(**policy)
    await project.call("pay", {"amount": 5})
    assert (await view(project))["reason"] is None

    stopped = await project.call("pay", {"amount": 6})
    # Another tool's call says nothing of this one's limit.
    await project.call("look")

    run = await view(project)
    (stop,) = run["stops"]
    assert (run["state"], stop["kind"], stop["state"]) == ("active", kind, "stands")
    assert (run["reason"], who in stop["remedy"]) == (f"{stop['reason']} {stop['remedy']}", True)
    assert kind == "project_cap" or stop["call_id"] == stopped["call_id"]


@pytest.mark.parametrize("switch", ["agents/agent-1", "project", "tools/look"])
async def test_a_switch_is_told_until_it_is_lifted(project, loop, switch):
    await project.post(f"/v1/{switch}/disable", project.admin, {"reason": "Incident 7"})
    await project.call("look")

    assert (await view(project))["reason"].endswith("Incident 7. An admin can enable it again.")
    await project.post(f"/v1/{switch}/enable", project.admin, {})
    assert ((await view(project))["reason"], await stops(project)) == (None, [("switch", "lifted")])


async def test_a_switch_that_cuts_a_call_off_is_recorded(project, upstream):
    await project.tool("slow", "read_only")
    upstream.script("/slow", reply(delay=60))
    calling = asyncio.create_task(project.call("slow"))

    async def has_arrived():
        return upstream.requests

    await eventually(has_arrived, 60)
    await project.post("/v1/agents/agent-1/disable", project.admin, {})

    assert (await calling)["status"] == "disabled"
    assert await stops(project) == [("switch", "stands")]


async def test_an_extension_says_what_is_still_used_up(project, loop):
    await project.policy(tiers={"read_only": {"max_calls_per_run": 2}})
    await project.open_run(budget={"max_calls": 2})
    for page in range(3):
        await project.call("look", {"page": page})

    half = await project.post("/v1/runs/run-1/extend", project.host, {"max_calls": 50})
    await project.call("look", {"page": 2})
    more = {"tiers": {"read_only": {"max_calls_per_run": 50}}}
    whole = await project.post("/v1/runs/run-1/extend", project.host, more)

    assert half["used_up"] == ["This run may make 2 calls to read_only tools, and has made them."]
    assert (whole["used_up"], whole["reason"]) == ([], None)
    assert await stops(project) == [("budget", "lifted"), ("max_calls_per_run", "lifted")]


async def test_a_reason_stays_as_it_was_when_shadow_mode_changes(project, loop):
    await loop("enforced")
    await project.policy(mode="shadow")
    await loop("shadowed")

    for mode in ("shadow", "enforce"):
        await project.policy(mode=mode)
        assert (await view(project, "enforced"))["reason"].startswith(LOOP)
        assert (await view(project, "shadowed"))["reason"] == LOOP.replace("was", "would have been")
