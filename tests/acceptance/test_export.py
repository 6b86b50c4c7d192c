"""A run's export: what it holds, what it leaves out, and that its replay agrees with the run."""

import asyncio
import json
from decimal import Decimal

import pytest
from click.testing import CliRunner

from gateway.cli import main
from tests.support.project import SPEND
from tests.support.upstream import reply

CARD = "4242424242424242"


@pytest.fixture(autouse=True)
async def tools(project, upstream):
    await project.tool("look", "read_only")
    await project.tool("search", "read_only", policy={"max_attempts": 1, "breaker_failures": 0})
    upstream.script("/search", reply(json={"hits": []}))


async def export(project, run="run-1"):
    answer = await project.get(f"/v1/runs/{run}/export", project.host)
    assert answer.code == 200, answer
    return answer


async def repeat(project, count, tool="search", arguments=None, **options):
    return [await project.call(tool, arguments, **options) for _ in range(count)]


async def agreed_verdict(project, run="run-1"):
    """Which of its three indexes the replay has, once they are known to be the live ones."""
    replayed = CliRunner().invoke(
        main, ["replay", "-", "--json"], (await export(project, run)).text, catch_exceptions=False
    )
    assert replayed.exit_code == 0, replayed.output
    calls = (await project.get(f"/v1/runs/{run}/calls"))["items"]
    loops = [(call["index"], call["loop"]) for call in calls if call["loop"]]
    warnings = [found for found in loops if found[1]["severity"] == "moderate"]
    stops = [found for found in loops if found[1]["severity"] in ("high", "critical")]
    spent = [call["index"] for call in calls if call["status"] == "budget_exceeded"]
    loop = (stops[:1] or warnings[-1:] or [(None, {})])[0][1]
    live = {
        "loop_stop": stops[0][0] if stops else None,
        "first_warning": warnings[0][0] if warnings else None,
        "budget_stop": spent[0] if spent else None,
    }
    assert json.loads(replayed.stdout) == live | {
        "id": run,
        "duplicates": [call["index"] for call in calls if call["status"] == "duplicate"],
        "kind": loop.get("kind"),
        "severity": loop.get("severity"),
    }
    return {name for name, index in live.items() if index is not None}


LOOP = {"first_warning", "loop_stop"}


async def test_an_export_is_one_line_with_every_call_as_it_went(project, upstream):
    exact = {"price": Decimal("0.10"), "id": 10**30, "text": "\x00\n\u2028☃"}
    upstream.script("/look", reply(body='{\n  "a": 1\n}'), reply(404, json={"message": "gone"}))
    await project.call("look", exact)
    await project.call("look")

    line = await export(project)

    assert line.text.index("\n") == len(line.text) - 1
    first, second = line["calls"]
    assert (line["id"], first["tool"], first["tier"]) == ("run-1", "look", "read_only")
    assert (first["arguments"], first["is_error"]) == (exact, False)
    assert (second["is_error"], "gone" in second["result"]) == (True, True)
    assert first["at"] <= second["at"]


async def test_a_run_of_many_pages_is_exported_whole_and_in_order(project):
    await asyncio.gather(*(project.call("look", {"n": n}) for n in range(105)))

    calls = (await project.get("/v1/runs/run-1/calls?limit=200"))["items"]

    exported = (await export(project))["calls"]
    assert [call["arguments"] for call in exported] == [call["arguments"] for call in calls]
    assert len(exported) == 105


async def test_a_run_with_no_calls_replays_and_an_agent_exports_nothing(project):
    await project.open_run()

    assert await agreed_verdict(project) == set()
    assert (await project.get("/v1/runs/run-1/export", project.agent)).code == 403
    assert (await project.get("/v1/runs/nope/export")).code == 404


@pytest.mark.parametrize(
    "answer",
    [
        reply(json={"hits": []}),
        reply(body="no match"),
        reply(204),
        reply(404, json={"message": "no such order"}),
        reply(503, headers={"Retry-After": "30"}),
        reply(body='{"far": 1e999}', headers={"Content-Type": "application/json"}),
        reply(body='{"odd": "\\ud800"}', headers={"Content-Type": "application/json"}),
    ],
    ids=["json", "text", "empty", "not found", "unavailable", "huge number", "lone surrogate"],
)
async def test_a_loop_replays_as_it_went_whatever_the_answer(project, upstream, answer):
    upstream.script("/search", answer)
    await project.call("look")

    await repeat(project, 7)

    assert await agreed_verdict(project) == LOOP


@pytest.mark.parametrize("count", [2, 6])
async def test_refusals_replay_as_they_went_though_their_cause_is_not_recorded(project, count):
    await project.tool("strict", "read_only", input_schema={"type": "object", "required": ["id"]})
    await repeat(project, count, "strict")
    await repeat(project, count, "nope")
    await repeat(project, 5)

    assert await agreed_verdict(project) == LOOP


@pytest.mark.parametrize(("gap", "verdict"), [(30, set()), (150, LOOP)])
async def test_a_poll_replays_with_its_times(project, upstream, clock, gap, verdict):
    await project.tool("status", "read_only", polling=True)
    upstream.script("/status", reply(json={"rows": 0}))

    for _ in range(8):
        await project.call("status")
        await clock.advance(gap)

    assert await agreed_verdict(project) == verdict


async def test_an_implicit_run_replays_as_one(project, clock):
    for _ in range(6):
        run = (await repeat(project, 2, run=None))[0]["run_id"]
        await clock.advance(700)

    assert await agreed_verdict(project, run) == set()


async def test_duplicates_replay_as_they_went(project):
    await project.tool("pay", "financial", spend=SPEND)

    await repeat(project, 3, "pay", {"amount": 5})

    assert await agreed_verdict(project) == LOOP


async def test_an_approval_is_taken_as_granted_and_its_wait_as_no_time(project, clock):
    await project.tool("wipe", "admin")
    await project.open_run(budget={"max_seconds": 500})
    held = await project.call("wipe")
    await project.call("look", {"n": 1})
    await clock.advance(5000)
    await project.decide(held, "approve")

    await project.call("look", {"n": 2})

    assert await agreed_verdict(project) == set()


async def test_parallel_calls_replay_as_parallel(project, upstream):
    release = asyncio.Event()
    upstream.script("/search", reply(json={"hits": []}, until=release))
    calls = asyncio.gather(*(project.call("search") for _ in range(8)))
    await upstream.wait_for("/search", 8)
    release.set()
    await calls

    await project.call("search")

    assert await agreed_verdict(project) == LOOP


async def test_a_hosts_progress_reports_replay_too(project):
    for step in range(4):
        await repeat(project, 2)
        await project.post("/v1/runs/run-1/usage", project.host, {"progress": f"Step {step}"})

    assert await agreed_verdict(project) == set()


@pytest.mark.parametrize("budget", [{"max_calls": 3}, {"max_cost_usd": 1}, {"max_seconds": 500}])
async def test_a_spent_budget_replays_at_the_same_call(project, clock, budget):
    await project.tool("look", "read_only", cost_usd=Decimal("0.2"))
    await project.open_run(budget=budget)
    await project.post("/v1/runs/run-1/usage", project.host, {"cost_usd": Decimal("0.3")})
    for n in range(4):
        await project.call("look", {"n": n})
        await clock.advance(200)

    await project.post("/v1/runs/run-1/extend", project.host, budget)
    await project.call("look")

    assert await agreed_verdict(project) == {"budget_stop"}


async def test_a_budget_that_was_extended_in_time_stops_no_replay(project):
    await project.open_run(budget={"max_calls": 2})
    await project.call("look", {"n": 1})
    await project.post("/v1/runs/run-1/extend", project.host, {"max_calls": 2})

    await repeat(project, 3, "look")

    assert await agreed_verdict(project) == set()


async def test_a_run_in_shadow_mode_replays_as_it_was_recorded(project):
    await project.policy(mode="shadow")

    await repeat(project, 8)

    assert await agreed_verdict(project) == LOOP


async def test_a_redacted_value_is_nowhere_in_an_export_even_once_its_tool_is_gone(
    project, upstream
):
    await project.tool("charge", "mutation", redact=["/card", "/token"])
    upstream.script(
        "/charge",
        reply(json={"receipt": f"Paid with {CARD}", "token": "tok_secret", CARD: "visa"}),
        reply(402, json={"message": f"The card {CARD} was declined"}),
    )
    for shop in ("north", "south"):
        await project.call("charge", {"card": CARD, "shop": shop})
    await project.request("DELETE", "/v1/tools/charge", project.admin)

    line = await export(project)

    assert (CARD in line.text, "tok_secret" in line.text) == (False, False)
    assert [call["arguments"]["shop"] for call in line["calls"]] == ["north", "south"]
    assert "declined" in line["calls"][1]["result"]


@pytest.mark.parametrize(("cards", "verdict"), [("aaa", LOOP), ("abc", set())])
async def test_redaction_keeps_what_was_equal_or_different(project, cards, verdict):
    await project.tool("pay", "financial", spend=SPEND, redact=["/card"])

    for card in cards:
        await project.call("pay", {"card": card * 16, "amount": 5})

    assert await agreed_verdict(project) == verdict


async def test_redacted_results_that_differed_are_still_progress(project, upstream):
    await project.tool("next_customer", "read_only", redact=["/name"])
    names = ["Ada", "Grace", "Edsger", "Barbara", "Donald", "Frances", "Niklaus"]
    upstream.script("/next_customer", *(reply(json={"name": name}) for name in names))

    await repeat(project, len(names), "next_customer")

    assert await agreed_verdict(project) == set()


@pytest.mark.parametrize("amount", [737, Decimal("737.50"), "737"])
async def test_a_redacted_amount_is_in_no_message_and_no_total(project, upstream, amount):
    spend = SPEND | {"max_per_run": 1500}
    await project.tool("pay", "financial", spend=spend, redact=["/amount"])
    upstream.script("/pay", reply(json={"paid": amount if amount == 737 else "?", "text": "737?"}))
    held, denied, _ = [await project.call("pay", {"amount": amount, "n": n}) for n in range(3)]
    await project.decide(denied, "deny", reason="737 is too much")
    if amount == 737:
        await project.decide(held, "approve")

    calls = (await export(project))["calls"]

    said = str([(call["arguments"], call["result"]) for call in calls])
    assert ("737" in said, "147" in said) == (False, False)
    assert "already spent" in calls[2]["result"]
