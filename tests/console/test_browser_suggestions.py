"""The Policy page's suggestions, in Chromium."""

import json
import shlex

import pytest
from playwright.async_api import expect

from tests.support.project import SPEND

pytestmark = pytest.mark.usefixtures("any_screen")


async def test_the_policy_page_plots_what_the_api_suggests(page, open_console, project):
    await project.tool("refund", "financial", spend=SPEND | {"currency": "USD"})
    await project.policy(tiers={"financial": {"max_calls_per_minute": 1000}})
    await open_console("/policy")
    await expect(page.locator("#suggestions")).to_contain_text("too little history")

    for n in range(1, 21):
        await project.call("refund", {"amount": n}, run=f"run-{n}")
    await page.reload()
    proposal = await project.get("/v1/suggestions")

    await expect(page.locator("#suggestions svg")).to_have_count(len(proposal["suggestions"]))
    for suggestion in proposal["suggestions"]:
        card = page.locator("#suggestions .card", has_text=".".join(suggestion["path"]))
        await expect(card).to_contain_text(suggestion["why"])
        bars = [int(count) for count in await card.locator("rect title").all_text_contents()]
        assert bars == [count for count in suggestion["distribution"]["bins"] if count]
    await expect(card.locator(".figure")).to_have_text("Today $100.00$20.00")
    command = await page.locator("#suggestions .command").first.inner_text()
    assert json.loads(shlex.split(command)[-1]) == proposal["patch"]
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
