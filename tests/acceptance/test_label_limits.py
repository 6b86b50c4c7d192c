"""The totals of limits by label, as Postgres keeps them."""

from itertools import count

import pytest

from gateway.ledger.queries import SQL
from tests.support.upstream import reply, reset

OVER, DAY = "limit_exceeded", 86400


@pytest.fixture
def limited(project):
    """`await limited(...)` gives a function that pays, each time in a run of its own."""

    async def register(**limit):
        await project.tool(
            "pay",
            "financial",
            spend={"amount": "/amount", "approve_above": 100},
            labels={"to": "args.to"},
            limits={"cap": {"per": ["to"], **limit}},
            policy={"bind_denials": False},
        )
        return pay

    def pay(amount, to="ann"):
        n = next(numbers)
        return project.call("pay", {"amount": amount, "to": to, "order": n}, run=f"run-{n}")

    numbers = count()
    return register


async def statuses(pay, *amounts):
    return [(await pay(amount))["status"] for amount in amounts]


async def retire(clock):
    await clock.connection.fetch(SQL["retire_limit_totals"], 10**6, "")
    return await clock.connection.fetchval("SELECT count(*) FROM limit_totals")


async def test_each_amount_leaves_the_window_in_its_turn(limited, clock):
    pay = await limited(max_amount=100, seconds=1000)
    await pay(60)
    await clock.advance(600)

    assert await statuses(pay, 41, "39.99", "0.01", "0.01") == [OVER, "ok", "ok", OVER]
    await clock.advance(600)
    assert await statuses(pay, 61, 60) == [OVER, "ok"]


@pytest.mark.parametrize("end", ["denial", "expiry", "kill"])
async def test_a_held_call_gives_its_share_back_once(project, limited, clock, end):
    pay = await limited(max_calls=1, seconds=2 * DAY)
    held = await pay(500)
    assert await statuses(pay, 1) == [OVER]

    if end == "denial":
        await project.decide(held, "deny", reason="no")
    elif end == "kill":
        await project.post(f"/v1/runs/{held['run_id']}/kill", project.admin, {"reason": "no"})
    else:
        await clock.advance(DAY + 1)
    await project.becomes(held["call_id"], "denied")

    assert await statuses(pay, 1, 1) == ["ok", OVER]
    await clock.advance(2 * DAY + 1)
    assert await statuses(pay, 1, 1) == ["ok", OVER]


async def test_an_unknown_outcome_counts_and_a_failure_does_not(limited, upstream):
    pay = await limited(max_calls=1)
    upstream.script("/pay", reply(400), reset())

    assert await statuses(pay, 1, 1, 1) == ["invalid_arguments", "outcome_unknown", OVER]


@pytest.mark.parametrize(("limit", "kept"), [({"seconds": 1000}, False), ({}, True)])
async def test_retention_takes_only_totals_that_hold_nothing(limited, clock, limit, kept):
    pay = await limited(max_calls=1, **limit)
    await clock.advance(3 * DAY)
    before = await retire(clock)
    await pay(1)

    assert await retire(clock) == before + 1
    assert await statuses(pay, 1) == [OVER]
    await clock.advance(1001)
    assert await retire(clock) == before + kept
    assert await statuses(pay, 1, 1) == [OVER if kept else "ok", OVER]
