"""The console in Chromium, on a screen as narrow as a phone's."""

import json

from playwright.async_api import expect

from tests.console.conftest import press
from tests.support.gateway import Gateway
from tests.support.oidc import oidc_provider
from tests.support.upstream import reset


async def test_an_approver_signs_in_at_the_provider_and_approves_what_arrives(
    page, gateway, project, upstream, hold
):
    rules = [{"when": {"groups": "oncall"}, "roles": ["approver"], "project": project.name}]
    async with (
        oidc_provider({"sub": "night-shift", "groups": ["oncall"]}) as issuer,
        Gateway(
            gateway.database_url,
            "--no-migrate",
            oidc_issuer=issuer,
            oidc_client_id="console",
            oidc_client_secret="secret",
            oidc_rules=json.dumps(rules),
        ) as replica,
    ):

        async def sign_in_as(subject):
            await page.get_by_role("link", name="company account").click()
            await page.locator("input[name=sub]").first.fill(subject)
            await page.keyboard.press("Enter")

        await page.goto(f"{replica.url}/console?tool=refund")
        await sign_in_as("contractor")
        await expect(page.get_by_role("alert")).to_contain_text("rule")
        await sign_in_as("night-shift")
        await page.wait_for_url(f"{replica.url}/console?tool=refund")

        await hold(250, charge="ch_1")
        await page.get_by_role("link", name="refund by agent-1").click()
        await page.get_by_role("button", name="Approve").dblclick()

        decision = page.get_by_role("region", name="Decision")
        await expect(decision).to_contain_text("Approved by night-shift")
        await expect(decision).to_contain_text("It took effect")
        await expect(page.get_by_role("alert")).to_have_count(0)
    assert [seen.json for seen in upstream.seen("/refund")] == [{"charge": "ch_1", "amount": 250}]


async def test_calls_are_denied_one_by_one_or_many_at_once(page, open_console, project, hold):
    await open_console(f"/escalations/{await hold(201)}")
    await page.get_by_label("Reason").fill("Wrong customer.")
    await press(page, "Deny")
    await expect(page.get_by_role("heading", name="Denied by oncall")).to_be_visible()

    await hold(202), await hold(203)
    await page.get_by_role("link", name="Back to the inbox").click()
    await page.get_by_label("Select all").check()
    await page.get_by_label("Reason").fill("A storm.")
    # One that arrives meanwhile is not swept up, and what was ticked and typed stays.
    latecomer = await hold(204)
    await expect(page.get_by_role("button", name="1 new")).to_be_visible()
    await press(page, "Deny 2 selected")

    await expect(page.get_by_role("status")).to_have_text("Denied 2 calls.")
    assert [found["id"] for found in await project.escalations()] == [latecomer]
    assert "Wrong customer." in (await project.call("refund", {"amount": 201}))["message"]
    assert "A storm." in (await project.call("refund", {"amount": 203}))["message"]
    assert project.upstream.requests == []


async def test_an_unknown_outcome_is_resolved_and_its_run_killed(
    page, open_console, project, upstream, hold
):
    upstream.script("/refund", reset())
    lost, held = await project.call("refund", {"amount": 20}), await hold()
    await open_console(f"/escalations/{lost['escalation_id']}")

    await press(page, "Yes, it took effect")
    await expect(page.get_by_role("heading", name="Resolved by oncall")).to_be_visible()
    await press(page, "Kill the run")
    await page.get_by_label("Reason").fill("It pays twice.")
    await press(page, "Yes, kill it")
    await expect(page.get_by_role("status")).to_contain_text("The run was killed")

    assert (await project.get(f"/v1/calls/{lost['call_id']}"))["executed"] == "yes"
    assert [found["id"] for found in await project.escalations("cancelled")] == [held]
    assert (await project.call("refund", {"amount": 1}))["status"] == "run_stopped"


async def test_the_loser_of_a_race_is_told_who_decided(page, open_console, project, hold):
    escalation_id = await hold()
    # The page must not learn of the other decision first.
    await page.route(
        "**/escalations/*",
        lambda route: route.abort() if route.request.resource_type == "fetch" else route.fallback(),
    )
    await open_console(f"/escalations/{escalation_id}")
    await project.decide({"escalation_id": escalation_id}, "deny", reason="Fraud.")

    await press(page, "Approve")

    await expect(page.get_by_text("Your decision was not applied")).to_contain_text("approver-1")
    await expect(page.get_by_role("heading", name="Denied by approver-1")).to_be_visible()
    assert project.upstream.requests == []


async def test_no_page_scrolls_sideways_on_a_phone(page, open_console, project, hold):
    wide = "W" * 200
    agent = project.token(wide, "agent", tiers=["financial"])
    for _ in range(2):
        await project.call("refund", {"amount": 1, wide: wide}, run=wide, token=agent)
    escalation_id = await hold(10**29, run=wide, token=agent, **{wide: [wide]})
    (held,) = await project.escalations()
    await project.tool("W" * 64, "admin", description=wide)

    for path in (
        *("", f"/escalations/{escalation_id}", f"/calls/{held['call_id']}", "/runs"),
        *(f"/runs/{wide}", "/overview", "/tools", f"/tools/{'W' * 64}", "/policy", "/audit"),
        *(
            f"/stop/run?name={wide}",
            "?all=true",
            "?decided=true",
            "/grants",
            "/calls",
            f"/calls?label=to:{wide}",
        ),
    ):
        await open_console(path)
        # A card hides what overflows it, so it has to fit too.
        too_wide = await page.evaluate(
            """() => {
              for (const fold of document.querySelectorAll("details")) fold.open = true;
              return [...document.querySelectorAll("html, .card, .members, .banner")]
                .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className);
            }"""
        )
        assert too_wide == [], path
