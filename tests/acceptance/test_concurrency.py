"""Guarantees hold for many callers at once, spread over two replicas."""

import asyncio
from collections import Counter

import pytest

from tests.support.project import SPEND
from tests.support.upstream import reply

KEYS = {"the same key": lambda n: "k", "fresh keys": lambda n: f"k{n}", "no key": lambda n: None}
RUNS = {"one run": lambda n: "run-1", "the implicit run": lambda n: None, "many runs": "r{}".format}


def statuses(answers):
    return Counter(answer["status"] for answer in answers)


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.parametrize("keys", KEYS)
async def test_a_hundred_copies_of_a_payment_pay_once(project, upstream, keys, runs):
    await project.tool("pay", "financial", spend=SPEND)
    upstream.script("/pay", reply(json={"paid": True}, delay=0.05))

    answers = await asyncio.gather(
        *(
            project.call("pay", {"amount": 20}, key=KEYS[keys](n), run=RUNS[runs](n))
            for n in range(100)
        )
    )

    assert len(upstream.requests) == 1
    assert [a["status"] for a in answers if a["executed"] == "yes" and not a["replayed"]] == ["ok"]
    assert set(statuses(answers)) <= {"ok", "in_progress", "duplicate", "pending_approval"}


async def test_callers_who_wait_all_get_the_one_result(project, upstream):
    await project.tool("pay", "financial", spend=SPEND)
    upstream.script("/pay", reply(json={"paid": True}, delay=0.2))

    answers = await asyncio.gather(
        *(project.call("pay", {"amount": 20}, key="k", wait=30) for _ in range(100))
    )

    assert len(upstream.requests) == 1
    assert all(answer["result"] == {"paid": True} for answer in answers)
    assert sum(answer["replayed"] for answer in answers) == 99


@pytest.mark.parametrize(
    ("limit", "refusal"),
    [
        ("max_calls_per_run", "limit_exceeded"),
        ("max_calls_per_day", "limit_exceeded"),
        ("max_calls_per_minute", "rate_limited"),
    ],
)
async def test_a_limit_of_ten_lets_exactly_ten_run(project, upstream, limit, refusal):
    await project.tool("update", "mutation")
    await project.policy(tiers={"mutation": {limit: 10}})

    answers = await asyncio.gather(*(project.call("update", {"row": n}) for n in range(100)))

    assert statuses(answers) == {"ok": 10, refusal: 90}
    assert len(upstream.requests) == 10


@pytest.mark.parametrize(
    ("cap", "runs"),
    [("max_per_run", "one run"), ("max_per_run", "the implicit run"), ("max_per_day", "many runs")],
)
async def test_a_spend_cap_lets_exactly_ten_run(project, upstream, cap, runs):
    lifted = {"max_calls_per_run": 1000, "max_calls_per_minute": 1000}
    await project.tool("pay", "financial", spend={"amount": "/amount", cap: 1}, policy=lifted)

    answers = await asyncio.gather(
        *(project.call("pay", {"to": n, "amount": 0.1}, run=RUNS[runs](n)) for n in range(100))
    )

    assert statuses(answers) == {"ok": 10, "limit_exceeded": 90}
    assert len(upstream.requests) == 10


async def test_agents_that_share_a_run_share_its_limit(project, upstream):
    await project.tool("update", "mutation", policy={"max_calls_per_run": 10})
    agents = [f"worker-{n}" for n in range(10)]
    await project.open_run(agents=agents)
    tokens = [project.token(agent, "agent") for agent in agents]

    answers = await asyncio.gather(
        *(project.call("update", {"row": n}, token=tokens[n // 10]) for n in range(100))
    )

    assert statuses(answers) == {"ok": 10, "limit_exceeded": 90}
    assert len(upstream.requests) == 10


async def test_of_many_approvers_at_once_one_wins(project, upstream):
    await project.tool("pay", "financial", spend=SPEND)
    held = await project.call("pay", {"amount": 500})
    approvers = [project.token(f"approver-{n}", "approver") for n in range(10)]

    answers = await asyncio.gather(*(project.decide(held, "approve", token=t) for t in approvers))

    assert Counter(answer.code for answer in answers) == {200: 1, 409: 9}
    await project.becomes(held["call_id"], "ok")
    assert len(upstream.requests) == 1
