"""An approval that also covers later calls."""

import asyncio

import pytest

from tests.support.finance import ROOMY, Finance

HOUR = {"scope": "run", "seconds": 3600}
HELD = "pending_approval"


@pytest.fixture
async def finance(project):
    return await Finance(project).register()


async def grant(finance, **terms):
    decided = await finance.approve(await finance.pay("first", 300), grant=HOUR | terms)
    assert decided["grant_id"], decided
    return decided["grant_id"]


async def statuses(finance, *amounts, **options):
    return [
        (await finance.pay(f"to-{len(finance.paid)}-{n}-{amount}", amount, **options))["status"]
        for n, amount in enumerate(amounts)
    ]


@pytest.mark.parametrize(
    ("terms", "amounts", "expected"),
    [
        ({}, (300, 301, 150), ["ok", HELD, "ok"]),
        ({"max_calls": 2}, (200, 50, 200, 200), ["ok", "ok", "ok", HELD]),
        ({"max_amount": 900}, (600, 301, 300, 101), ["ok", HELD, "ok", HELD]),
        ({"max_amount": 9000}, (1001, 5001), [HELD, "limit_exceeded"]),
        ({"when": "args.amount < 200"}, (199, 200), ["ok", HELD]),
        ({"when": "args.missing < 200"}, (150,), [HELD]),
    ],
)
async def test_a_grant_covers_what_it_says_and_no_more(finance, terms, amounts, expected):
    await grant(finance, **terms)

    assert await statuses(finance, *amounts) == expected


async def test_a_grant_covers_no_larger_amount_where_the_tool_has_no_spend(project):
    await project.tool("wire", "financial", policy=ROOMY)
    held = await project.call("wire", {"to": "first", "amount": 50, "currency": "jpy"})
    await project.decide(held, "approve", arguments={"amount": 20}, grant=HOUR)
    later = [
        ({"amount": 20, "currency": "JPY"}, "ok"),
        ({"amount": "5", "currency": "jpy"}, "ok"),
        ({"amount": 21, "currency": "jpy"}, HELD),
        ({"amount": 20, "currency": "usd"}, HELD),
        ({"currency": "jpy"}, HELD),
    ]

    for number, (money, status) in enumerate(later):
        assert (await project.call("wire", {"to": number} | money))["status"] == status, money


@pytest.mark.parametrize(("scope", "in_another_run"), [("run", HELD), ("agent", "ok")])
async def test_a_grant_is_for_its_run_or_agent_and_one_person(
    project, finance, scope, in_another_run
):
    await grant(finance, scope=scope)
    other = project.token("agent-2", "agent", tiers=["financial"])
    for_ann = project.token("agent-1", "agent", tiers=["financial"], on_behalf_of="ann")

    assert await statuses(finance, 201, run="run-2") == [in_another_run]
    assert await statuses(finance, 202, run="run-3", token=other) == [HELD]
    assert await statuses(finance, 203, token=for_ann) == [HELD]


async def test_a_grant_never_lifts_a_near_twin_a_denial_a_loop_or_a_limit(project, finance):
    await finance.register(
        limits={"rare": {"when": "args.to == 'rare'", "max_calls": 0, "then": "hold"}},
        rules={"odd": {"when": "args.to == 'odd' && args.missing", "then": "hold"}},
    )
    await project.decide(await finance.pay("denied", 200), "deny", token=finance.fay, reason="No")
    await grant(finance)
    await finance.pay("a", 200)

    reworded = await project.call("pay", {"to": "a", "amount": 200, "memo": "again"})
    others = [await finance.pay(to, 150) for to in ("denied", "rare", "odd")]
    *_, looping = [await finance.pay("b", 200) for _ in range(3)]

    assert [answer["status"] for answer in (reworded, *others, looping)] == [HELD] * 5
    assert finance.paid == [("first", 300), ("a", 200), ("b", 200)]


async def test_a_grant_lifts_a_runs_call_limit(project):
    await project.tool("mail", "communication", policy={"max_calls_per_run": 0})
    held = await project.call("mail", {"to": "a"})

    await project.decide(held, "approve", grant=HOUR | {"max_calls": 1})

    assert [(await project.call("mail", {"to": to}))["status"] for to in "bc"] == ["ok", HELD]


async def test_a_grant_ends_by_revocation_by_time_and_by_a_change_of_its_tool(
    project, finance, clock
):
    grant_id = await grant(finance)
    await finance.pay("a", 200)
    (listed,) = (await project.get("/v1/grants", finance.fay))["items"]
    assert (listed["id"], listed["used_calls"], listed["granted_by"]) == (grant_id, 1, ["fay"])
    assert (await project.request("DELETE", f"/v1/grants/{grant_id}", project.agent)).code == 403

    assert (await project.request("DELETE", f"/v1/grants/{grant_id}", finance.gus)).code == 204

    assert (await project.get("/v1/grants"))["items"] == []
    await finance.approve(await finance.pay("b", 200), grant=HOUR | {"seconds": 60})
    await clock.advance(61)
    await finance.approve(await finance.pay("c", 200), grant=HOUR)
    await finance.register(spend={"amount": "/amount", "approve_above": 99})
    assert await statuses(finance, 200) == [HELD]
    assert len(await project.escalations("approved")) == 3
    actions = [entry["action"] for entry in (await project.get("/v1/audit"))["items"]]
    assert (actions.count("grant.created"), actions.count("grant.revoked")) == (3, 1)


@pytest.mark.parametrize(("second", "later"), [({}, HELD), ({"grant": HOUR}, "ok")])
async def test_a_grant_needs_the_same_votes_as_its_call(finance, second, later):
    held = await finance.pay("a", 2500)
    await finance.approve(held, grant=HOUR)
    assert await statuses(finance, 2000) == [HELD]

    await finance.approve(held, finance.gus, **second)

    assert await statuses(finance, 2400) == [later]


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"seconds": 86401}, "seconds"),
        ({"scope": "project"}, "scope"),
        ({"when": "tool.teir == 1"}, "column"),
        ({"max_amount": {"USD": 5}}, "currency"),
    ],
)
async def test_a_wrong_grant_is_refused_and_is_no_vote(project, finance, terms, cause):
    refused = await finance.approve(await finance.pay("a", 200), grant=HOUR | terms)

    assert (refused.code, cause in refused["detail"]) == (422, True), refused
    assert [each["approvals"] for each in await project.escalations()] == [[]]


async def test_a_grants_count_is_exact_over_two_replicas(finance, replicas):
    await grant(finance, scope="agent", max_calls=5)

    await asyncio.gather(
        *(finance.pay(f"to-{n}", 200, run=f"run-{n}", via=replicas[n % 2]) for n in range(30))
    )

    assert len(finance.paid) == 1 + 5
