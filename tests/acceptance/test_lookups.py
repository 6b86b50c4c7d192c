"""The reads that the gateway makes before it judges a call."""

import json

import pytest

from tests.mcp.wire import STATELESS, Wire, mcp_tool, text
from tests.support.upstream import reply

HELD = "pending_approval"
CHARGE = {"id": "ch_1", "customer": "cus_private", "amount": 987654, "currency": "usd"}
REFUND = {
    "lookups": {"charge": {"tool": "get_charge", "arguments": {"id": "args.charge"}}},
    "labels": {"customer": "lookups.charge.customer"},
    "spend": {
        "amount": "has(args.amount) ? args.amount : lookups.charge.amount",
        "currency": "lookups.charge.currency",
        "minor_units": True,
        "approve_above": {"USD": 100},
        "max_per_run": {"USD": 15000},
    },
}


@pytest.fixture
async def refund(project, upstream):
    """`await refund()` asks for the whole of a charge, which is held."""
    upstream.script("/get_charge", reply(json=CHARGE))
    await project.tool("get_charge", "read_only", policy={"max_attempts": 1})
    await project.tool("refund", "financial", **REFUND)

    def ask(arguments=None, **options):
        return project.call("refund", {"charge": "ch_1"} | (arguments or {}), **options)

    return ask


async def test_a_lookup_decides_and_is_no_call_of_the_run(project, upstream, refund):
    paid = await refund({"amount": 500})

    assert paid["status"] == "ok"
    assert [seen.json for seen in upstream.seen("/get_charge")] == [{"id": "ch_1"}]
    (call,) = (await project.get("/v1/runs/run-1/calls"))["items"]
    assert (call["money"], call["labels"]) == ("$5.00", {"customer": "cus_private"})
    assert call["lookups"] == {"charge": CHARGE}


async def test_approvers_see_what_was_found_and_agents_and_hosts_never(project, upstream, refund):
    await project.open_run()
    held, capped = await refund(), await refund({"charge": "ch_2"})
    over_mcp = await Wire(project, STATELESS).call("refund", {"charge": "ch_3"})
    (waiting, *_) = await project.escalations()
    await project.decide(held, "approve")
    upstream.script("/get_charge", reply(400, json={"error": CHARGE}))
    said = [held, capped, over_mcp, await refund(), await refund({"charge": "ch_4"})]
    run, call = "/v1/runs/run-1", f"/v1/calls/{held['call_id']}"
    paths = ["/v1/runs", run, f"{run}/calls", f"{run}/export", call, "/v1/escalations", "/v1/audit"]
    paths += [f"/v1/escalations/{held['escalation_id']}"]
    for token in (project.agent, project.host):
        said += [(await project.get(path, token)).text for path in paths]
    said.append(await project.post(f"{run}/usage", project.host, {"tokens": 1}))
    said.append(await project.post(f"{run}/close", project.host, {}))

    assert (held["status"], capped["status"]) == (HELD, "limit_exceeded")
    assert (waiting["call"]["money"], waiting["call"]["lookups"]) == (
        "$9,876.54",
        {"charge": CHARGE},
    )
    for secret in ("cus_private", "987654", "876.54"):
        assert [each for each in said if secret in str(each)] == []


@pytest.mark.parametrize(("code", "status"), [(404, "not_found"), (503, "unavailable")])
async def test_a_failed_lookup_sends_nothing_and_hides_no_payment(upstream, refund, code, status):
    paid = await refund({"amount": 500}, key="k")
    upstream.script("/get_charge", reply(code))

    new = await refund({"amount": 600})
    by_key, twin = await refund({"amount": 500}, key="k"), await refund({"amount": 500})

    assert (new["status"], new["executed"]) == (status, "no")
    assert (by_key["status"], by_key["call_id"]) == ("ok", paid["call_id"])
    assert (twin["status"], twin["duplicate_of"]) == ("duplicate", paid["call_id"])
    assert len(upstream.seen("/refund")) == 1


async def test_a_lookup_obeys_its_tools_kill_switch(project, upstream, refund):
    await project.post("/v1/tools/get_charge/disable", project.admin, {"reason": "leaks"})

    assert (await refund({"amount": 5}))["status"] == "disabled"
    assert upstream.requests == []


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"amount": 987655}, "denied"),
        ({"currency": "eur"}, "denied"),
        ({"customer": "cus_2"}, "denied"),
        ({"description": "new"}, "ok"),
    ],
)
async def test_an_approval_is_void_if_what_was_weighed_has_changed(
    project, upstream, refund, change, status
):
    held = await refund()
    upstream.script("/get_charge", reply(json=CHARGE | change))

    await project.decide(held, "approve")

    await project.becomes(held["call_id"], status)
    assert len(upstream.seen("/refund")) == (status == "ok")


async def test_an_approved_call_waits_for_its_lookup(project, upstream, refund, clock):
    held = await refund()
    upstream.script("/get_charge", reply(503))
    await project.post(f"/v1/escalations/{held['escalation_id']}/approve", project.approver, {})
    await upstream.wait_for("/get_charge", 2)

    assert (await refund())["status"] == "in_progress"
    upstream.script("/get_charge", reply(json=CHARGE))
    await clock.advance(30)
    await project.becomes(held["call_id"], "ok")


async def test_a_local_call_is_looked_up_again_before_it_proceeds(project, upstream, refund):
    await project.tool("refund", "financial", upstream={"kind": "local"}, **REFUND)
    for run, change, status in (("a", {}, "proceed"), ("b", {"amount": 1}, "denied")):
        upstream.script("/get_charge", reply(json=CHARGE))
        held = await refund({"charge": run}, run=run)
        await project.post(f"/v1/escalations/{held['escalation_id']}/approve", project.approver, {})
        upstream.script("/get_charge", reply(json=CHARGE | change))

        assert (await refund({"charge": run}, run=run))["status"] == status


async def test_an_mcp_tools_json_is_read_like_any_other(project, refund):
    await mcp_tool(project, "get_charge", {"content": [text(json.dumps(CHARGE))]})

    assert (await refund({"amount": 500}))["status"] == "ok"


async def test_a_tool_that_is_looked_up_stays_and_stays_read_only(project, upstream, refund):
    path, writes = "/v1/tools/get_charge", {"tier": "mutation", "upstream": {"url": upstream.url}}

    removed = await project.request("DELETE", path, project.admin)
    changed = await project.request("PUT", path, project.admin, writes)

    assert (removed.code, changed.code) == (422, 422)
    assert "refund: lookups.charge.tool" in removed.text
    assert (await refund({"amount": 5}))["status"] == "ok"


@pytest.mark.parametrize(("amount", "status"), [(500, "duplicate"), (600, "unavailable")])
async def test_a_failed_lookup_is_the_cause_where_it_fills_the_url(
    project, upstream, refund, amount, status
):
    url = f"{upstream.url}/customers/{{customer}}/refunds"
    fills = {"/customer": "lookups.charge.customer"}
    await project.tool("refund", "financial", upstream={"url": url}, set=fills, **REFUND)
    await refund({"amount": 500})
    upstream.script("/get_charge", reply(503))

    assert (await refund({"amount": amount}))["status"] == status
    assert len(upstream.seen("/customers/cus_private/refunds")) == 1


@pytest.mark.parametrize("found", ["..", {"id": "cus_private"}, "cus_private\r\n"])
async def test_a_found_value_that_cannot_be_sent_is_not_quoted(project, upstream, refund, found):
    where = {"url": f"{upstream.url}/{{customer}}", "placement": {"x-for": "header"}}
    fills = dict.fromkeys(("/customer", "/x-for"), "lookups.charge.customer")
    await project.tool("refund", "financial", upstream=where, set=fills, **REFUND)
    upstream.script("/get_charge", reply(json=CHARGE | {"customer": found}))

    refused = await refund({"amount": 500})

    assert (refused["status"], refused["executed"]) == ("invalid_arguments", "no")
    assert "cus_private" not in refused.text
