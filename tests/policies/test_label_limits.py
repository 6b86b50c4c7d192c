"""Limits that count over a whole project, for each value of a label."""

from decimal import Decimal

import pytest

from tests.support.simulated_project import HELD, SimulatedProject
from tests.support.simulated_run import Failure

OVER = "limit_exceeded"
PAY = {
    "tier": "financial",
    "labels": {"customer": "args.customer"},
    "spend": {"amount": "/amount", "currency": "/currency", "approve_above": 1000},
    "policy": {"bind_denials": False},
}


def limited(**limit):
    return SimulatedProject(pay=PAY | {"limits": {"cap": {"per": ["customer"], **limit}}})


def pay(amount, customer="c1", currency="USD"):
    return {"amount": amount, "customer": customer, "currency": currency}


def test_it_counts_over_agents_and_apart_for_each_value():
    project = limited(max_calls=2)

    answers = [project.call("pay", pay(1), agent=agent) for agent in "abc"]

    assert [(a.status, a.rules) for a in answers] == [("ok", ()), ("ok", ()), (OVER, ("cap",))]
    assert project.call("pay", pay(1, "c2")).status == "ok"


def test_sums_are_exact_and_by_currency():
    project = limited(max_amount={"USD": Decimal("0.3"), "JPY": 100})
    dollars = [pay(amount) for amount in ("0.1", "0.2", "0.01")]
    others = [pay(100, currency="jpy"), pay(1, currency="EUR")]

    assert project.statuses("pay", *dollars, *others) == ["ok", "ok", OVER, "ok", HELD]


def test_the_window_slides():
    project = limited(max_calls=2, seconds=100)
    project.call("pay", pay(1))
    project.wait(50)

    assert project.statuses("pay", pay(2), pay(3)) == ["ok", OVER]
    project.wait(50)
    assert project.statuses("pay", pay(4), pay(5)) == ["ok", OVER]


@pytest.mark.parametrize("customer", [None, "", "c" * 256, ["c1"], "c1\0"])
def test_a_call_without_the_label_is_over_the_limit(customer):
    assert limited(max_calls=5).call("pay", pay(1, customer)).status == OVER


def test_a_number_and_its_text_are_one_label():
    numbers = pay(1, 7), pay(2, "7"), pay(3, Decimal("7.0"))

    assert limited(max_calls=1).statuses("pay", *numbers) == ["ok", OVER, OVER]


def test_a_call_that_its_condition_leaves_out_is_not_counted():
    project = limited(max_calls=1, when="money.amount > 10")

    assert project.statuses("pay", pay(1, None), pay(2), pay(11), pay(12)) == [*["ok"] * 3, OVER]


@pytest.mark.parametrize("end", ["denied", "expired"])
def test_a_held_call_counts_until_it_ends(end):
    project = limited(max_amount=2000)
    held = project.call("pay", pay(2000))

    assert project.call("pay", pay(1)).status == OVER
    if end == "denied":
        project.decide(held, approve=False)
    else:
        project.wait(86401)
    assert project.call("pay", pay(2), run="later").status == "ok"


def test_a_failure_and_a_duplicate_use_nothing():
    project = limited(max_calls=2)
    project.call("pay", pay(1), reply=Failure("Card declined"))

    answers = project.statuses("pay", pay(2), pay(2), pay(3), pay(4))

    assert answers == ["ok", "duplicate", "ok", OVER]


def test_a_person_lifts_a_limit_for_one_call():
    project = limited(max_calls=1, then="hold")
    project.call("pay", pay(1))

    assert project.decide(project.call("pay", pay(2)), approve=True).status == "ok"
    assert project.call("pay", pay(3)).status == HELD


def test_an_approved_call_keeps_its_place_before_those_held_behind_it():
    project = limited(max_calls=1, then="hold")
    first, second = project.call("pay", pay(2000)), project.call("pay", pay(1))

    assert (first.rules, second.rules) == ((), ("cap",))
    assert project.decide(first, approve=True).status == "ok"


def test_one_in_policy_counts_across_the_tools_that_it_picks():
    limit = {"when": "tool.tier == 'financial'", "per": ["customer"], "max_amount": {"USD": 10}}
    in_cents = PAY | {"spend": PAY["spend"] | {"minor_units": True}}
    project = SimulatedProject(
        {"limits": {"all": limit}}, pay=PAY, credit=in_cents, look={"tier": "read_only"}
    )
    project.call("pay", pay(6))

    assert project.statuses("credit", pay(401), pay(400)) == [OVER, "ok"]
    assert project.call("look", {}).status == "ok"


def test_in_shadow_mode_it_counts_and_only_records():
    project = limited(max_calls=1, mode="shadow")

    records = [project.record(project.call("pay", pay(amount))) for amount in (1, 2)]

    assert all(record.succeeded for record in records)
    assert [[stop.status for stop in record.shadow] for record in records] == [[], [OVER]]
