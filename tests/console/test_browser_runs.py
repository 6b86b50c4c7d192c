"""Looking into a stopped run in Chromium, extending it, and stopping more."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.console.conftest import press
from tests.support.upstream import reply


@pytest.mark.usefixtures("any_screen")
async def test_a_default_run_that_made_its_reads_is_offered_both_limits(
    page, open_console, project, upstream
):
    await project.tool("look", "read_only")
    upstream.script("/look", *(reply(json={"order": f"ord_{n}"}) for n in range(201)))
    for start in range(0, 200, 10):
        await asyncio.gather(*(project.call("look", {"id": n}) for n in range(start, start + 10)))
    assert (await project.call("look", {"id": 200}))["status"] == "budget_exceeded"
    await open_console("/runs/run-1")
    await expect(page.get_by_label("Why it stopped")).to_contain_text(
        "budget of 200 calls is spent"
    )
    await expect(page.get_by_role("spinbutton")).to_have_count(2)

    await press(page, "Extend")
    await expect(page.get_by_role("alert")).to_contain_text("Nothing was added")
    assert (await project.get("/v1/audit?action=run.extended"))["items"] == []

    await page.get_by_label("More calls in its budget").fill("50")
    await press(page, "Extend")
    await expect(page.get_by_role("status")).to_contain_text(
        "Still in its way: This run may make 200 calls to read_only tools"
    )
    await expect(page.get_by_role("spinbutton")).to_have_count(1)

    await page.get_by_label("More calls for read_only tools").fill("50")
    await press(page, "Extend")
    await expect(page.get_by_role("status")).to_have_text("The run was extended.")
    assert (await project.call("look", {"id": 200}))["status"] == "ok"


async def test_a_kill_is_confirmed_with_a_reason_and_the_loop_stays_beside_it(
    page, open_console, project, upstream
):
    await project.tool("search", "read_only")
    upstream.script("/search", reply(json={"hits": []}))
    for _ in range(5):
        await project.call("search", {"q": "4821"})
    await open_console("/runs/run-1")

    await press(page, "Kill the run")
    await press(page, "Yes, kill it")
    await page.get_by_role("link", name="Cancel").click()
    assert (await project.get("/v1/runs/run-1"))["state"] == "active"
    await press(page, "Kill the run")
    await page.get_by_label("Reason").fill("It is stuck.")
    await press(page, "Yes, kill it")

    why = page.get_by_label("Why it stopped")
    await expect(why).to_contain_text("oncall killed it: It is stuck.")
    await expect(why).to_contain_text("A call was stopped as a loop")
    await expect(page.get_by_label("The steps that repeat").get_by_role("link")).to_have_count(4)
    await expect(page.get_by_role("button", name="Kill the run")).to_have_count(0)


async def test_a_quarantine_is_confirmed_with_a_reason_too(page, open_console, project):
    await project.tool("search", "read_only")
    await open_console("/tools/search")

    await press(page, "Quarantine the tool")
    assert (await project.call("search"))["status"] == "ok"
    await page.get_by_label("Reason").fill("It leaks.")
    await press(page, "Yes, quarantine it")

    await expect(page.get_by_text("Quarantined by")).to_contain_text("It leaks.")
    assert "It leaks." in (await project.call("search"))["message"]
