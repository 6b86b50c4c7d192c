"""Tools and Policy show what the checks would do."""

import pytest

from tests.support.project import SPEND

LARGE = {"when": "args.amount > 100"}
CENTS = {"amount": "/amount", "currency": "USD", "minor_units": True, "approve_above": 100}


@pytest.mark.parametrize(
    ("tier", "fields", "shown", "held"),
    [
        ("mutation", {}, "never", []),
        ("mutation", {"spend": SPEND}, "above 100", [101]),
        ("mutation", {"spend": SPEND, "policy": {"approval": "never"}}, "never", []),
        ("financial", {}, "always", [100, 101]),
        ("financial", {"spend": {"amount": "/amount"}}, "never", []),
        ("financial", {"spend": CENTS}, "above $1.00", [101]),
        ("mutation", {"rules": {"big": LARGE | {"then": "hold"}}}, "by the rule big", [101]),
        ("mutation", {"rules": {"big": LARGE | {"then": "hold", "mode": "shadow"}}}, "never", []),
        (
            "mutation",
            {"rules": {"big": LARGE | {"tier": "admin"}}},
            "always if made admin by the rule big",
            [101],
        ),
        (
            "mutation",
            {"limits": {"one": {"max_calls": 1, "then": "hold"}}},
            "past the limit one",
            [101],
        ),
        ("communication", {"policy": {"max_calls_per_run": 1}}, "past 1 in a run", [101]),
    ],
)
async def test_approval_is_shown_as_the_checks_decide_it(project, visit, tier, fields, shown, held):
    await project.tool("act", tier, **fields)
    visitor = await visit(project.admin)

    answers = {amount: await project.call("act", {"amount": amount}) for amount in (100, 101)}

    assert [amount for amount, answer in answers.items() if answer["escalation_id"]] == held
    assert f'data-label="Approval">{shown}</td>' in (await visitor.get("/tools")).html
    assert f"approval</code></dt><dd>{shown}</dd>" in (await visitor.get("/tools/act")).html


async def test_loop_settings_surges_and_each_versions_difference_are_shown(project, visit):
    await project.tool("pay", "financial", spend=CENTS)
    own = {"loops": {"max_repeats": 9}}
    await project.tool("pay", "financial", spend=CENTS | {"approve_above": 250}, policy=own)
    await project.policy(surges={"factor": 7})
    await project.policy(project={"max_cost_usd_per_day": 1500})
    visitor = await visit(project.admin)

    tool, policy = (await visitor.get("/tools/pay")).text, (await visitor.get("/policy")).text

    assert "Loop settings max_repeats9" in tool
    assert "approve_above$2.50" in tool
    assert "spend.approve_above Was 100 Now 250" in tool
    assert "policy.loops.max_repeats Wasnot given Now 9" in tool
    assert "factor7" in policy.partition("Surges")[2]
    assert "max_cost_usd_per_day$1,500.00" in policy
    assert "project.max_cost_usd_per_day Wasnot given Now 1500" in policy
