"""What is done about a loop, from the first warning to a person's decision."""

from decimal import Decimal

import pytest

from tests.support.project import SPEND
from tests.support.upstream import reply

QUERY = {"query": "order 4821"}


@pytest.fixture(autouse=True)
async def tools(project, upstream):
    await project.tool("search", "read_only")
    await project.tool("look", "read_only")
    upstream.script("/search", reply(json={"hits": []}))


async def search(project, **options):
    return await project.call("search", QUERY, **options)


async def until_stopped(project, tool="search", arguments=QUERY, **options):
    """Every answer to the same call, up to the first that is not `ok`."""
    answers = []
    while not answers or answers[-1]["status"] == "ok":
        assert len(answers) < 12
        answers.append(await project.call(tool, arguments, **options))
    return answers


async def run(project):
    return await project.get("/v1/runs/run-1", project.host)


async def extend(project, token):
    return await project.post("/v1/runs/run-1/extend", token, {"max_calls": 10})


@pytest.fixture
async def escalated(project):
    """The third refusal."""
    await until_stopped(project)
    await search(project)
    return await search(project)


async def test_repeats_with_new_results_run_and_are_only_recorded(project):
    answers = [await project.call("look") for _ in range(8)]

    assert {(a["status"], a["progress"], a["loop"]) for a in answers} == {("ok", True, None)}
    last = (await project.get("/v1/runs/run-1/calls"))["items"][-1]
    assert last["loop"]["severity"] == "low"


async def test_repeats_with_nothing_new_are_warned_and_then_refused(project, upstream):
    first, *_, warned, refused = answers = await until_stopped(project)

    assert (first["progress"], first["loop"], first["next_action"]) == (True, None, None)
    assert (warned["progress"], warned["result"]) == (False, {"hits": []})
    assert (warned["loop"]["severity"], warned["terminate"]) == ("moderate", False)
    assert "Change your approach" in warned["next_action"]
    assert (refused.code, refused["status"], refused["executed"]) == (403, "loop_detected", "no")
    assert (refused["terminate"], refused["retryable"]) == (True, False)
    assert (refused["loop"]["severity"], refused["loop"]["kind"]) == ("high", "repeat")
    assert {step["tool"] for step in refused["loop"]["steps"]} == {"search"}
    assert "search" in refused["message"]
    assert len(upstream.requests) == len(answers) - 1
    assert ((await run(project))["state"], await project.escalations()) == ("active", [])


@pytest.mark.parametrize("by", ["agent", "host"])
async def test_progress_starts_the_ladder_afresh_and_the_stop_stays_on_record(project, by):
    await until_stopped(project)
    await search(project)

    if by == "agent":
        assert (await project.call("look"))["progress"]
    else:
        await project.post("/v1/runs/run-1/usage", project.host, {"progress": "Order filed"})

    view = await run(project)
    assert [(stop["kind"], stop["state"]) for stop in view["stops"]] == [("loop", "passed")]
    assert view["last_progress"]["what"] == {"agent": "look", "host": "Order filed"}[by]
    first, *_, refused = await until_stopped(project)
    assert (first["status"], refused["escalation_id"]) == ("ok", None)


async def test_the_third_refusal_pauses_the_run_and_asks_a_person(project, escalated):
    later = [await search(project), await project.call("look")]

    assert (escalated["status"], escalated["terminate"]) == ("loop_detected", True)
    [escalation] = await project.escalations()
    assert (escalation["id"], escalation["kind"]) == (escalated["escalation_id"], "loop")
    assert (escalation["call"]["arguments"], escalation["loop"]["kind"]) == (QUERY, "repeat")
    assert [answer["status"] for answer in later] == ["run_paused"] * 2
    assert "approver" in later[1]["message"]
    assert (await run(project))["usage"]["turned_away"] == 2
    assert (await project.get("/v1/agents"))["items"][0]["stopped_runs"] == 1


async def test_a_stopped_run_says_why_what_repeats_and_where_it_last_got_anywhere(project):
    await project.call("look")
    await until_stopped(project)
    for _ in range(2):
        await search(project)

    view = await run(project)

    assert (view["state"], view["loop"]["kind"]) == ("paused", "repeat")
    assert "loop" in view["reason"]
    assert (view["last_progress"]["index"], view["last_progress"]["what"]) == (1, "search")
    assert len(view["repeated_steps"]) > 1
    for step in view["repeated_steps"]:
        assert (step["tool"], step["status"]) == ("search", "ok")
        assert ("order 4821" in step["arguments"], "hits" in step["answer"]) == (True, True)


async def test_approving_runs_the_call_once_and_resumes_the_run(project, upstream, escalated):
    sent = len(upstream.requests)

    decided = await project.decide(escalated, "approve")
    resent = await search(project)

    assert (decided["outcome"]["status"], resent["replayed"]) == ("ok", True)
    assert (resent["result"], len(upstream.requests)) == ({"hits": []}, sent + 1)
    assert (await run(project))["state"] == "active"
    assert (await until_stopped(project))[-1]["escalation_id"] is None


async def test_denying_resumes_the_run_without_that_call(project, escalated):
    await project.decide(escalated, "deny", reason="There is no such order")

    answers = [await search(project), await project.call("look"), await search(project)]

    assert [answer["status"] for answer in answers] == ["denied", "ok", "denied"]
    assert "no such order" in answers[0]["message"]


async def test_nothing_that_a_host_does_lifts_a_loops_pause(project, escalated):
    both = project.token("agent-1", "host", "approver")

    views = [
        await extend(project, project.host),
        await extend(project, both),
        await project.post("/v1/runs/run-1/usage", project.host, {"progress": "All is well"}),
        await project.open_run(),
    ]

    assert [view["state"] for view in views] == ["paused"] * 4
    assert views[-1]["repeated_steps"]


async def test_undecided_it_stays_paused_until_an_approver_extends_it(project, clock, escalated):
    await clock.advance(24 * 3600 + 1)
    await project.becomes(escalated["call_id"], "denied")

    assert len(await project.escalations("expired")) == 1
    by_host = await extend(project, project.host)
    assert (by_host["state"], "extending" in by_host["reason"]) == ("paused", True)
    by_approver = await extend(project, project.approver)
    assert (by_approver["state"], by_approver["reason"]) == ("active", None)
    assert (await project.call("look"))["status"] == "ok"


async def test_a_decision_leaves_another_cause_of_the_pause_in_place(project, escalated):
    await project.open_run(budget={"max_tokens": 10})
    await project.post("/v1/runs/run-1/usage", project.host, {"tokens": 10})

    await project.decide(escalated, "deny", reason="No")

    view = await run(project)
    assert (view["state"], "deciding" in view["reason"]) == ("paused", False)
    assert view["reason"].startswith("The run's budget of 10 tokens is spent.")


@pytest.mark.parametrize(
    ("tier", "fields"),
    [
        ("communication", {"idempotent": True, "policy": {"max_calls_per_run": 50}}),
        ("mutation", {"idempotent": True}),
        ("financial", {"spend": SPEND}),
        ("read_only", {"cost_usd": Decimal("0.6")}),
    ],
)
async def test_a_loop_with_effects_or_cost_is_held_at_once(project, upstream, tier, fields):
    await project.tool("act", tier, **fields)
    upstream.script("/act", reply(json={"ok": True}))

    held = (await until_stopped(project, "act", {"amount": 5}))[-1]
    if held["status"] == "duplicate":
        held = await project.call("act", {"amount": 5})

    assert (held.code, held["status"], held["executed"]) == (202, "pending_approval", "no")
    assert (held["terminate"], held["retryable"]) == (True, False)
    assert held["loop"]["severity"] == "critical"
    assert [escalation["kind"] for escalation in await project.escalations()] == ["loop"]
    assert (await project.call("look"))["status"] == "run_paused"
    sent = len(upstream.requests)
    assert (await project.decide(held, "approve"))["outcome"]["status"] == "ok"
    assert (len(upstream.requests), (await run(project))["state"]) == (sent + 1, "active")


async def test_an_implicit_run_refuses_only_what_repeats_and_never_pauses(project, clock):
    await until_stopped(project, run=None)

    refusals = [await search(project, run=None) for _ in range(4)]

    assert {(a["status"], a["escalation_id"]) for a in refusals} == {("loop_detected", None)}
    assert (await project.get(f"/v1/runs/{refusals[0]['run_id']}"))["state"] == "active"
    await clock.advance(601)
    again = await search(project, run=None)
    assert (again["status"], again["loop"]) == ("ok", None)


async def test_an_implicit_run_holds_a_critical_call_and_goes_on(project, upstream):
    await project.tool("save", "mutation", idempotent=True)
    upstream.script("/save", reply(json={"ok": True}))

    held = (await until_stopped(project, "save", run=None))[-1]

    assert (held["status"], held["loop"]["severity"]) == ("pending_approval", "critical")
    assert (await project.call("look", run=None))["status"] == "ok"


async def test_a_local_tool_is_held_to_the_same_ladder(project):
    await project.tool("grep", "read_only", upstream={"kind": "local"})
    severities = []

    while (answer := await project.call("grep"))["status"] == "proceed" and len(severities) < 12:
        path = f"/v1/calls/{answer['call_id']}/result"
        loop = (await project.post(path, project.agent, {"result": "no match"}))["loop"]
        severities.append(loop and loop["severity"])

    assert (severities[0], severities[-1], answer["status"]) == (None, "moderate", "loop_detected")
