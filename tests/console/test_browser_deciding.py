"""An escalation's page in Chromium, while others act on it."""

import pytest
from playwright.async_api import expect

from tests.console.conftest import PHONE, press
from tests.support.gateway import eventually
from tests.support.project import SPEND
from tests.support.upstream import reply

on_any_screen = pytest.mark.usefixtures("any_screen")


@on_any_screen
async def test_a_colleagues_approval_is_told_in_view_and_my_words_stay(
    page, open_console, project, hold
):
    escalation_id = await hold(**{f"field_{n}": n for n in range(30)})
    await open_console(f"/escalations/{escalation_id}")
    await page.get_by_label("Reason").fill("This looks like fraud")

    await project.decide({"escalation_id": escalation_id}, "approve")

    await expect(page.get_by_role("alert")).to_contain_text(
        "Approved by approver-1. It took effect."
    )
    await expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    await expect(page.get_by_label("What you wrote")).to_be_visible()
    await expect(page.get_by_label("What you wrote")).to_have_value("This looks like fraud")


async def test_a_vote_does_not_interrupt_typing(page, open_console, project, hold, by_two):
    escalation_id = await hold()
    await open_console(f"/escalations/{escalation_id}", by_two("bob"))
    await page.get_by_label("Reason").fill("ac")
    await page.keyboard.press("ArrowLeft")

    await project.decide({"escalation_id": escalation_id}, "approve", token=by_two("ann"))
    await expect(page.get_by_role("list", name="Votes")).to_contain_text("ann approved")
    await page.keyboard.type("b")

    await expect(page.get_by_label("Reason")).to_have_value("abc")


async def test_an_edit_does_not_slip_under_my_approval(
    page, open_console, project, upstream, hold, by_two
):
    held = {"escalation_id": await hold(250)}
    await open_console(f"/escalations/{held['escalation_id']}", by_two("bob"))
    await project.decide(held, "approve", token=by_two("ann"), arguments={"amount": 900})
    await expect(page.get_by_role("alert")).to_contain_text("The call was edited")

    await press(page, "Approve")
    await expect(page.get_by_text("edited after you had opened it")).to_be_in_viewport()
    await project.decide(held, "approve", token=by_two("cy"), arguments={"amount": 800}, revision=1)
    await press(page, "Show the edited call")
    assert upstream.requests == []
    await press(page, "Approve")

    await expect(page.get_by_role("heading", name="Approved by bob")).to_be_visible()
    await upstream.wait_for("/refund")
    assert [seen.json for seen in upstream.requests] == [{"amount": 800}]


@on_any_screen
async def test_a_contradiction_reaches_a_page_that_is_open(
    page, open_console, project, upstream, lose, clock
):
    lost = await lose(ask_after_seconds=1)
    await clock.advance(120)
    (asked,) = await eventually(project.escalations)
    await open_console(f"/escalations/{asked['id']}")
    await expect(page.get_by_role("region", name="Checks")).to_contain_text("did not find it")
    await press(page, "No, it did not")
    await expect(page.get_by_role("heading", name="Resolved by oncall")).to_be_visible()

    upstream.script("/payments", reply(json={"data": [{"id": "py_1"}]}))
    await clock.advance(600)

    await expect(page.get_by_role("alert")).to_contain_text("not having taken effect, but it did")
    await expect(page.get_by_role("alert")).to_be_in_viewport()
    for path in (f"/escalations/{asked['id']}", f"/calls/{lost['call_id']}", "?decided=true"):
        await open_console(path)
        await expect(page.get_by_text("contradicted")).to_be_in_viewport()


async def test_a_long_reason_with_line_breaks_and_emoji_is_never_lost(page, open_console, hold):
    await open_console(f"/escalations/{await hold()}")
    long = "No \u2764\ufe0f\n" * 500
    await page.get_by_label("Reason").focus()
    await page.keyboard.insert_text(long)

    await press(page, "Deny")
    await expect(page.get_by_role("alert")).to_contain_text("Shorten it")
    await expect(page.get_by_label("Reason")).to_have_value(long)
    await page.reload()
    await expect(page.get_by_label("Reason")).to_have_value(long)
    await page.get_by_label("Reason").fill(long[:2000])
    await press(page, "Deny")

    await expect(page.get_by_role("heading", name="Denied by oncall")).to_be_visible()
    await expect(page.locator("mark")).to_have_count(0)
    await expect(page.get_by_label("What you wrote")).to_be_hidden()


async def test_an_open_page_withdraws_approve_when_its_tool_changes(
    page, open_console, project, hold
):
    await open_console(f"/escalations/{await hold()}")

    await project.tool("refund", "financial", spend=SPEND, upstream={"method": "PUT"})

    await expect(page.get_by_role("alert")).to_contain_text("refund has changed")
    await expect(page.get_by_role("button", name="Approve")).to_have_count(0)


async def test_signing_in_again_returns_to_the_page_and_its_reason(
    page, open_console, project, hold
):
    await open_console(f"/escalations/{await hold()}")
    await page.get_by_label("Reason").fill("Half a thought")

    await page.context.clear_cookies()
    await page.get_by_label("Token").fill(project.token("oncall", "approver"))
    await press(page, "Sign in with a token")

    await expect(page.get_by_label("Reason")).to_have_value("Half a thought")


async def test_an_edit_outlasts_a_look_at_another_page(page, open_console, upstream, hold):
    await open_console(f"/escalations/{await hold(500)}")
    await page.get_by_text("Edit the arguments").click()
    await page.get_by_label("Arguments").fill('{"amount": 150}')

    await page.get_by_role("link", name="run-1").click()
    await expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
    await page.go_back()
    await expect(page.get_by_label("Arguments")).to_be_visible()
    await press(page, "Approve")

    await upstream.wait_for("/refund")
    assert [seen.json for seen in upstream.requests] == [{"amount": 150}]


async def test_a_call_is_edited_and_granted_without_a_script(browser, gateway, project, hold):
    address = f"{gateway.url}/console/escalations/{await hold(500)}"
    async with await browser.new_context(viewport=PHONE, java_script_enabled=False) as context:
        page = await context.new_page()
        await page.goto(address)
        await page.get_by_label("Token").fill(project.approver)
        await press(page, "Sign in with a token")

        await page.get_by_text("Edit the arguments").click()
        await page.get_by_label("Arguments").fill('{"amount": 300}')
        await page.get_by_text("Allow later calls like this").click()
        await page.get_by_label("Also allow").select_option("agent")
        await page.get_by_label("Reason").fill("Fine.")
        await page.get_by_label("How many").press("Enter")
        await press(page, "Approve")
        await page.get_by_role("link", name="a grant").click()
        later = await project.call("refund", {"amount": 200}, run="another")
        await press(page, "Revoke")

        await expect(page.get_by_text("No grant is in force")).to_be_visible()
    assert later["status"] == "ok"
    assert sorted(seen.json["amount"] for seen in project.upstream.requests) == [200, 300]
