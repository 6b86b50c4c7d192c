"""Calls for two different people are not twins."""

import asyncio

import pytest

from tests.support.project import SPEND
from tests.support.upstream import reply

SMALL, LARGE = {"amount": 5}, {"amount": 500}


@pytest.fixture
async def pay(project):
    await project.tool("pay", "financial", spend=SPEND)

    def pay(person, arguments=SMALL, **options):
        token = project.token("agent-1", "agent", tiers=["financial"], on_behalf_of=person)
        return project.call("pay", arguments, token=token, **options)

    return pay


@pytest.mark.parametrize("run", ["run-1", None])
@pytest.mark.parametrize("people", [("ann", "bob"), ('a"nn', 'a"n'), ("zoë\\", "zoë")])
async def test_each_person_is_paid_once(pay, upstream, run, people):
    first = [await pay(person, run=run) for person in people]
    again = [await pay(person, run=run) for person in people]

    assert [answer["result"] for answer in first] == [{"n": 1}, {"n": 2}]
    assert [answer["duplicate_of"] for answer in again] == [answer["call_id"] for answer in first]


async def test_two_peoples_payments_run_side_by_side(pay, upstream):
    upstream.script("/pay", reply(json="paid", until=(release := asyncio.Event())))
    paying = asyncio.gather(pay("ann"), pay("bob"))
    await upstream.wait_for("/pay", 2)
    release.set()

    assert [answer["status"] for answer in await paying] == ["ok", "ok"]


@pytest.mark.parametrize("people", [("ann", None), (None, "ann")])
async def test_a_call_that_names_nobody_matches_anyones(pay, people):
    assert [(await pay(person))["status"] for person in people] == ["ok", "duplicate"]


async def test_a_hold_and_a_denial_are_one_persons(pay, project):
    anns, bobs = await pay("ann", LARGE), await pay("bob", LARGE)
    await project.decide(anns, "deny", reason="Not hers")
    await project.decide(bobs, "approve")

    assert [(await pay(who, LARGE))["status"] for who in ("ann", "bob")] == ["denied", "ok"]


async def test_an_unknown_outcome_holds_everyones_twins(pay, project, upstream):
    upstream.script("/pay", reply(502), reply(json="for bob"))
    unknown = await pay("ann")
    assert (await pay("bob", key="b"))["escalation_id"] == unknown["escalation_id"]

    await project.decide(unknown, "resolve", executed=True)

    assert (await pay("bob", key="b"))["result"] == "for bob"


async def test_one_persons_key_does_not_replay_for_another(pay):
    await pay("ann", key="k")

    assert (await pay("bob", key="k"))["status"] == "idempotency_conflict"


async def test_an_unknown_outcome_sends_an_approved_twin_back_to_a_person(pay, project, upstream):
    upstream.script("/pay", reply(502), reply(json="for bob"))
    anns, bobs = await pay("ann", LARGE), await pay("bob", LARGE)
    await project.decide(anns, "approve")

    await project.post(f"/v1/escalations/{bobs['escalation_id']}/approve", project.approver)

    again = await pay("bob", LARGE)
    assert (anns["call_id"] in again["message"], len(upstream.requests)) == (True, 1)
    assert (await project.decide(again, "approve"))["outcome"]["result"] == "for bob"


@pytest.mark.parametrize("run", ["run-1", None])
async def test_the_same_payment_for_many_people_is_no_loop(pay, run):
    answers = [await pay(f"person-{n}", run=run) for n in range(9)]

    assert {(answer["status"], answer["loop"]) for answer in answers} == {("ok", None)}


@pytest.mark.parametrize("name", ["ana", 'Zoë "Z"'])
async def test_a_token_for_one_person_does_not_see_the_calls_for_another(project, name):
    await project.tool("inbox", "read_only")
    own, other = (project.token("agent-1", "agent", on_behalf_of=who) for who in (name, "ben"))
    call = await project.call("inbox", token=own)

    async def seen_by(token):
        lists = ("/v1/calls", f"/v1/runs/{call['run_id']}/calls")
        found = [len((await project.get(path, token))["items"]) for path in lists]
        return (await project.get(f"/v1/calls/{call['call_id']}", token)).code, found

    assert (await seen_by(own), await seen_by(other)) == ((200, [1, 1]), (404, [0, 0]))


async def test_nor_does_it_report_or_withdraw_them(project):
    await project.tool("shell", "compute", upstream={"kind": "local"})
    await project.tool("held", "compute", policy={"approval": "always"})
    own, other = (project.token("agent-1", "agent", on_behalf_of=who) for who in ("ana", "ben"))
    local, held = [(await project.call(name, token=own))["call_id"] for name in ("shell", "held")]
    requests = ((f"/v1/calls/{local}/result", {"result": 1}), (f"/v1/calls/{held}/withdraw", None))

    codes = [(await project.post(p, t, body)).code for t in (other, own) for p, body in requests]

    assert codes == [404, 404, 200, 200]
