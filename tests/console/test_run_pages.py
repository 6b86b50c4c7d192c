"""What a run's page says of its stops, and what its forms do, over plain HTTP."""

import pytest

from tests.console.test_pages import listed
from tests.support.upstream import reply


@pytest.mark.parametrize("answer", [reply(json={"hits": []}), reply(404)], ids=["drift", "errors"])
async def test_the_steps_that_repeat_come_first_wherever_they_lie(project, upstream, visit, answer):
    await project.tool("search", "read_only")
    upstream.script("/search", answer)
    await project.call("search", {"q": "order 4821"})
    for ending in ("now", "today", "please", "again", "status", "state", "info"):
        if (await project.call("search", {"q": f"order 4821 {ending}"}))["terminate"]:
            break
    run = await project.get("/v1/runs/run-1")

    # This page of the timeline holds only the first call.
    page = await (await visit(project.approver)).get("/runs/run-1?until=1")

    above = page.text.partition("Budget")[0].partition("The steps that repeat")
    assert "A call was stopped as a loop" in above[0]
    assert len(run["repeated_steps"]) > 3
    for step in run["repeated_steps"]:
        assert f"#{step['index']} search {step['arguments']}" in above[2]


async def test_a_disabled_agent_shows_on_its_runs_before_and_after_its_next_call(project, visit):
    await project.tool("look", "read_only")
    await project.call("look", run=None)
    await project.post("/v1/agents/agent-1/disable", project.admin, {"reason": "Incident 7"})
    visitor = await visit(project.admin)

    before = await visitor.get("/runs/implicit:agent-1")
    await project.call("look", run=None)
    after, runs = await visitor.get("/runs/implicit:agent-1"), await visitor.get("/runs")

    assert "The agent agent-1 is disabled" in before.text
    assert before.buttons[1:] == ["Enable the agent"]
    assert "Incident 7. An admin can enable it again." in after.text
    assert "active, but stopped" in after.text
    assert "active, but stopped" in runs.text


async def test_an_empty_form_resumes_a_run_that_looped_and_says_that_it_added_nothing(
    project, visit
):
    await project.tool("mail", "communication")
    for _ in range(3):
        await project.call("mail")

    by_host = await (await visit(project.host)).post("/runs/run-1/extend")
    by_approver = await (await visit(project.approver)).post("/runs/run-1/extend")

    assert "Nothing was added, and it is still paused." in by_host.text
    assert "Nothing was added, and it has resumed." in by_approver.text


async def test_a_kill_needs_a_reason_and_a_run_that_has_not_ended(project, visit, hold):
    escalation_id, visitor = await hold(), await visit(project.approver)

    blank = await visitor.post("/runs/run-1/kill", {"reason": " "})
    long = await visitor.post("/runs/run-1/kill", {"reason": "x" * 2001})
    await project.post("/v1/runs/run-1/close", project.host, {})
    late = await visitor.post("/runs/run-1/kill", {"reason": "Stuck"})

    assert (blank.code, "Give a reason" in blank.text) == (422, True)
    assert ("Shorten it" in long.text, long.field("reason")) == (True, "x" * 2001)
    assert "already closed" in late.text
    assert (await project.get("/v1/runs/run-1"))["state"] == "closed"
    for path in ("/runs/run-1", f"/escalations/{escalation_id}"):
        assert "Kill the run" not in (await visitor.get(path)).buttons
    for query, code in {
        "run?name=run-1": 409,
        "tool?name=refund": 403,
        "run?name=%00": 422,
    }.items():
        assert (await visitor.get(f"/stop/{query}")).code == code


async def test_a_poll_is_not_folded_into_its_first_answer(project, upstream, visit):
    await project.tool("job", "read_only", polling=True)
    states = ["queued", "queued", "running", "running", "running", "failed", "failed"]
    upstream.script("/job", *(reply(json={"status": state}) for state in states))
    for _ in states:
        await project.call("job")
    await project.post("/v1/runs/run-1/usage", project.host, {"progress": "Told the user"})

    page = await (await visit(project.approver)).get("/runs/run-1")

    unfolded = "".join(part.partition("<details>")[0] for part in page.html.split("</details>"))
    assert all(state in unfolded for state in states)
    assert 'class="fold"' in unfolded


async def test_a_fold_shows_its_last_answer_where_they_differ(project, upstream, visit):
    await project.tool("job", "read_only")
    upstream.script("/job", *(reply(409, json={"message": m}) for m in ("busy", "busy", "gone")))
    for _ in range(3):
        await project.call("job")

    page = await (await visit(project.approver)).get("/runs/run-1")

    fold = page.text.partition("This call, 3 times")[2].partition("Each of the 3 calls")[0]
    first, _, last = fold.partition("It got 2 different answers")
    assert ("busy" in first, "gone" in last) == (True, True)


async def test_a_run_is_found_by_part_of_its_id(project, visit):
    for run in ("Ticket-100%", "ticket-1001", "other"):
        await project.open_run(run.replace("%", "%25"))
    visitor = await visit(project.approver)

    for part, found in {
        "TICKET-100": ["ticket-1001", "Ticket-100%25"],
        "0%": ["Ticket-100%25"],
    }.items():
        assert listed(await visitor.get("/runs", params={"id_part": part}), "runs") == found


async def test_costs_have_one_format_and_held_calls_that_are_left_out_are_told(
    project, visit, hold
):
    await project.open_run(budget={"max_cost_usd": 2000})
    await project.post("/v1/runs/run-1/usage", project.host, {"cost_usd": 1234.5})
    for amount in range(201, 207):
        await hold(amount)
    visitor = await visit(project.approver)

    page = await visitor.get("/runs/run-1")

    assert "Cost $1,234.50 of $2,000.00" in page.text
    assert "$1,234.50" in (await visitor.get("/runs")).text
    assert "More of its calls wait in the Inbox" in page.text
