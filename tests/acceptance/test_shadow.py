"""Shadow mode lets through what loop rules, call limits and budgets would stop, and no more."""

import pytest

from tests.support.project import SPEND
from tests.support.upstream import reply


@pytest.fixture(autouse=True)
async def shadow(project):
    await project.tool("look", "read_only")
    await project.policy(mode="shadow")


async def statuses(project, tool, *arguments):
    return [(await project.call(tool, each))["status"] for each in arguments]


async def would_have_been(project):
    calls = (await project.get("/v1/runs/run-1/calls"))["items"]
    return [[stop["status"] for stop in call["shadow"]] for call in calls]


@pytest.mark.parametrize(
    ("tier", "stop"), [("read_only", "loop_detected"), ("mutation", "pending_approval")]
)
async def test_a_loop_runs_on_and_is_recorded(project, upstream, tier, stop):
    await project.tool("act", tier, idempotent=True)
    upstream.script("/act", reply(json={"ok": True}))

    answers = [await project.call("act") for _ in range(9)]

    assert {(answer["status"], answer["terminate"]) for answer in answers} == {("ok", False)}
    assert (len(upstream.requests), await project.escalations()) == (9, [])
    stops = await would_have_been(project)
    assert (stops[0], stops[-1]) == ([], [stop])
    run = await project.get("/v1/runs/run-1")
    assert (run["state"], run["shadow_stops"]) == ("active", stops.count([stop]))
    assert (await project.get("/v1/agents"))["items"][0]["stopped_runs"] == 0


@pytest.mark.parametrize(
    ("policy", "stop"),
    [
        ({"profiles": {"default": {"max_calls": 1}}}, "budget_exceeded"),
        ({"tiers": {"read_only": {"max_calls_per_run": 1}}}, "limit_exceeded"),
        (
            {"tiers": {"read_only": {"max_calls_per_run": 1, "on_limit": "escalate"}}},
            "pending_approval",
        ),
    ],
)
async def test_a_budget_or_a_call_limit_is_only_recorded_until_it_is_enforced(
    project, policy, stop
):
    await project.policy(**policy)

    assert await statuses(project, "look", {"n": 1}, {"n": 2}) == ["ok", "ok"]
    assert await would_have_been(project) == [[], [stop]]

    await project.policy(mode="enforce")
    assert await statuses(project, "look", {"n": 3}) == [stop]


async def test_a_hosts_report_past_the_budget_pauses_nothing(project):
    await project.open_run(budget={"max_tokens": 10})

    view = await project.post("/v1/runs/run-1/usage", project.host, {"tokens": 20})

    assert (view["state"], await statuses(project, "look", {})) == ("active", ["ok"])
    assert await would_have_been(project) == [["budget_exceeded"]]


async def test_a_repeated_write_stays_a_duplicate(project, upstream):
    await project.tool("mail", "communication")

    assert await statuses(project, "mail", {}, {}, {}, {}) == ["ok"] + ["duplicate"] * 3
    assert len(upstream.requests) == 1
    assert await would_have_been(project) == [[], [], ["pending_approval"], ["pending_approval"]]


async def test_approvals_caps_rates_and_switches_still_hold(project):
    await project.tool("pay", "financial", spend=SPEND | {"max_per_call": 1000})
    await project.tool("daily", "read_only", policy={"max_calls_per_day": 1})
    await project.tool("rated", "read_only", policy={"max_calls_per_minute": 1})
    await project.post("/v1/tools/look/disable", project.admin)

    assert await statuses(project, "pay", {"amount": 500}, {"amount": 5000}) == [
        "pending_approval",
        "limit_exceeded",
    ]
    assert await statuses(project, "daily", {"n": 1}, {"n": 2}) == ["ok", "limit_exceeded"]
    assert await statuses(project, "rated", {"n": 1}, {"n": 2}) == ["ok", "rate_limited"]
    assert await statuses(project, "look", {}) == ["disabled"]
    await project.post("/v1/runs/run-1/kill", project.admin)
    assert await statuses(project, "pay", {"amount": 5}) == ["run_stopped"]
