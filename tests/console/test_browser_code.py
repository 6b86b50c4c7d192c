"""A coding agent's commands and edits, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.console.conftest import press
from tests.support.hooks import AGENTS, Claude

COMMAND = "git push --force \"$REMOTE\" <b>main</b> &&\n  echo 'done'"


@pytest.fixture(autouse=True)
async def everything_is_held(project):
    await project.policy(rules={"all": {"when": "tool.tier == 'mutation'", "then": "hold"}})


@pytest.mark.usefixtures("any_screen")
async def test_a_command_is_shown_as_one_and_can_be_approved(page, open_console, project):
    claude = Claude(project)
    await claude.run(COMMAND)
    await open_console()

    await page.get_by_text('$ git push --force "$REMOTE" <b>main</b>').click()

    assert await page.locator(".shell").text_content() == COMMAND
    await expect(page.get_by_role("main")).to_contain_text("In /home/user/project")
    await expect(page.get_by_role("main")).to_contain_text("description")
    await expect(page.get_by_role("main")).not_to_contain_text("has been removed")
    await press(page, "Approve")
    await expect(page.get_by_text("Approved by oncall").first).to_be_visible()
    assert await claude.run(COMMAND) == "ok"


@pytest.mark.parametrize("kind", AGENTS)
async def test_an_edit_is_shown_as_a_difference(page, open_console, project, kind):
    agent = kind(project)
    await agent.before(agent.editing("if a < b:", "if a <= b:\u202e"))
    (call,) = await agent.calls()

    for path in (f"/escalations/{call['escalation_id']}", f"/calls/{call['call_id']}"):
        await open_console(path)
        await expect(page.locator(".difference del")).to_have_text(["if a < b:"])
        await expect(page.locator(".difference ins")).to_have_text(["if a <= b:U+202E"])
        await expect(page.get_by_role("main")).to_contain_text("app.py")
