"""`tiergate runs`, `agents` and `project`."""

import json
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import pytest

from tests.support.project import SPEND
from tests.support.upstream import reply


@pytest.fixture
async def cli(terminal, project, gateway, upstream):
    await project.tool("look", "read_only")
    await project.tool("search", "read_only")
    upstream.script("/search", reply(json={"hits": []}))
    token = project.token("operator", "host", "approver", "admin")
    remote = {"TIERGATE_URL": gateway.url, "TIERGATE_TOKEN": token}
    commands = ("output", "json", "error")
    return SimpleNamespace(**{c: partial(getattr(terminal, c), **remote) for c in commands})


def shown(cli, run="run-1"):
    """With one space between words, whatever the columns and wrapping."""
    return " ".join(cli.output("runs", "show", run).split())


async def test_show_says_why_a_loop_was_stopped(cli, project):
    await project.open_run(goal="Find order 4821")
    await project.call("look")
    await project.post("/v1/runs/run-1/usage", project.host, {"tokens": 900})
    while (await project.call("search", {"q": "4821"}))["status"] == "ok":
        pass
    assert "is active. A call was stopped as a loop." in shown(cli)
    *_, last = [await project.call("search", {"q": "4821"}) for _ in range(3)]

    text = shown(cli)

    assert text.startswith("The run run-1 is paused. The agent is in a loop.")
    assert last["escalation_id"] in text
    assert "1, 2, 3" in text[text.index("CALLS") :]
    assert text.count('search {"q":"4821"} ok {"hits": []}') == 1
    for fact in ("Goal: Find order 4821", "Last progress: call 1 (search)", "900 tokens"):
        assert fact in text
    assert "Turned away: 1" in text


async def test_show_sets_steps_that_differ_side_by_side_as_plain_text(cli, project, upstream):
    upstream.script("/search", reply(404, json={"message": "[red]no such order"}))
    for n in range(6):
        await project.call("search", {"q": f"order 4821 \x9b2J {n % 2}"})

    printed = cli.output("runs", "show", "run-1")

    assert ("2J 0" in printed, "2J 1" in printed, "[red]no" in printed) == (True, True, True)
    assert "\x9b" not in printed
    assert max(map(len, printed.splitlines())) <= 100


async def test_an_export_escapes_control_characters_and_keeps_their_value(cli, project):
    hostile = "\x1b[2J \x9b2J \x7f \u202e \U000e0041"
    await project.call("look", {"q": hostile})

    printed = cli.output("runs", "export", "run-1")

    assert printed.removesuffix("\n").isprintable()
    assert json.loads(printed) == json.loads((await project.get("/v1/runs/run-1/export")).text)


async def test_show_and_extend_name_the_limit_that_stops_an_active_run(cli, project):
    await project.policy(tiers={"read_only": {"max_calls_per_run": 2}})
    for page in range(3):
        await project.call("look", {"page": page})

    assert (await project.get("/v1/runs/run-1"))["reason"] in shown(cli)
    assert "may make 2 calls to" in cli.output("runs", "extend", "run-1", "--calls", "5")


async def test_show_counts_a_held_amount_as_reserved(cli, project):
    await project.tool("pay", "financial", spend=SPEND)
    for amount in (20, 500):
        await project.call("pay", {"amount": amount})

    assert "Paid or reserved: 520 by pay" in shown(cli)


async def test_extend_says_what_still_pauses_the_run(cli, project):
    await project.open_run(budget={"max_calls": 0, "max_tokens": 0, "max_cost_usd": 1})
    await project.call("look")

    halfway = cli.output("runs", "extend", "run-1", "--calls", 5)
    more = ("--tokens", 9, "--seconds", 200, "--cost-usd", "0.10", "--tier", "read-only", 3)

    assert ("is paused" in halfway, "0 tokens is spent" in halfway) == (True, True)
    assert cli.output("runs", "extend", "run-1", *more) == "The run run-1 is active.\n"
    assert (await project.get("/v1/runs/run-1"))["budget"] == {
        "max_calls": 5,
        "max_seconds": 2000,
        "max_tokens": 9,
        "max_cost_usd": Decimal("1.10"),
    }
    assert "max_cost_usd" in cli.error("runs", "extend", "run-1", "--cost-usd", "0,10")
    assert "no run" in cli.error("runs", "extend", "nope", "--calls", 1)


async def test_exported_runs_replay_under_the_policy_that_is_shown(cli, project, tmp_path):
    await project.policy(profiles={"default": {"max_calls": 1}})
    for n, run in enumerate("aab"):
        await project.call("look", {"n": n}, run=run)
    runs, policy = tmp_path / "runs.jsonl", tmp_path / "policy.json"
    runs.write_text(cli.output("runs", "export", "a", "b"))
    policy.write_text(cli.output("policy", "show", "--json"))

    replayed = cli.output("replay", runs, "--policy", policy, "--json").splitlines()

    assert [json.loads(line)["budget_stop"] for line in replayed] == [1, None]


@pytest.mark.parametrize(("group", "name"), [("agents", ["spiffe://prod/bot"]), ("project", [])])
async def test_an_agent_or_the_project_is_switched_off_and_on(cli, project, group, name):
    token = project.token("spiffe://prod/bot", "agent")

    assert "is disabled" in cli.output(group, "disable", *name, "--reason", "A leak")
    assert "A leak" in (await project.call("look", token=token))["message"]
    assert "is enabled" in cli.output(group, "enable", *name)
    assert (await project.call("look", token=token))["status"] == "ok"


async def test_agents_are_listed_with_their_calls_and_stopped_runs(cli, project):
    await project.call("look")
    cli.output("runs", "kill", "run-1")

    _, row = cli.output("agents", "list").splitlines()

    assert " ".join(row.split()) == 'agent-1 false {"read_only": 1} 1 1'
