"""An approver changes a held call's arguments."""

import asyncio

import pytest
from aiohttp import web

from tests.support.finance import LARGE, Finance
from tests.support.upstream import reply


@pytest.fixture
async def finance(project):
    return await Finance(project).register()


@pytest.mark.parametrize("key", [None, "k1"])
async def test_the_edited_call_runs_and_then_neither_form_runs_again(project, finance, key):
    held = await finance.pay("a", 500, key=key)

    decided = await finance.approve(held, arguments={"amount": 50})
    heard = await finance.pay("a", 500, key=key)

    assert decided["call"]["arguments"] == heard["edited_arguments"] == {"to": "a", "amount": 50}
    assert decided["call"]["original_arguments"] == {"to": "a", "amount": 500}
    assert (heard["status"], heard["call_id"]) == ("ok", held["call_id"])
    for run, amount in (("run-1", 50), ("run-2", 500), ("run-3", 50)):
        again = await finance.pay("a", amount, run=run)
        assert (again["status"], again["duplicate_of"]) == ("duplicate", held["call_id"])
        assert again["edited_arguments"] == {"to": "a", "amount": 50}
    assert finance.paid == [("a", 50)]
    assert (await project.get("/v1/runs/run-1"))["usage"]["spend"] == {"pay": 50}


@pytest.mark.parametrize(("amount", "status"), [(100, "pending_approval"), (200, "ok")])
async def test_what_an_edit_took_off_is_not_paid_without_a_person(finance, amount, status):
    await finance.approve(await finance.pay("a", 150), arguments={"amount": amount})

    rest, another = await finance.pay("a", 50), await finance.pay("b", 50)

    assert (rest["status"], another["status"]) == (status, "ok")
    assert ("was not approved in full" in rest.text) == (status != "ok")


async def test_a_lower_amount_does_not_dodge_the_second_vote(finance):
    held = await finance.pay("a", 2500)
    await finance.approve(held, finance.gus)

    edited = await finance.approve(held, arguments={"amount": 50})
    stale = [await finance.approve(held, finance.gus, **named) for named in ({}, {"revision": 0})]

    assert (edited["state"], [vote["by"] for vote in edited["approvals"]]) == ("pending", ["fay"])
    assert ([answer.code for answer in stale], finance.paid) == ([409, 409], [])
    assert (await finance.pay("a", 50))["call_id"] == held["call_id"]
    await finance.approve(held, finance.gus, revision=edited["revision"])
    assert finance.paid == [("a", 50)]


async def test_a_higher_amount_needs_the_approvers_of_its_new_holds(finance):
    held = await finance.pay("a", 200)

    edited = await finance.approve(held, arguments={"amount": 2000})

    assert (edited["state"], edited["rules"], finance.paid) == ("pending", ["large"], [])
    assert (await finance.approve(held, revision=1)).code == 409
    await finance.approve(held, finance.gus, revision=1)
    assert finance.paid == [("a", 2000)]


@pytest.mark.parametrize(
    ("patch", "code", "cause"),
    [
        ({"amount": 9000}, 409, "at most 5,000"),
        ({"to": "banned"}, 409, "no_banned"),
        ({"to": "capped", "amount": 400}, 409, "per_payee"),
        ({"to": "done", "amount": 20}, 409, "already succeeded"),
        ({"to": "waiting", "amount": 150}, 409, "under way"),
        ({"amount": "a lot"}, 422, "amount"),
        ({"amount": None}, 422, "amount"),
        ({"Amount": 9000}, 422, "could be taken for"),
    ],
)
async def test_an_edit_that_is_refused_changes_nothing(project, finance, patch, code, cause):
    await finance.register(
        labels={"payee": "args.to"},
        rules={"no_banned": {"when": "args.to == 'banned'", "then": "refuse"}},
        limits={"per_payee": {"when": "args.to == 'capped'", "per": ["payee"], "max_amount": 300}},
    )
    await finance.pay("done", 20)
    await finance.pay("waiting", 150)
    held = await finance.pay("a", 200)

    refused = await finance.approve(held, arguments=patch)

    assert (refused.code, cause in refused["detail"]) == (code, True), refused
    assert (await finance.approve(held))["outcome"]["status"] == "ok"
    assert finance.paid == [("done", 20), ("a", 200)]
    assert (await project.get("/v1/runs/run-1"))["usage"]["spend"] == {"pay": 370}


async def test_an_edit_moves_the_calls_share_of_a_limit_and_its_lookups(project, finance, upstream):
    await project.tool("payee", "read_only")

    async def payee(_):
        """By its name, since two replicas may each look up an approved call."""
        return web.json_response({"id": upstream.seen("/payee")[-1].json["name"]})

    upstream.script("/payee", payee)
    await finance.register(
        lookups={"payee": {"tool": "payee", "arguments": {"name": "args.to"}}},
        labels={"payee": "lookups.payee.id"},
        limits={"once": {"per": ["payee"], "max_calls": 1}},
    )
    held = await finance.pay("a", 200)

    decided = await finance.approve(held, arguments={"to": "b"})

    assert (decided["call"]["labels"], decided["outcome"]["status"]) == ({"payee": "b"}, "ok")
    assert [(await finance.pay(to, 10))["status"] for to in "ab"] == ["ok", "limit_exceeded"]


async def test_a_denial_after_an_edit_binds_what_the_agent_asked_for(project, finance):
    held = await finance.pay("a", 2500)
    await finance.approve(held, arguments={"amount": 1500})
    await project.decide(held, "deny", token=finance.gus, reason="No")

    statuses = [(await finance.pay("a", amount))["status"] for amount in (2500, 1500, 50)]

    assert (statuses, finance.paid) == (["denied", "denied", "pending_approval"], [])


async def test_a_patch_that_changes_nothing_is_a_plain_vote(finance):
    held = await finance.pay("a", 2500)
    await finance.approve(held)

    second = await finance.approve(held, finance.gus, arguments={"amount": 2500})

    assert (second["revision"], second["outcome"]["edited_arguments"]) == (0, None)


async def test_a_local_call_cannot_be_edited(finance):
    await finance.register(upstream={"kind": "local"})

    refused = await finance.approve(await finance.pay("a", 200), arguments={"amount": 50})

    assert (refused.code, "local" in refused["detail"]) == (422, True)


async def test_of_racing_edits_and_votes_what_is_paid_is_what_two_people_saw(
    project, finance, replicas
):
    await finance.register(rules={"large": LARGE})
    calls = [await finance.pay(f"to-{n}", 2500) for n in range(8)]
    for held in calls:
        await finance.approve(held)

    await asyncio.gather(
        *(
            finance.approve(held, token, via=replicas[(n + k) % 2], **body)
            for k, held in enumerate(calls)
            for n, (token, body) in enumerate(
                [(finance.gus, {"arguments": {"amount": 4000}}), (finance.hal, {})][
                    :: 1 - k % 2 * 2
                ]
            )
        )
    )

    approved, edited = await project.escalations("approved"), await project.escalations()
    assert len(approved) + len(edited) == 8
    assert sorted(finance.paid) == sorted((e["call"]["arguments"]["to"], 2500) for e in approved)
    assert all([vote["by"] for vote in each["approvals"]] == ["gus"] for each in edited)


@pytest.mark.parametrize(("amount", "state"), [(480, "pending"), (140, "approved")])
async def test_a_raised_amount_loses_its_place_in_a_limit(finance, amount, state):
    day = {"max_amount": 500, "then": "hold", "approvers": {"group": "cfo"}}
    await finance.register(limits={"day": day})
    held = await finance.pay("a", 150)
    for to in "bcde":
        await finance.pay(to, 100)

    edited = await finance.approve(held, arguments={"amount": amount})

    assert (edited["state"], ("a", amount) in finance.paid) == (state, state == "approved")


async def test_an_edit_cannot_make_a_call_that_was_denied(project, finance):
    await project.decide(await finance.pay("b", 900), "deny", token=finance.gus, reason="Fraud")

    refused = await finance.approve(await finance.pay("a", 900), arguments={"to": "b"})

    assert (refused.code, "Fraud" in refused["detail"], finance.paid) == (409, True, [])


async def test_an_edit_repeats_a_payment_only_if_its_author_was_shown_it(project, finance):
    paid = await project.call("pay", {"to": "a", "amount": 50, "reason": "late"})
    larger, other = await finance.pay("a", 500), await finance.pay("b", 500)

    refused = await finance.approve(larger, arguments={"amount": 50})

    assert (refused.code, paid["call_id"] in refused["detail"]) == (409, True)
    await finance.approve(other, arguments={"amount": 50})
    twin = await project.call("pay", {"to": "b", "amount": 50, "reason": "again"})
    await finance.approve(twin, arguments={"reason": "a second one is owed"})
    assert finance.paid == [("a", 50), ("b", 50), ("b", 50)]


@pytest.mark.parametrize("run", ["run-1", "run-2"])
async def test_what_the_agent_asked_for_is_not_paid_in_other_words(project, finance, run):
    held = await project.call("pay", {"to": "a", "amount": 500, "reason": "late"})
    grant = {"scope": "agent", "seconds": 600, "max_amount": 2000}
    await finance.approve(held, arguments={"amount": 300}, grant=grant)

    again = await project.call("pay", {"to": "a", "amount": 500, "reason": "lost"}, run=run)

    assert (again["status"], held["call_id"] in again["message"]) == ("pending_approval", True)
    await finance.pay("b", 500, run=run)
    assert finance.paid == [("a", 300), ("b", 500)]


async def test_an_edited_call_is_not_retried_once_the_agents_own_was_paid(
    project, finance, upstream
):
    upstream.script("/pay", reply(400), reply(json={}))
    held = await finance.pay("a", 500)
    await finance.approve(held, arguments={"amount": 300})
    await finance.pay("a", 500)
    await finance.approve(await finance.pay("a", 500))

    retried = await project.decide(held, "retry", token=finance.fay)

    assert (retried.code, finance.paid) == (409, [("a", 300), ("a", 500)])


async def test_a_grant_lifts_the_holds_that_an_edit_added(finance):
    held, grant = await finance.pay("a", 500), {"scope": "agent", "seconds": 600}
    await finance.approve(held, arguments={"amount": 2000}, grant=grant)
    await finance.approve(held, finance.gus, revision=1, grant=grant)

    statuses = [(await finance.pay(*call))["status"] for call in (("b", 1500), ("c", 2001))]

    assert statuses == ["ok", "pending_approval"]
