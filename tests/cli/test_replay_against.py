"""`tiergate replay --against`, on what a gateway exports."""

import json

import pytest

from tests.support.upstream import reply

REFUND = {
    "lookups": {"charge": {"tool": "get_charge", "arguments": {"id": "args.charge"}}},
    "labels": {"customer": "lookups.charge.customer"},
    "spend": {"amount": "/amount", "approve_above": 100},
}
HELD = "pending_approval"


def manifest(policy=None, **changes):
    refund = {"name": "refund", "tier": "financial", **REFUND, **changes}
    return {"tools": [{"name": "get_charge"}, refund], "policy": policy or {}}


@pytest.fixture
async def compare(project, upstream, terminal, tmp_path):
    """Over two agents' runs: 20 and 500, which was approved; then 30."""
    upstream.script("/get_charge", reply(json={"customer": "c1"}))
    await project.tool("get_charge", "read_only")
    await project.tool("refund", "financial", **REFUND)
    await project.call("refund", {"charge": "ch_1", "amount": 20}, run="one")
    held = await project.call("refund", {"charge": "ch_2", "amount": 500}, run="one")
    await project.decide(held, "approve")
    other = project.token("agent-2", "agent", tiers=["financial"])
    await project.call("refund", {"charge": "ch_3", "amount": 30}, run="two", token=other)
    exports = [(await project.get(f"/v1/runs/{run}/export")).text for run in ("two", "one")]
    runs, old, new = (tmp_path / name for name in ("runs.jsonl", "old.yaml", "new.yaml"))
    runs.write_text("".join(exports), encoding="utf-8-sig", newline="\r\n")
    old.write_text(json.dumps(manifest()))

    def changes(document):
        new.write_text(json.dumps(document))
        result = terminal.run("replay", runs, "--policy", new, "--against", old, "--json")
        lines = [json.loads(line) for line in result.stdout.splitlines()]
        assert (result.exit_code, result.stderr) == (1 if lines else 0, "")
        return sorted((each["id"], each["index"], each["new"]["status"]) for each in lines)

    return changes


async def test_it_lists_the_calls_that_spend_rules_and_limits_would_change(compare):
    daily = {"day": {"per": ["customer"], "seconds": 86400, "max_amount": 540}}
    small = {"small": {"when": "money.amount < 25", "then": "refuse"}}
    every_call = [("one", 0), ("one", 1), ("two", 0)]

    assert compare(manifest(description="Only words.")) == []
    assert compare(manifest(limits=daily)) == [("two", 0, "limit_exceeded")]
    assert compare(manifest({"rules": small})) == [("one", 0, "forbidden")]
    assert compare(manifest(spend={"amount": "/amount"})) == [("one", 1, "ok")]
    assert compare(manifest(spend={"amount": "/amount", "approve_above": 25})) == [("two", 0, HELD)]
    for broken, status in (
        ({"spend": {"amount": "/amount", "max_per_call": 1}}, "limit_exceeded"),
        ({"spend": {"amount": "/total"}}, "invalid_arguments"),
        ({"input_schema": {"required": ["reason"]}}, "invalid_arguments"),
    ):
        assert compare(manifest(**broken)) == [(*call, status) for call in every_call]


def test_policys_rules_go_by_the_recorded_tier_of_a_tool_that_is_given_none(terminal, tmp_path):
    runs, old, new = (tmp_path / name for name in ("runs.jsonl", "old.yaml", "new.yaml"))
    runs.write_text(json.dumps({"id": "r", "calls": [{"tool": "mail", "tier": "communication"}]}))
    quiet = {"quiet": {"when": "tool.tier == 'communication'", "then": "refuse"}}
    old.write_text("{}")
    new.write_text(json.dumps({"tools": [{"name": "mail"}], "policy": {"rules": quiet}}))

    compared = terminal.run("replay", runs, "--policy", new, "--against", old)

    assert compared.exit_code == 1
    assert "r: call 0 (mail): ok -> forbidden (quiet)" in compared.stdout
    stopped = terminal.json("replay", runs, "--policy", new)["stopped"]
    assert stopped == [{"index": 0, "status": "forbidden", "rules": ["quiet"]}]
