"""An admin sees how a server has changed a tool, and accepts that."""

from playwright.async_api import expect

from tests.console.conftest import press
from tests.mcp.test_drift import PURGE, drift_to, register
from tests.mcp.wire import STATELESS
from tests.support.scripted_mcp import ScriptedServer


async def test_the_difference_is_shown_as_text_and_accepted(
    page, open_console, project, any_screen
):
    async with ScriptedServer(STATELESS) as server:
        await register(project, server)
        await drift_to(project, server, PURGE | {"title": "<img src=x>"})

        await open_console("/tools")
        await expect(page.get_by_role("row", name="rows")).to_contain_text(
            "drifted", ignore_case=True
        )
        await page.get_by_role("link", name="rows").click()
        for words in ("Reads rows.", "Purges the table.", "<img src=x>", "would propose mutation"):
            await expect(page.locator("#drift")).to_contain_text(words)
        await page.get_by_label("Its tier from now on").select_option("mutation")
        await press(page, "Accept the change")

        await expect(page.locator("#drift")).to_have_count(0)
        assert (await project.get("/v1/tools/rows"))["tier"] == "mutation"
        assert (await project.call("rows"))["status"] == "ok"
