"""The inbox in Chromium, while calls come and go."""

import pytest
from playwright.async_api import expect

from tests.console.conftest import press

pytestmark = pytest.mark.usefixtures("any_screen")


async def in_state(project, state):
    return {found["id"] for found in await project.escalations(state)}


async def places(page):
    return await page.locator("[data-row]").evaluate_all(
        "rows => rows.map((row) => [row.dataset.row, row.getBoundingClientRect().top])"
    )


async def test_after_back_only_what_was_ticked_is_denied(page, open_console, project, hold):
    await project.tool("note", "mutation", policy={"approval": "always"})
    notes = [(await project.call("note", {"n": n}))["escalation_id"] for n in range(6)]
    await open_console()
    for ticked in notes[1:5]:
        await page.locator(f"#pick-{ticked}").check()
    await page.locator(f"#{notes[1]}").click()
    await expect(page.get_by_role("heading", name="Your decision")).to_be_visible()
    # It is riskier, so every row moves down.
    arrival = await hold()

    await page.go_back()
    await expect(page.locator(f"#{arrival}")).to_be_attached()
    await page.get_by_label("Reason").fill("No.")
    await press(page, "Deny 4 selected")

    await expect(page.get_by_role("status")).to_have_text("Denied 4 calls.")
    assert await in_state(project, "denied") == set(notes[1:5])
    await expect(page.get_by_label("Reason")).to_have_value("")


async def test_new_rows_wait_until_asked_for_and_no_row_moves(page, open_console, project, hold):
    await project.tool("note", "mutation", policy={"approval": "always"})
    read = [(await project.call("note", {"n": n}, run=f"r{n}"))["escalation_id"] for n in range(4)]
    await open_console()
    before = await places(page)
    await project.decide({"escalation_id": read[0]}, "approve")
    arrivals = {await hold(), (await project.call("note"))["escalation_id"]}

    await expect(page.get_by_role("button", name="2 new")).to_be_in_viewport()
    await expect(page.locator(f"#pick-{read[0]}")).to_be_disabled()
    assert await places(page) == before
    await page.get_by_label("Select all").check()
    await press(page, "2 new")
    await expect(page.locator("[data-row]")).to_have_count(5)
    await page.get_by_label("Reason").fill("No.")
    await press(page, "Deny 3 selected")

    await expect(page.get_by_role("status")).to_have_text("Denied 3 calls.")
    assert await in_state(project, "pending") == arrivals


async def test_a_bulk_denial_says_which_calls_it_missed(page, open_console, project, hold):
    paid, _ = await hold(201, charge="ch_paid"), await hold(202, charge="ch_other")
    # The page must not learn of the other decision first.
    await open_console()
    await page.route(
        "**/console",
        lambda route: route.abort() if route.request.resource_type == "fetch" else route.fallback(),
    )
    await page.get_by_label("Select all").check()
    await page.get_by_label("Reason").fill("No.")
    await project.decide({"escalation_id": paid}, "approve")

    await press(page, "Deny 2 selected")

    await expect(page.get_by_role("alert")).to_have_text("Denied 1 call. 1 could not be denied.")
    await expect(page.locator(".queue li")).to_contain_text(["ch_paid"])
    await expect(page.locator(".queue li")).to_contain_text("already approved, by approver-1")


async def test_the_list_stays_while_the_reason_is_typed(page, open_console, hold):
    for n in range(20):
        await hold(run=f"run-{n}", charge=n)
    await open_console()
    await page.get_by_label("Select all").check()
    before = await places(page)

    await page.get_by_label("Reason").evaluate("field => field.focus()")
    await page.keyboard.type("A storm of refunds", delay=20)

    await expect(page.get_by_label("Reason")).to_have_value("A storm of refunds")
    assert await places(page) == before
