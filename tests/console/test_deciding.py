"""Votes, edits, grants and unknown outcomes in the console, over plain HTTP."""

import asyncio
import re
from decimal import Decimal
from html import unescape

import pytest

from gateway.console.parts.text import marked, prose
from gateway.database.connection import connect
from gateway.ledger.documents import load_call
from policies.decisions.reviewers import has_voted, why_not_reviewer
from tests.support.project import SPEND, TOKENS
from tests.support.upstream import reply, reset

HEART, FAMILY = "\u2764\ufe0f", "\U0001f468\u200d\U0001f469\u200d\U0001f467"


def count(page):
    return int(re.search(r'id="waiting" class="count">(\d*)', page.html)[1] or 0)


def link(page, words):
    return unescape(re.search(rf'href="/console([^"]*)"[^>]*>{words}', page.html)[1])


def sent(upstream):
    return [seen.json for seen in upstream.seen("/refund")]


async def test_the_page_leads_with_the_action_its_rule_and_calls_about_the_same_thing(
    project, upstream, visit
):
    await project.tool("charge", "read_only")
    upstream.script("/charge", reply(json={"customer": "cus_7"}))
    await project.tool(
        "refund",
        "financial",
        spend={**SPEND, "currency": "'usd'", "minor_units": True, "approve_above": {"USD": 5000}},
        lookups={"charge": {"tool": "charge", "arguments": {"id": "args.charge"}}},
        labels={"charge": "args.charge"},
        rules={"large": {"when": "args.amount > 1000", "then": "hold"}},
    )
    paid = await project.call("refund", {"charge": "ch_1", "amount": 500})
    await project.call("refund", {"charge": "ch_2", "amount": 600})
    elsewhere = await project.call("refund", {"charge": "ch_1", "amount": 7000}, run="other")
    await project.decide(elsewhere, "approve")
    held = await project.call("refund", {"charge": "ch_1", "amount": 250000})

    page = await (await visit(project.approver)).get(f"/escalations/{held['escalation_id']}")

    for shown in ("agent-1 wants to call refund for $2,500.00", "The rule large holds", "cus_7"):
        assert shown in page.text
    assert "large applies when args.amount > 1000" in page.text
    related = page.html.partition("about the same thing")[2].partition("</section>")[0]
    assert re.findall(r"/calls/(\w+)", related) == [elsewhere["call_id"], paid["call_id"]]
    assert "in the run other" in page.text


async def test_a_near_twin_shows_what_differs(project, visit, hold):
    await project.call("refund", {"charge": "ch_1", "amount": 20, "reason": "late"})
    twin = await hold(20, charge="ch_1", reason="very late")

    page = await (await visit(project.approver)).get(f"/escalations/{twin}")

    assert "differs only in wording from another call" in page.text
    differs = page.text.partition("the earlier call")[2].partition("Exact arguments")[0]
    assert differs.split() == ["reason", "Earlier", "late", "This", "call", "very", "late"]


async def test_the_inbox_and_its_count_agree_with_who_may_decide(
    project, gateway, visit, hold, by_two
):
    await project.tool("deploy", "admin")
    await project.tool("deploy_eu", "mutation", policy={"approval": "always"})
    for n, person in enumerate((None, None, None, "ANN", "Straße", "ann-marie")):
        agent = project.token("agent-1", "agent", tiers=["financial"], on_behalf_of=person)
        voted_on = await hold(token=agent, charge=n)
    await project.decide({"escalation_id": voted_on}, "approve", token=by_two("bob"))
    await project.call("deploy"), await project.call("deploy_eu")
    connection = await connect(gateway.database_url)
    rows = await connection.fetch("SELECT document FROM calls WHERE project = $1", project.name)
    await connection.close()
    calls, counts = [load_call(row["document"]) for row in rows], []

    for token in (
        *map(by_two, ("cy", "Ann", "Bob", "STRASSE", "agent-1")),
        project.token("dee", "approver", groups=("finance",), aliases=("ann",)),
        project.token("eve", "approver"),
        project.token("eve", "approver", tiers=["admin"], tools=["deploy*"]),
    ):
        person, visitor = TOKENS.verify(token).principal, await visit(token)
        mine = {
            call.escalation.id
            for call in calls
            if not why_not_reviewer(call, person) and not has_voted(call.escalation, person)
        }
        inbox = await visitor.get()
        assert set(inbox.rows) == mine, person
        assert count(inbox) == count(await visitor.get("/runs")) == len(mine)
        counts.append(len(mine))

    assert counts == [8, 7, 7, 7, 0, 7, 2, 1]
    assert len((await visitor.get(link(inbox, "All"))).rows) == 8
    assert len((await (await visit(project.admin)).get()).rows) == 8


async def test_a_second_voter_joins_a_grant_which_is_listed_and_revoked(
    project, visit, hold, by_two
):
    path = f"/escalations/{await hold()}"
    ann, bob = await visit(by_two("ann")), await visit(by_two("bob"))
    outsider = await (await visit(project.approver)).get(path)
    terms = {"scope": "run", "seconds": "900", "max_calls": "3", "max_amount": "900.50"}

    voted = await ann.post(f"{path}/approve", terms)
    offer = await bob.get(path)
    await bob.post(f"{path}/approve", {"join": offer.field("join"), "seconds": "3600"})
    later = await project.call("refund", {"amount": 200})
    grants = await ann.get("/grants")
    await ann.post(re.search(r'/console(/grants/\w+/revoke)"', grants.html)[1])

    assert "Only a member of finance" in outsider.text
    assert "ann approved just now, with a grant Needs 1 more member of finance" in voted.text
    assert ("Approve" in voted.buttons, "Approve" in offer.buttons) == (False, True)
    assert later["status"] == "ok"
    assert "up to 3 later calls in that run, for 15 min, for 900.50 in all" in grants.text
    assert "Used for 1 call and 200" in grants.text
    assert (await project.call("refund", {"amount": 201}))["status"] == "pending_approval"


async def test_an_edit_is_shown_and_a_vote_for_the_call_before_it_does_not_count(
    upstream, visit, hold, by_two
):
    path = f"/escalations/{await hold(500, memo='x', to={'bank': 'a', 'iban': None})}"
    ann, bob = await visit(by_two("ann")), await visit(by_two("bob"))
    old = await bob.get(path)
    edit = '{"amount": 150.10, "to": {"bank": "b", "iban": null}}'

    def as_shown(page):
        return {name: page.field(name) for name in ("revision", "arguments", "editable")}

    await ann.post(f"{path}/approve", as_shown(old) | {"arguments": edit})
    stale = await bob.post(f"{path}/approve", as_shown(old))
    assert ("edited after you had opened it" in stale.text, sent(upstream)) == (True, [])
    await bob.post(f"{path}/approve", as_shown(stale))

    assert "amount Asked for 500 Edited to 150.10" in stale.text
    assert "to.bank Asked for a Edited to b" in stale.text
    assert "Edited tonot given" in stale.text
    await upstream.wait_for("/refund")
    assert sent(upstream) == [{"amount": 150.1, "to": {"bank": "b", "iban": None}}]


async def test_arguments_that_are_left_alone_are_no_edit(project, visit, hold):
    odd = {"text": "\na\r\n\u202e\U000e0041</textarea>&amp;", "id": 10**29 + 1, "none": None}
    path = f"/escalations/{await hold(Decimal('250.10'), **odd)}"
    visitor = await visit(project.approver)
    shown = (await visitor.get(path)).field("arguments")

    await visitor.post(f"{path}/approve", {"arguments": shown.replace("\n", "\r\n")})

    assert shown.isascii()
    assert [found["revision"] for found in await project.escalations("approved")] == [0]


async def test_sending_my_own_decision_again_does_not_say_that_it_failed(
    project, upstream, visit, hold, by_two
):
    upstream.script("/refund", reply(409, json={"message": "locked"}))
    path, other = f"/escalations/{await hold(charge='a')}", await hold(charge="b")
    call_id = (await project.get(f"/v1{path}"))["call_id"]
    ann, bob = await visit(by_two("ann")), await visit(by_two("bob"))

    async def twice(visitor, address, form):
        for _ in range(2):
            assert 'banner bad" role="alert' not in (await visitor.post(address, form)).html

    await twice(ann, f"{path}/approve", {"arguments": '{"amount": 200}', "revision": "0"})
    await twice(bob, f"{path}/approve", {"revision": "1"})
    for _ in range(2):
        await project.becomes(call_id, "conflict")
        await twice(bob, f"{path}/retry", {"after": (await bob.get(path)).field("after")})
    await twice(ann, "/deny", {"id": other, "reason": "No."})

    await project.becomes(call_id, "conflict")
    assert len(sent(upstream)) == 3


async def test_a_refused_form_is_explained_in_plain_words_and_keeps_what_was_typed(
    project, upstream, visit, hold
):
    upstream.script("/refund", reset())
    lost = f"/escalations/{(await project.call('refund', {'amount': 5}))['escalation_id']}"
    held_id, visitor = await hold(), await visit(project.approver)
    held, grant, long = f"/escalations/{held_id}", {"scope": "run", "seconds": "900"}, "x" * 2001

    for address, form, words in (
        (f"{held}/deny", {"reason": long}, "has 2,001 characters. Shorten it to 2,000"),
        (f"{lost}/resolve", {"reason": long, "executed": "true"}, "Shorten it"),
        ("/deny", {"reason": long, "id": held_id}, "Shorten it"),
        ("/deny", {}, "Choose the calls"),
        (f"{held}/approve", {"extra_calls": "-1"}, "a whole number of calls"),
        (f"{held}/approve", {"extra_calls": "1"}, "No limit was raised"),
        (f"{held}/approve", {"arguments": "{amount: 1}"}, "is not JSON"),
        (f"{held}/approve", {"editable": "true"}, "is not JSON"),
        (f"{held}/approve", {"arguments": "[]"}, "must stay a JSON object"),
        (f"{held}/approve", {"arguments": '{"amount": 1, "a": null}'}, "Remove it instead"),
        (f"{held}/approve", {"arguments": '{"amount": -1}'}, "The edit was not made"),
        (f"{held}/approve", grant | {"max_calls": "0"}, "The number of calls"),
        (f"{held}/approve", grant | {"max_amount": "1,000"}, "The total must be"),
        (f"{held}/approve", grant | {"when": "1 +"}, "condition cannot be used"),
        (f"{lost}/resolve", {}, "Say whether"),
        (f"{lost}/resolve", {"executed": "false", "result": "1"}, "has no result"),
    ):
        typed = {"reason": "Mine <b>\nand more"} | form
        page = await visitor.post(address, typed)
        alert = unescape(re.search(r'banner bad" role="alert">([^<]*)', page.html)[1])
        assert words in alert
        assert not re.search(r"Expected|\$\.|max_calls|extra_calls|grant\.", alert)
        assert all(page.field(name) == typed[name] for name in {"reason", "arguments"} & {*typed})
    assert len(await project.escalations()) == 2
    for address in ("?skip=x", "?decided=maybe", "/nothing"):
        assert "no page at this address" in (await visitor.get(address)).text


async def test_a_reason_with_line_breaks_and_emoji_is_ordinary_text(project, visit, hold):
    visitor = await visit(project.token("oncall", "approver", "admin"))
    # A browser sends each line break as two characters.
    typed = f"No {HEART}{FAMILY}\n".ljust(2000, "\n")

    page = await visitor.post(
        f"/escalations/{await hold()}/deny", {"reason": typed.replace("\n", "\r\n")}
    )

    assert (await project.escalations("denied"))[0]["decision_reason"] == typed
    for shown in (page, await visitor.get("/audit"), await visitor.get("/runs/run-1")):
        assert "U+" not in shown.text
    assert f"No {HEART}{FAMILY}" in page.text


@pytest.mark.parametrize(
    "text", ["a\ufe0f", f"{HEART}\ufe0f", "a\u200db", "a\rb", f"{HEART}\u202e"]
)
def test_what_hides_outside_an_emoji_is_still_marked(text):
    assert "<mark>" in marked(text)
    assert "<mark>" in prose(text)


async def test_what_was_typed_and_the_link_outlast_the_session(project, visit, hold):
    path, visitor = f"/escalations/{await hold()}", await visit(project.approver)
    form = {"then": (await visitor.get(path)).field("then"), "reason": "A long thought"}

    signed_out = await visitor.post("/sign-out", form)
    too_late = await visitor.post(f"{path}/deny", form)

    assert signed_out.field("next") == too_late.field("next") == f"/console{path}"
    assert too_late.field("reason") == "A long thought"
    assert len(await project.escalations()) == 1


async def test_the_filter_is_kept_on_the_way_back(project, visit, hold):
    escalation_id, visitor = await hold(), await visit(project.approver)
    inbox = await visitor.get("?tool=refund&all=true")
    page = await visitor.get(link(inbox, r'\s*<span class="title'))
    run = await visitor.get(link(await visitor.get("/runs?state=active"), "<bdi>run-1"))

    decided = await visitor.post(
        f"/escalations/{escalation_id}/deny", {"then": page.field("then"), "reason": "No."}
    )

    assert link(page, "Inbox<") == link(decided, "Back to the inbox") == "?tool=refund&all=true"
    assert link(run, "Runs<") == "/runs?state=active"
    assert 'a.invalid"' not in re.sub(
        r'(value|data-address)="[^"]*"',
        "",
        (await visitor.get(f"/escalations/{escalation_id}?back=//a.invalid")).html,
    )


async def test_decided_goes_by_the_time_of_the_decision_and_tells_what_happened(
    project, upstream, visit, hold, clock
):
    upstream.script("/refund", reset())
    older, newer = [await project.call("refund", {"amount": n}) for n in (1, 2)]
    visitor = await visit(project.approver)
    await clock.advance(120)

    await visitor.post(f"/escalations/{newer['escalation_id']}/resolve", {"executed": "false"})
    yes = {"executed": "true", "result": '{"id": "re_1"}'}
    await visitor.post(f"/escalations/{older['escalation_id']}/resolve", yes)

    page = await visitor.get("?decided=true")
    assert page.rows == [older["escalation_id"], newer["escalation_id"]]
    assert re.findall(r"resolved (happened|did not happen)", page.text) == [
        *("happened", "did not happen")
    ]
    assert (await project.get(f"/v1/calls/{older['call_id']}"))["result"] == {"id": "re_1"}


@pytest.mark.parametrize(("first", "then"), [("run-1", "run-2"), ("run-1", None), (None, None)])
async def test_a_loop_shows_its_first_payment_and_who_can_stop_it(
    project, visit, hold, first, then
):
    paid = await project.call("refund", {"amount": 20}, run=first)
    for _ in range(3):
        held = await project.call("refund", {"amount": 20}, run=then)
    path = f"/escalations/{held['escalation_id']}"

    page = await (await visit(project.approver)).get(path)

    steps = page.html.partition("The steps that repeat")[2].partition("</section>")[0]
    assert paid["call_id"] in steps
    assert "admin can disable" in page.text
    assert ("cannot be killed" in page.text) == ("Kill the run" not in page.buttons) == (not then)
    assert "Disable the agent" in (await (await visit(project.admin)).get(path)).buttons


async def test_neither_approve_nor_retry_is_offered_once_the_tool_has_changed(project, visit, hold):
    escalation_id, visitor = await hold(), await visit(project.approver)
    await project.tool("refund", "financial", spend=SPEND, upstream={"method": "PUT"})

    held, inbox = await visitor.get(f"/escalations/{escalation_id}"), await visitor.get()
    await project.decide({"escalation_id": escalation_id}, "approve")
    voided = await visitor.get(f"/escalations/{escalation_id}")

    assert held.buttons[1:] == ["Deny", "Kill the run"]
    assert "an approval would be void" in held.text
    assert "tool changed" in inbox.text
    assert ("cannot be retried" in voided.text, "Retry once" in voided.buttons) == (True, False)


async def test_a_call_shows_what_was_checked_before_anyone_is_asked(project, visit, lose):
    lost = await lose()

    page = await (await visit(project.approver)).get(f"/calls/{lost['call_id']}")

    assert await project.escalations() == []
    assert re.search(r"\d\d:\d\d:\d\d UTC payments did not find it, which proves", page.text)
    assert "a person is asked" in page.text


async def test_the_root_leads_to_the_console(gateway, http):
    async with http.get(gateway.url, allow_redirects=False) as response:
        assert (response.status, response.headers["location"]) == (303, "/console")


async def test_the_count_of_what_waits_is_true_behind_a_long_queue_for_others(project, visit):
    roomy = {"approval": "always", "max_calls_per_minute": 1000, "max_calls_per_run": 1000}
    await project.tool("theirs", "read_only", policy=roomy, approvers={"group": "ops"})
    await project.tool("anyones", "read_only", policy=roomy)
    await asyncio.gather(*(project.call("theirs", {"n": n}, run=None) for n in range(310)))
    await project.call("anyones", run=None)
    outsider = await visit(project.approver)
    member = await visit(project.token("ops", "approver", groups=("ops",)))

    assert 'class="count">1<' in (await outsider.get("/runs")).html
    assert 'class="count">99+<' in (await member.get("/runs")).html
