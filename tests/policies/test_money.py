"""Amounts in their currencies."""

from decimal import Decimal

import pytest

from tests.support.simulated_project import HELD, SimulatedProject

CENTS = {"amount": "/amount", "currency": "/currency", "minor_units": True}


def paying(**spend):
    return SimulatedProject(pay={"tier": "financial", "spend": CENTS | spend})


def pay(amount, currency, to="ann"):
    return {"amount": amount, "currency": currency, "to": to}


@pytest.mark.parametrize(
    ("amount", "currency", "status"),
    [
        (10000, "usd", "ok"),
        (10001, "usd", HELD),
        (15000, "JPY", "ok"),
        (15001, "JPY", HELD),
        (30000, "KWD", "ok"),
        (30001, "KWD", HELD),
        *((1, currency, HELD) for currency in ("EUR", "ZZZ", "dollars", None, 840)),
        *((amount, "USD", "invalid_arguments") for amount in (-1, "1,500", True, None)),
    ],
)
def test_a_map_of_thresholds_is_in_whole_units(amount, currency, status):
    project = paying(approve_above={"USD": 100, "JPY": 15000, "KWD": 30})

    assert project.call("pay", pay(amount, currency)).status == status


def test_a_bare_threshold_is_in_the_tools_own_unit():
    asked = pay(100, "USD"), pay(101, "USD")

    assert paying(approve_above=100).statuses("pay", *asked) == ["ok", HELD]


@pytest.mark.parametrize(
    ("amount", "currency", "text"),
    [(150000, "usd", "$1,500.00"), (120000, "jpy", "¥120,000"), (50000, "ISK", "ISK500,")],
)
def test_people_read_whole_units(amount, currency, text):
    project = paying(approve_above=0, minor_units={"ISK": 2})

    assert text in project.call("pay", pay(amount, currency)).message


@pytest.mark.parametrize("cap", ["max_per_run", "max_per_day"])
def test_each_currency_has_a_sum_of_its_own(cap):
    project = paying(**{cap: {"USD": 10, "JPY": 1000}})
    asked = pay(600, "USD"), pay(1000, "JPY"), pay(401, "usd"), pay(400, "usd"), pay(1, "EUR")

    assert project.statuses("pay", *asked) == ["ok", "ok", "limit_exceeded", "ok", HELD]


@pytest.mark.parametrize(
    ("order", "status"),
    [
        ({"count": 2, "price": 50}, "ok"),
        ({"count": 3, "price": 50}, HELD),
        ({"count": 1, "price": Decimal("0.1")}, HELD),
        ({"count": -1, "price": 50}, HELD),
        ({"count": 2**62, "price": 4}, HELD),
        ({"count": 1}, HELD),
    ],
)
def test_an_amount_that_cannot_be_worked_out_exactly_is_held(order, status):
    project = paying(amount="args.count * args.price", currency="USD", approve_above={"USD": 1})

    assert project.call("pay", order).status == status


@pytest.mark.parametrize("amount", ["lookups.c.total", "has(lookups.c) ? lookups.c.total : 0"])
def test_an_amount_that_was_looked_up_is_not_told_to_the_agent(amount):
    spend = {"amount": amount, "approve_above": 5}
    project = SimulatedProject(
        get={"tier": "read_only"},
        pay={"tier": "financial", "lookups": {"c": {"tool": "get"}}, "spend": spend},
    )

    held = project.call("pay", {}, lookups={"c": {"total": 987}})

    assert held.status == HELD
    assert "987" not in held.message
