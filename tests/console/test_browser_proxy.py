"""The approver's pages as a company runs them: behind HTTPS, with an identity provider."""

import json
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from playwright.async_api import expect
from yarl import URL

from tests.console.conftest import DESKTOP, press
from tests.support.certificates import Authority
from tests.support.gateway import Gateway, free_port
from tests.support.oidc import oidc_provider


@asynccontextmanager
async def https_proxy(port, target, folder):
    """Like nginx by default, it does not pass on the `Host` that the browser sent."""
    tls = Authority(folder).server_context()

    async def forward(request):
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        async with session.request(
            request.method,
            URL(target + request.raw_path, encoded=True),
            headers=headers | {"X-Forwarded-Proto": "https"},
            data=await request.read() or None,
            allow_redirects=False,
        ) as answer:
            body = await answer.read()
        return web.Response(status=answer.status, headers=answer.headers, body=body)

    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        runner = web.ServerRunner(web.Server(forward), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
        try:
            yield
        finally:
            await runner.cleanup()


async def sign_in(page, subject, *, dawdling=False):
    await page.get_by_role("link", name="company account").click()
    await page.locator("input[name=sub]").first.fill(subject)
    if dawdling:
        await page.context.clear_cookies(name="__Host-tiergate_sign_in")
    await page.keyboard.press("Enter")


async def test_two_members_of_a_group_sign_in_and_approve_with_a_grant(
    browser, page, gateway, project, upstream, hold, by_two, tmp_path
):
    staff = {"roles": ["approver"], "project": project.name}
    rules = [
        {"when": {"groups": "payments"}, "groups": ["finance"], **staff},
        {"when": {"groups": "support"}, **staff},
    ]
    people = {"ann": "payments", "bob": "payments", "sam": "support"}
    public = f"https://127.0.0.1:{(port := free_port())}"
    async with (
        oidc_provider(*({"sub": sub, "groups": [team]} for sub, team in people.items())) as issuer,
        Gateway(
            gateway.database_url,
            "--no-migrate",
            public_url=public,
            oidc_issuer=issuer,
            oidc_client_id="console",
            oidc_client_secret="secret",
            oidc_rules=json.dumps(rules),
        ) as replica,
        https_proxy(port, replica.url, tmp_path),
        await browser.new_context(viewport=DESKTOP, ignore_https_errors=True) as office,
    ):
        link = f"{public}/console/escalations/{await hold(250, charge='ch_1')}"
        desk = await office.new_page()
        await desk.goto(public)
        await sign_in(desk, "ann")
        await desk.get_by_role("link", name="refund by agent-1").click()

        # The link outlasts the wrong account, and a sign-in that took too long.
        await page.goto(link)
        await sign_in(page, "sam")
        await expect(page.get_by_text("Only a member of finance")).to_be_visible()
        await press(page, "Sign out")
        await sign_in(page, "bob", dawdling=True)
        await expect(page.get_by_role("alert")).to_be_visible()
        await sign_in(page, "bob")
        await expect(page.get_by_text("Needs 2 members of finance")).to_be_visible()

        await desk.get_by_text("Allow later calls like this").click()
        await desk.get_by_label("Also allow").select_option("run")
        await press(desk, "Approve")
        await expect(desk.get_by_role("status")).to_contain_text("Your approval is recorded")
        await desk.reload()
        await expect(desk.get_by_role("heading", name="You have approved")).to_be_visible()
        await expect(desk.get_by_role("alert")).to_have_count(0)
        assert upstream.requests == []

        await page.get_by_label("Join the grant of ann").check()
        await press(page, "Approve")
        await expect(desk.get_by_role("alert")).to_contain_text("Approved by bob. It took effect.")
        assert (await project.call("refund", {"amount": 200}))["status"] == "ok"

        await page.get_by_role("link", name="a grant").click()
        await expect(page.get_by_text("Granted by ann, bob")).to_be_visible()
        await press(page, "Revoke")
        await expect(page.get_by_role("status")).to_contain_text("revoked")
        await hold(201)
        await page.get_by_role("link", name="For me").click()
        await page.get_by_label("Select all").check()
        await page.get_by_label("Reason").fill("Enough.")
        await press(page, "Deny 1 selected")
        await page.get_by_role("link", name="Decided").click()
        await expect(page.locator("[data-row]")).to_contain_text(["denied", "approved"])
        assert all(
            cookie["secure"]
            for cookie in await page.context.cookies(public + "/console")
            if "tiergate" in cookie["name"]
        )
    assert [seen.json["amount"] for seen in upstream.seen("/refund")] == [250, 200]
