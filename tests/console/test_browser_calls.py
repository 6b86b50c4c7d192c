"""Finding a customer's calls in Chromium, and erasing them."""

import pytest
from playwright.async_api import expect

from tests.console.conftest import press
from tests.support.project import SPEND

WHO = '"><b>cus 1&x'


@pytest.fixture
async def calls(project):
    await project.tool("refund", "financial", spend=SPEND, labels={"customer": "args.to"})
    asked = ((WHO, 5), ("cus_2", 6), (WHO, 500))
    return [await project.call("refund", {"to": to, "amount": amount}) for to, amount in asked]


@pytest.mark.usefixtures("any_screen")
async def test_an_admin_finds_a_customers_calls_and_erases_them(page, open_console, project, calls):
    paid, other, held = (page.locator(f"a[href$='{call['call_id']}']") for call in calls)
    await open_console()
    await page.get_by_role("navigation").get_by_role("link", name="Calls").click()
    await expect(other).to_be_visible()

    await page.get_by_label("Label").fill(f"customer:{WHO}")
    await press(page, "Search")
    await expect(other).to_have_count(0)
    await expect(paid).to_be_visible()
    await page.get_by_text(f"Erase customer:{WHO}…").click()
    await press(page, "Erase for good")

    await expect(page.get_by_role("heading", name="Erased one customer")).to_be_visible()
    await expect(page.get_by_text("1 call erased.")).to_be_visible()
    await expect(held).to_be_visible()
    await open_console(f"/calls/{calls[0]['call_id']}")
    await expect(page.get_by_role("main")).to_contain_text("erased")
    await expect(page.get_by_role("main")).not_to_contain_text("cus 1")


async def test_only_an_admin_is_offered_an_erasure_and_a_bad_filter_is_named(project, visit, calls):
    approver, admin = await visit(project.approver), await visit(project.admin)
    search = {"label": "customer:cus_2"}

    assert "Erase for good" in (await admin.get("/calls", params=search)).buttons
    assert "Erase for good" not in (await approver.get("/calls", params=search)).buttons
    assert (await approver.post("/erasures", search)).code == 403
    wrong = await admin.get("/calls", params={"label": "cus_2"})
    assert ("must be a name and a value" in wrong.text, wrong.field("label")) == (True, "cus_2")
    assert "cus_2" in (await project.get("/v1/calls")).text
