"""Who may decide a held call, how many must, and taking one back."""

import asyncio

import pytest

from policies.access.claims import ClaimRule, principal_of
from policies.access.principals import Role
from tests.support.finance import LARGE, Finance
from tests.support.project import TOKENS
from tests.support.upstream import reset


@pytest.fixture
async def finance(project):
    return await Finance(project).register()


async def test_two_votes_are_two_people_of_the_group(project, finance):
    held = await finance.pay("a", 2500)

    first = await finance.approve(held, reason="Checked")
    refused = [await finance.approve(held, token) for token in (finance.fay, project.approver)]

    assert (first.code, first["state"], finance.paid) == (200, "pending", [])
    assert [(vote["by"], vote["reason"]) for vote in first["approvals"]] == [("fay", "Checked")]
    assert {"group": "finance", "count": 2, "missing": 1} in first["needs"]
    assert [answer.code for answer in refused] == [409, 403]
    second = await finance.approve(held, finance.gus)
    assert (second["state"], second["outcome"]["status"]) == ("approved", "ok")
    assert finance.paid == [("a", 2500)]


async def test_any_one_of_the_group_may_deny_and_nobody_else(project, finance):
    held = await finance.pay("a", 2500)
    await finance.approve(held)

    outsider = await project.decide(held, "deny", reason="No")
    member = await project.decide(held, "deny", token=finance.gus, reason="No")

    assert (outsider.code, member["state"], finance.paid) == (403, "denied", [])


async def test_each_hold_needs_its_own_group(finance):
    abroad = {"when": "args.to == 'abroad'", "then": "hold", "approvers": {"group": "legal"}}
    await finance.register(rules={"abroad": abroad})
    held = await finance.pay("abroad", 200)

    states = [
        (await finance.approve(held, token))["state"]
        for token in (finance.fay, finance.gus, finance.member("lee", ("legal",)))
    ]

    assert states == ["pending", "pending", "approved"]


@pytest.mark.parametrize(
    ("roles", "reach", "code"),
    [
        (["approver"], {"tiers": ["admin"], "tools": ["deploy*"]}, 403),
        (["approver"], {"tiers": ["admin"]}, 403),
        (["approver"], {"tools": ["deploy*"]}, 403),
        (["approver"], {"tiers": ["financial"], "tools": ["p*"]}, 200),
        (["approver", "agent"], {"tiers": ["read_only"]}, 200),
    ],
)
async def test_an_approvers_own_tiers_and_tools_bound_it(project, finance, roles, reach, code):
    token = project.token("ida", *roles, groups=("finance",), **reach)

    answer = await finance.approve(await finance.pay("a", 200), token)

    assert (answer.code, len(finance.paid)) == (code, code == 200)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"sub": "00u1", "preferred_username": "x"}, {"sub": "fay@example.com", "uid": "00u1"}),
        ({"sub": "for-one-app", "oid": "7f1c"}, {"sub": "for-another", "oid": "7f1c"}),
        ({"sub": "00u1", "email": "Fay@Example.com"}, {"sub": "fay@example.com"}),
    ],
    ids=["Okta", "Entra", "an address in another case"],
)
async def test_a_person_is_one_however_their_tokens_name_them(project, finance, one, other):
    rule = ClaimRule(
        when={"team": "money"}, roles={Role.APPROVER}, project=project.name, groups=("finance",)
    )
    first, second = (
        TOKENS.issue(principal_of(claims | {"team": "money"}, [rule], "sub"), 60)
        for claims in (one, other)
    )
    names = {other["sub"], *other.values()} & {name.lower() for name in one.values()}
    for_her = project.token("agent-1", "agent", tiers=["financial"], on_behalf_of=min(names))
    held, her_own = await finance.pay("a", 2500), await finance.pay("b", 200, token=for_her)

    votes = [(await finance.approve(held, token)).code for token in (first, second)]
    own = [(await finance.approve(her_own, token)).code for token in (first, second)]

    assert (votes, own, finance.paid) == ([200, 409], [403, 403], [])


async def test_a_count_that_is_raised_meanwhile_is_not_dodged(project, finance):
    await finance.register(rules={"large": LARGE | {"approvers": {"count": 1}}})
    held = await finance.pay("a", 2500)
    await finance.register()

    await finance.approve(held)

    (again,) = await project.escalations()
    assert (again["call_id"], finance.paid) == (held["call_id"], [])


async def test_racing_votes_over_two_replicas_pay_each_call_once(project, finance, replicas):
    calls = [await finance.pay(f"to-{n}", 2500) for n in range(8)]
    voters = [finance.fay, finance.fay, finance.gus, finance.hal]

    answers = await asyncio.gather(
        *(
            finance.approve(held, token, via=replicas[n % 2])
            for held in calls
            for n, token in enumerate(voters)
        )
    )

    assert sorted(answer.code for answer in answers) == [200] * 16 + [409] * 16
    assert sorted(finance.paid) == [(f"to-{n}", 2500) for n in range(8)]
    for decided in await project.escalations("approved"):
        assert len({vote["by"] for vote in decided["approvals"]}) == 2


async def test_a_rules_group_resolves_the_call_that_it_approved(project, upstream):
    large = LARGE | {"approvers": {"group": "finance"}}
    finance = await Finance(project).register(approvers=None, rules={"large": large})
    upstream.script("/pay", reset())
    await finance.approve(await finance.pay("a", 2500))
    unknown = await finance.pay("a", 2500)

    outsider = await project.decide(unknown, "resolve", executed=False)
    member = await project.decide(unknown, "resolve", token=finance.fay, executed=False)
    retried = await project.decide(unknown, "retry")

    assert (outsider.code, member.code, retried.code) == (403, 200, 403)
    assert finance.paid == [("a", 2500)]


async def test_the_tools_group_resolves_its_unknown_outcomes_with_a_result(
    project, finance, upstream
):
    upstream.script("/pay", reset())
    unknown = await finance.pay("a", 20)
    found = {"executed": True, "result": {"id": "re_1"}}

    outsider = await project.decide(unknown, "resolve", **found)
    absurd = await project.decide(
        unknown, "resolve", token=finance.fay, **found | {"executed": False}
    )
    await project.decide(unknown, "resolve", token=finance.fay, **found)

    assert (outsider.code, absurd.code) == (403, 422)
    assert (await finance.pay("a", 20))["result"] == {"id": "re_1"}


async def test_an_agent_takes_back_its_held_call_and_what_it_reserved(project, finance):
    await finance.register(spend={"amount": "/amount", "approve_above": 100, "max_per_run": 250})
    held = await finance.pay("a", 200)
    path = f"/v1/calls/{held['call_id']}/withdraw"

    stranger = await project.post(path, project.token("agent-2", "agent"))
    first, second = [await project.post(path, project.agent) for _ in range(2)]

    assert (stranger.code, first.code, first["executed"], second) == (404, 200, "no", first)
    assert ((await finance.approve(held)).code, await project.escalations()) == (409, [])
    smaller = await finance.pay("a", 90)
    assert (smaller["status"], finance.paid) == ("ok", [("a", 90)])
    assert (
        await project.post(f"/v1/calls/{smaller['call_id']}/withdraw", project.agent)
    ).code == 409


async def test_withdrawing_does_not_lift_a_loops_pause(project, finance):
    *_, looping = [await finance.pay("a", 20) for _ in range(3)]

    await project.post(f"/v1/calls/{looping['call_id']}/withdraw", project.agent)

    assert (await finance.pay("b", 20))["status"] == "run_paused"


async def test_the_extra_calls_of_an_earlier_vote_are_not_lost(finance):
    await finance.register(
        approvers={"group": "finance", "count": 2},
        policy={"max_calls_per_run": 1, "on_limit": "escalate"},
    )
    await finance.pay("a", 1)
    held = await finance.pay("b", 1)

    await finance.approve(held, extra_calls=2)
    await finance.approve(held, finance.gus)

    assert [(await finance.pay(to, 1))["status"] for to in "cd"] == ["ok", "pending_approval"]
