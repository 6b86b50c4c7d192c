"""What the pages show and what their forms do, over plain HTTP."""

import json
import re
from decimal import Decimal
from urllib.parse import quote

from tests.support.upstream import reply

MARKUP = '"><img src=x onerror=alert(1)>'


def listed(page, kind):
    return re.findall(rf'href="/console/{kind}/([^"?]+)["?]', page.html)


async def test_the_inbox_puts_the_riskiest_first_and_then_the_oldest(project, visit, hold):
    await project.tool("note", "mutation", policy={"approval": "always"})
    note = (await project.call("note"))["escalation_id"]
    older, newer = await hold(300), await hold(300, charge="another")
    visitor = await visit(project.approver)

    assert listed(await visitor.get(), "escalations") == [older, newer, note]
    assert listed(await visitor.get("?tool=note&agent=agent-1&kind="), "escalations") == [note]
    assert listed(await visitor.get("?skip=2"), "escalations") == [note]
    assert "Nothing matches" in (await visitor.get("?kind=loop")).text


async def test_an_escalation_shows_the_exact_call_and_what_the_run_has_done(project, visit, hold):
    await project.tool("lookup", "read_only")
    await project.call("lookup")
    await project.call("refund", {"amount": 20})
    await project.call("refund", {"amount": 20})
    await project.call("refund", {"amount": 30})
    escalation_id = await hold(Decimal("1250.10"), id=10**29 + 1, text="20")

    page = await (await visit(project.approver)).get(f"/escalations/{escalation_id}")

    assert "agent-1 wants to call refund" in page.text
    assert "1,250.10" in page.text
    assert f'"value">\n  <pre>{10**29 + 1}</pre>' in page.html
    assert '"value string">\n  <pre>20</pre>' in page.html
    assert "Already done in this run: refund \xd7 2, for 50." in page.text
    assert "lookup" not in page.text


async def test_hostile_text_stays_text_and_hides_nothing(project, upstream, visit, hold):
    hostile = f"{MARKUP}\u202e\u200b\U000e0041\u3164\x00"
    run = f"{MARKUP}?#%41"
    agent = project.token(f"{MARKUP}\u3164", "agent", tiers=["financial"])
    upstream.script("/refund", reply(json={hostile: hostile}))
    escalation_id = await hold(run=run, token=agent, **{hostile: hostile, "nested": [hostile]})
    visitor = await visit(project.token("oncall", "approver", "admin"))
    waiting = await visitor.get()
    decided = await visitor.post(f"/escalations/{escalation_id}/approve", {"reason": hostile})
    runs = await visitor.get("/runs")
    timeline = await visitor.get(f"/runs/{listed(runs, 'runs')[0]}")
    call = await visitor.get(f"/calls/{listed(timeline, 'calls')[0]}")
    audit, search = await visitor.get("/audit"), await visitor.get(f"/runs?agent={quote(MARKUP)}")

    for page in (waiting, decided, runs, timeline, call, audit, search):
        assert page.code == 200
        assert "&lt;img src=x" in page.html
        assert "<img src=x" not in page.html
        assert not set(page.html) & set("\u202e\u200b\U000e0041\u3164\x00")
    assert "<mark>U+202E U+200B U+E0041 U+3164 U+0000</mark>" in decided.html
    assert "hold invisible or direction-changing characters" in decided.text


async def test_a_long_value_is_folded_and_all_there(project, visit, hold):
    memo = "".join(f"{n}." for n in range(20_000))
    escalation_id = await hold(memo=memo)

    page = await (await visit(project.approver)).get(f"/escalations/{escalation_id}")

    head, rest = re.findall(r"<pre>([\d.]{100,})</pre>", page.html)
    assert head + rest == memo
    assert f"<summary>{len(rest):,} more characters</summary>" in page.html


async def test_an_approved_call_that_failed_can_be_retried(project, upstream, visit, hold):
    upstream.script("/refund", reply(409, json={"message": "locked"}), reply(json={"id": "re_1"}))
    path, visitor = f"/escalations/{await hold()}", await visit(project.approver)
    (held,) = await project.escalations()

    await visitor.post(f"{path}/approve")
    await project.becomes(held["call_id"], "conflict")
    assert "Retry once" in (await visitor.get(path)).buttons
    await visitor.post(f"{path}/retry")
    await project.becomes(held["call_id"], "ok")

    page = await visitor.get(path)
    assert ("re_1" in page.text, "Retry once" in page.buttons) == (True, False)
    assert len(upstream.seen("/refund")) == 2


async def test_a_denial_needs_a_reason_and_many_go_on_past_one_that_is_decided(
    project, visit, hold
):
    first, second = await hold(201), await hold(202)
    visitor = await visit(project.approver)

    assert "say why" in (await visitor.post(f"/escalations/{first}/deny", {"reason": " "})).text
    await project.decide({"escalation_id": first}, "approve")
    page = await visitor.post("/deny", [("id", first), ("id", second), ("reason", "No.")])

    assert "Denied 1 call. 1 could not be denied." in page.text
    assert "This escalation is already approved" in page.text
    assert listed(page, "escalations") == [first]
    assert [found["id"] for found in await project.escalations("denied")] == [second]
    assert "Denied 1 call" not in (await visitor.get()).text
    assert listed(await visitor.get("?decided=true"), "escalations") == [second, first]


async def test_a_loop_is_folded_found_by_filters_and_counted(project, upstream, visit):
    await project.policy(mode="shadow")
    for tool in ("search", "open", "other"):
        await project.tool(tool, "read_only", cost_usd=0.25)
        upstream.script(f"/{tool}", reply(json={"from": tool}))
    await project.call("other", run="calm")
    answers = [await project.call(tool) for _ in range(6) for tool in ("search", "open")]
    visitor = await visit(project.approver)

    run, overview = await visitor.get("/runs/run-1"), await visitor.get("/overview")

    assert "Last progress, call #1: open These 2 calls, 5 times" in run.text
    assert len(set(listed(run, "calls"))) == len(answers)
    assert "2 brought something new10 nothing new" in run.text
    assert "#0 to #3 of 12 calls" in (await visitor.get("/runs/run-1?until=4")).text
    for query, found in {
        "severity=critical": ["run-1"],
        "tool=other": ["calm"],
        "agent=agent-1&state=active": ["run-1", "calm"],
        "state=killed": [],
    }.items():
        assert listed(await visitor.get(f"/runs?{query}"), "runs") == found
    stops = (await project.get("/v1/runs/run-1"))["shadow_stops"]
    assert "Runs opened2" in overview.text
    assert f"would have stopped AgentCallsCost agent-1 {stops} ${stops / 4:.2f}" in overview.text


async def test_the_overview_adds_up_what_was_prevented(project, visit, hold):
    await project.call("refund", {"amount": 20})
    await project.call("refund", {"amount": 20})
    await project.decide({"escalation_id": await hold(250)}, "deny", reason="No.")

    page = await (await visit(project.approver)).get("/overview?days=1")

    assert "Calls prevented2" in page.text
    assert "DuplicatesLoopsOver a limitDeniedAmount refund 1001 270" in page.text


async def test_a_paused_run_is_extended_and_exported(project, visit):
    await project.tool("search", "read_only")
    await project.open_run(budget={"max_calls": 1})
    for page in range(2):
        await project.call("search", {"page": page})
    visitor = await visit(project.approver)
    assert "Extend and resume" in (await visitor.get("/runs/run-1")).text

    wrong = await visitor.post("/runs/run-1/extend", {"max_calls": "many"})
    await visitor.post("/runs/run-1/extend", {"max_calls": "5", "max_calls_per_run:read_only": "7"})

    assert "number of calls must be a whole number" in wrong.text
    run = await project.get("/v1/runs/run-1")
    assert (run["state"], run["budget"]["max_calls"]) == ("active", 6)
    (entry,) = (await project.get("/v1/audit?action=run.extended"))["items"]
    assert entry["detail"]["tiers"]["read_only"]["max_calls_per_run"] == 7
    export = await visitor.get("/runs/run-1/export")
    assert export.html == (await project.get("/v1/runs/run-1/export")).text


async def test_a_tool_shows_its_limits_and_breaker_and_can_be_quarantined(
    project, upstream, visit, gateway
):
    await project.tool("search", "read_only")
    rules = {"max_attempts": 1, "breaker_failures": 1, "breaker_seconds": 600}
    await project.tool("search", "read_only", policy=rules)
    upstream.script("/search", reply(503))
    await project.call("search", via=gateway)
    visitor, switch = await visit(project.admin), {"kind": "tool", "name": "search"}

    page = await visitor.get("/tools/search")
    await visitor.post("/switches/disable", switch)
    stopped = await project.call("search")
    await visitor.post("/switches/enable", switch)

    for shown in ("max_attempts1", "breaker open", "Version 1 by admin-1", "Version 2 by admin-1"):
        assert shown in page.text
    assert stopped["status"] == "disabled"
    assert (await project.get("/v1/switches"))["items"] == []


async def test_the_audit_log_is_searched_and_exported(project, visit, hold):
    for amount, reason in ((201, "100% Fraud"), (202, "1000 frauds")):
        await project.decide({"escalation_id": await hold(amount)}, "deny", reason=reason)
    visitor = await visit(project.admin)

    found = await visitor.get("/audit", params={"q": "fraud 100% approver"})
    export = await visitor.get("/audit/export?action=escalation.denied")

    assert ("100% Fraud" in found.text, "1000 frauds" in found.text) == (True, False)
    entries = (await project.get("/v1/audit?action=escalation.denied"))["items"]
    assert [json.loads(line) for line in export.html.splitlines()] == entries
    assert len(entries) == 2


async def test_the_audit_log_is_searched_in_any_letter_case(project, visit, hold):
    await project.decide({"escalation_id": await hold()}, "deny", reason="Ärger mit ΟΔΟΣ")
    visitor = await visit(project.admin)

    for search in ({"q": "äRGER"}, {"q": "οδος MIT"}, {"actor": "APPROVER-1"}, {"q": "DENIED"}):
        assert "Ärger" in (await visitor.get("/audit", params=search)).text, search
    assert "Ärger" not in (await visitor.get("/audit", params={"q": "arger"})).text


async def test_a_wrong_address_is_explained(project, visit):
    visitor = await visit(project.admin)
    for path, code in {
        "?skip=-1": 400,
        "/runs?cursor=x": 400,
        "/runs?agent=%00": 422,
        "/audit?q=%00": 422,
        "/overview?days=0": 400,
        "/escalations/%00": 404,
        "/sign-in/provider": 404,
    }.items():
        page = await visitor.get(path)
        assert (page.code, "Back to the console" in page.text) == (code, True), path


async def test_enabling_a_mistyped_tool_does_not_pass_for_a_lifted_quarantine(project, visit):
    visitor = await visit(project.admin)

    page = await visitor.post("/switches/enable", {"kind": "tool", "name": "refnd"})

    assert (page.code, "no tool named 'refnd'" in page.text) == (404, True)


async def test_an_unknown_address_or_method_gets_the_consoles_own_page(visit):
    visitor = await visit()

    for path, code in (("/nothing/here", 404), ("/sign-out", 405)):
        page = await visitor.get(path)
        assert (page.code, "Back to the console" in page.text) == (code, True)
        assert "content-security-policy" in page.headers
