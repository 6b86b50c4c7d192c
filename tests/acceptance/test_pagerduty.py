"""An escalation is an incident, which ends when it is decided."""

import json

import pytest

from gateway.notifications import formats
from tests.support.project import SPEND
from tests.support.upstream import reply
from tests.support.webhooks import drained, shows, subscribe, unsubscribe  # noqa: F401

pytestmark = pytest.mark.usefixtures("unsubscribe")
KEY = "R0UT1NGKEY0123456789abcdef012345"


def page(project, **fields):
    return subscribe(project, format="pagerduty", routing_key=KEY, **fields)


def actions(upstream):
    return [(each.json["event_action"], each.json["dedup_key"]) for each in upstream.seen("/hook")]


async def test_what_was_triggered_is_resolved_whatever_events_were_chosen(project, upstream, clock):
    hook = await page(project, events=["escalation.opened"], tools=["restart"])
    await project.tool("restart", "admin")
    await project.tool("deploy", "admin")
    held, other = await project.call("restart"), await project.call("deploy")
    for each in (held, other):
        await project.decide(each, "deny", reason="No")

    await drained(project, clock)

    key = held["escalation_id"]
    assert actions(upstream) == [("trigger", key), ("resolve", key)]
    trigger, resolve = (each.json for each in upstream.seen("/hook"))
    assert trigger["routing_key"] == resolve["routing_key"] == KEY
    assert trigger["payload"]["summary"] == "A call by agent-1 to restart waits for approval."
    assert (trigger["payload"]["severity"], bool(trigger["payload"]["source"])) == ("error", True)
    stored = await clock.connection.fetchval(
        "SELECT w::text FROM webhooks w WHERE id = $1", hook["id"]
    )
    shown = [(await project.get(path)).text for path in ("/v1/webhooks", "/v1/audit")]
    assert KEY not in "".join([hook.text, stored, *shown])


async def test_a_resolve_waits_for_its_own_trigger_and_no_other(project, upstream, clock):
    upstream.script("/hook", reply(503), reply(202))
    hook = await page(project)
    await project.tool("restart", "admin")
    first = await project.call("restart", {"n": 1})
    await shows(project, "last_error")
    # So that a slow machine cannot reach the retry by itself.
    delay = "UPDATE outbox SET due_at = due_at + interval '10 minutes' WHERE webhook_id = $1"
    await clock.connection.execute(delay, hook["id"])
    await project.decide(first, "approve")
    second = await project.call("restart", {"n": 2}, run="run-2")
    await upstream.wait_for("/hook", 2)

    await clock.advance(700)
    await drained(project, clock)

    one, two = first["escalation_id"], second["escalation_id"]
    assert actions(upstream) == [*(("trigger", key) for key in (one, two, one)), ("resolve", one)]


async def test_what_does_not_fit_in_the_minute_waits_and_is_not_folded(project, upstream, clock):
    await page(project, max_per_minute=2)
    await project.tool("restart", "admin")
    held = [await project.call("restart", {"n": n}, run=f"run-{n}") for n in range(4)]
    await drained(project, clock, but=2)

    await clock.advance(61)
    await drained(project, clock)

    assert sorted(actions(upstream)) == sorted(("trigger", h["escalation_id"]) for h in held)


async def test_a_contradiction_triggers_anew(project, upstream, clock):
    await page(project)
    await project.tool("pay", "financial", spend=SPEND, upstream={"kind": "local"})
    call = await project.call("pay", {"amount": 5})
    await clock.advance(900)
    unknown = await project.becomes(call["call_id"], "outcome_unknown")
    assert (await project.decide(unknown, "resolve", executed=False)).code == 200
    path = f"/v1/calls/{call['call_id']}/result"
    assert (await project.post(path, project.agent, {"result": "paid"})).code == 200

    await drained(project, clock)

    key = unknown["escalation_id"]
    assert actions(upstream) == [("trigger", key), ("resolve", key), ("trigger", key)]
    assert upstream.seen("/hook")[-1].json["payload"]["severity"] == "critical"


def test_a_summary_is_cut_to_what_pagerduty_takes():
    data = {"summary": "é" * 2000, "project": "p", "url": "u"}
    event = {"type": "escalation.opened", "timestamp": "t", "data": data}

    assert json.loads(formats.pagerduty("id", event, KEY))["payload"]["summary"] == "é" * 1024
