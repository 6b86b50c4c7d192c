"""The Overview counts each run and each call once."""

import re
from decimal import Decimal

from tests.support.project import SPEND
from tests.support.upstream import reply


async def overview(project, visit, days=1):
    return (await (await visit(project.approver)).get(f"/overview?days={days}")).text


async def test_a_run_that_hits_limits_is_counted_once(project, visit):
    await project.tool("look", "read_only")
    await project.tool("once", "read_only", policy={"max_calls_per_run": 1})
    await project.open_run(budget={"max_calls": 1})
    await project.call("once")
    for page in range(3):
        assert (await project.call("look", {"page": page}))["status"] == "budget_exceeded"
        await project.post("/v1/runs/run-1/extend", project.host, {"max_calls": 1})
        await project.call("once", {"page": page})
    for page in range(3):
        await project.call("once", {"page": page}, run="at-a-tiers-limit")
    for run in ("calm", "quiet"):
        await project.call("look", run=run)

    text = await overview(project, visit)

    assert "Runs that hit a limit2 50.0% of those opened" in text
    assert "A limit on calls in a run2 runsIts budget1 run" in text


async def test_an_implicit_run_counts_once_a_day_and_no_share_passes_the_whole(
    project, visit, clock
):
    await project.tool("pay", "financial", spend=SPEND | {"max_per_call": 5})
    for _ in range(2):
        await clock.next_day()
        for amount in (6, 7):
            await project.call("pay", {"amount": amount}, run=None)

    assert "Runs that hit a limit1 Some were opened earlier" in await overview(project, visit)
    assert "A spend cap2 runs" in await overview(project, visit, days=7)


async def test_the_totals_equal_a_recount_of_the_calls(project, upstream, visit):
    await project.tool("mail", "communication", cost_usd=1)
    await project.tool("note", "communication", cost_usd=10, policy={"mode": "shadow"})
    await project.tool("pay", "financial", cost_usd=100, spend=SPEND)
    await project.tool("search", "read_only", cost_usd=0.01)
    await project.tool("find", "read_only", cost_usd=0.001, policy={"mode": "shadow"})
    for tool in ("search", "find"):
        upstream.script(f"/{tool}", reply(json={"hits": []}))
        for _ in range(6):
            await project.call(tool, run=tool)
    *_, held = [await project.call("mail", run="approved") for _ in range(3)]
    assert (await project.decide(held, "approve"))["outcome"]["status"] == "ok"
    for _ in range(4):
        await project.call("note", run="shadow-duplicate")
    denied = await project.call("pay", {"amount": 500}, run="denied")
    await project.decide(denied, "deny", reason="No.")
    for _ in range(3):
        assert (await project.call("pay", {"amount": 500}, run="denied"))["status"] == "denied"

    text = await overview(project, visit)

    calls = (await project.get("/v1/calls"))["items"]
    prices = {
        "mail": 1,
        "note": 10,
        "pay": 100,
        "search": Decimal("0.01"),
        "find": Decimal("0.001"),
    }

    def cost(calls):
        return sum(prices[call["tool"]] for call in calls)

    def figures(pattern):
        return tuple(map(Decimal, re.search(pattern, text).groups()))

    looping = [
        call
        for call in calls
        if call["loop"] and call["loop"]["severity"] != "low" and call["status"] != "duplicate"
    ]
    ran = [call for call in looping if call["attempts"]]
    unsent = [c for c in calls if c["status"] in ("duplicate", "loop_detected")]
    unsent += [c for c in calls if c["call_id"] == denied["call_id"]]
    shadowed = [call for call in calls if call["shadow"] and call["attempts"]]
    assert (len(looping), len(unsent), len(shadowed)) == (9, 7, 2)
    assert figures(r"in loops(\d+)Those that ran cost \$([\d.]+)") == (len(looping), cost(ran))
    assert figures(r"prevented(\d+)They would have cost \$([\d.]+)") == (len(unsent), cost(unsent))
    assert figures(r"AgentCallsCost agent-1 (\d+) \$([\d.]+)") == (len(shadowed), cost(shadowed))
    assert "pay 0001 500" in text
    assert (await project.get("/v1/runs/shadow-duplicate"))["shadow_stops"] == 0


async def test_a_cut_list_says_so(project, visit):
    await project.policy(tiers={"read_only": {"max_calls_per_run": 0}})
    for number in range(11):
        await project.tool(f"look_{number}", "read_only")
        await project.call(f"look_{number}", run=f"run-{number}")

    assert "These are the top 10 of 11 tools." in await overview(project, visit)
