"""The gateway finds out by itself what came of a call that got no answer."""

import pytest
from aiohttp import web

from gateway.ledger.documents import load_call
from tests.support.finance import Finance
from tests.support.gateway import eventually
from tests.support.upstream import reply, reset

VERIFY = {
    "tool": "list",
    "arguments": {"to": "args.to"},
    "found": "result.data.filter(each, each.call == call.id)",
    "absent": "!result.has_more",
}
NOTHING = {"data": [{"call": "another"}], "has_more": False}


@pytest.fixture
async def finance(project, upstream):
    await project.tool("list", "read_only", policy={"max_attempts": 1, "breaker_failures": 0})
    upstream.script("/pay", reset(), reply(json={"paid": True}))
    upstream.script("/list", reply(json=NOTHING))
    return await Finance(project).register(verify=VERIFY, set={"/call": "call.id"})


def show_it(upstream):
    async def listing(_):
        return web.json_response({"data": [upstream.seen("/pay")[0].json], "has_more": False})

    upstream.script("/list", listing)


async def after_a_look(project, clock, seconds):
    """Once a read that began that much later has been recorded."""

    async def looks():
        query = "SELECT document FROM calls WHERE project = $1"
        calls = [load_call(row[0]) for row in await clock.connection.fetch(query, project.name)]
        return any(
            look.at >= later for c in calls if c.verification for look in c.verification.looks
        )

    await clock.advance(seconds)
    later = await clock.now() - 1
    await eventually(looks)


async def test_a_payment_that_was_made_is_answered_ok_at_once(project, finance, upstream):
    show_it(upstream)

    paid = await finance.pay("a", 20)

    assert (paid.code, paid["status"], paid["executed"], paid["verified"]) == (
        200,
        "ok",
        "yes",
        True,
    )
    assert paid["result"] == {"to": "a", "amount": 20, "call": paid["call_id"]}
    assert (await finance.pay("a", 20))["status"] == "duplicate"
    assert (len(finance.paid), await project.escalations()) == (1, [])
    assert (await project.get("/v1/runs/run-1"))["usage"]["calls"] == 2


async def test_an_approver_who_waits_hears_what_was_found(finance, upstream):
    show_it(upstream)

    decided = await finance.approve(await finance.pay("a", 200))

    assert (decided["outcome"]["status"], decided["outcome"]["verified"]) == ("ok", True)
    assert [check["finding"] for check in decided["checks"]] == ["found"]


async def test_no_is_said_only_once_it_could_not_still_arrive(project, finance, upstream, clock):
    unknown = await finance.pay("a", 20)
    await after_a_look(project, clock, 30)
    waiting = await finance.pay("a", 20)
    assert (unknown["status"], waiting["status"]) == ("outcome_unknown", "pending_approval")

    await clock.advance(31)

    known = await project.becomes(unknown["call_id"], "unavailable")
    assert (known["executed"], known["verified"], len(finance.paid)) == ("no", True, 1)
    assert (await project.get("/v1/runs/run-1"))["usage"]["spend"] == {"pay": 0}
    assert (await finance.pay("a", 20))["result"] == {"paid": True}
    assert (await project.get("/v1/escalations"))["items"] == []


@pytest.mark.parametrize(
    "answer",
    [
        reply(404),
        reply(503),
        reply(json={"data": [], "has_more": True}),
        reply(json={"data": []}),
        reply(json={"data": [{}], "has_more": False}),
        reply(body="<html>"),
        reply(206, json=NOTHING),
    ],
    ids=["not found", "down", "more pages", "absent fails", "found fails", "not JSON", "a part"],
)
async def test_anything_short_of_a_whole_answer_goes_to_a_person_in_time(
    project, finance, upstream, clock, answer
):
    upstream.script("/list", answer)
    unknown = await finance.pay("a", 20)
    await after_a_look(project, clock, 200)
    assert await project.escalations() == []

    await clock.advance(101)

    (asked,) = await eventually(project.escalations)
    assert (asked["call_id"], asked["outcome"]["executed"]) == (unknown["call_id"], "unknown")
    assert {check["finding"] for check in asked["checks"]} <= {"failed", "not_found"}


async def asked_of_a_person(project, finance, upstream, clock):
    upstream.script("/list", reply(503))
    await finance.pay("a", 20)
    await clock.advance(301)
    (asked,) = await eventually(project.escalations)
    return {"escalation_id": asked["id"], "call_id": asked["call_id"]}


async def test_it_closes_the_escalation_when_it_finds_out(project, finance, upstream, clock):
    asked = await asked_of_a_person(project, finance, upstream, clock)
    await project.post("/v1/runs/run-1/kill", project.approver)
    await project.post("/v1/tools/pay/disable", project.admin)
    show_it(upstream)

    await clock.advance(3600)

    await project.becomes(asked["call_id"], "ok")
    (closed,) = await project.escalations("resolved")
    assert (closed["decided_by"], closed["contradicted"]) == ("tiergate", False)


@pytest.mark.parametrize("said", [True, False])
async def test_it_raises_the_alarm_when_a_person_was_wrong(project, finance, upstream, clock, said):
    asked = await asked_of_a_person(project, finance, upstream, clock)
    await project.decide(asked, "resolve", token=finance.fay, executed=said)
    upstream.script("/list", reply(json=NOTHING)) if said else show_it(upstream)

    await clock.advance(3600)

    async def contradicted():
        return [each for each in await project.escalations("resolved") if each["contradicted"]]

    (wrong,) = await eventually(contradicted)
    assert (wrong["outcome"]["executed"], wrong["decided_by"]) == ("yes", "fay")
    assert len((await project.get("/v1/audit?action=escalation.contradicted"))["items"]) == 1
    assert (await project.get("/v1/runs/run-1"))["usage"]["spend"] == {"pay": 20}


async def test_a_tool_that_has_changed_is_never_taken_to_show_absence(
    project, finance, upstream, clock
):
    unknown = await finance.pay("a", 20)
    await finance.register(verify=VERIFY, set={"/another": "call.id"})

    await after_a_look(project, clock, 200)

    assert (await project.get(f"/v1/calls/{unknown['call_id']}"))["executed"] == "unknown"


async def test_a_host_that_never_reports_has_its_timeout_before_no_is_said(
    project, finance, upstream, clock
):
    await finance.register(verify=VERIFY, upstream={"kind": "local"})
    cleared = await finance.pay("a", 20)
    await clock.advance(31)
    await project.becomes(cleared["call_id"], "outcome_unknown")

    await after_a_look(project, clock, 70)
    assert (await project.get(f"/v1/calls/{cleared['call_id']}"))["executed"] == "unknown"

    await clock.advance(30)
    assert (await project.becomes(cleared["call_id"], "unavailable"))["verified"]


async def test_checking_ends_after_a_day(project, finance, upstream, clock):
    asked = await asked_of_a_person(project, finance, upstream, clock)

    await after_a_look(project, clock, 86400)

    query = "SELECT due_at FROM calls WHERE id = $1"
    assert await clock.connection.fetchval(query, asked["call_id"]) is None
    assert len(await project.escalations()) == 1


async def test_its_expressions_see_the_arguments_that_the_gateway_set(finance, upstream):
    found = "result.data.filter(each, has(args.call) && each.call == args.call)"
    await finance.register(verify=VERIFY | {"found": found}, set={"/call": "call.id"})
    show_it(upstream)

    assert (await finance.pay("a", 20))["status"] == "ok"


async def test_a_bare_yes_keeps_the_result_that_a_person_gave(project, finance, upstream, clock):
    found = "result.data.exists(each, each.call == call.id)"
    await finance.register(verify=VERIFY | {"found": found}, set={"/call": "call.id"})
    asked = await asked_of_a_person(project, finance, upstream, clock)
    await project.decide(asked, "resolve", token=finance.fay, executed=True, result={"id": "re_1"})
    show_it(upstream)

    await after_a_look(project, clock, 3600)

    known = await project.get(f"/v1/calls/{asked['call_id']}")
    assert (known["verified"], known["result"]) == (True, {"id": "re_1"})
