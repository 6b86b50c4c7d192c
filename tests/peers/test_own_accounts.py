"""Each person's own account, at npm's `oidc-provider`, in a browser."""

import asyncio
from pathlib import Path

from playwright.async_api import expect
from yarl import URL

from tests.console.conftest import press
from tests.peers import programs
from tests.support.gateway import free_port

pytestmark = programs.installed
SCRIPT = Path(__file__).with_name("guarded_server.mjs")


async def test_two_people_connect_and_their_tokens_rotate_once_at_each_expiry(
    project, browser, clock, http
):
    provider_port, port = free_port(), free_port()
    url, runs = f"http://127.0.0.1:{port}", iter(range(1000))

    def call_for(person):
        token = project.token("agent-1", "agent", on_behalf_of=person)
        return project.call("whoami", token=token, run=f"run-{next(runs)}")

    async def seen_as(person):
        answer = await call_for(person)
        assert answer["status"] == "ok", answer
        return answer["result"]["content"][0]["text"]

    async def connect(person):
        page = await browser.new_page()
        await page.goto((await call_for(person))["connect_url"])
        await page.get_by_label("Token").fill(project.token(person, "user"))
        await press(page, "Sign in with a token")
        await page.get_by_role("link", name="Connect", exact=True).click()
        await page.locator("[name=login]").fill(f"{person}-there")
        await page.locator("[name=password]").fill("any")
        await press(page, "Sign-in")
        await press(page, "Continue")
        await expect(page.get_by_role("status")).to_contain_text("is connected")
        assert URL(page.url).path == "/console/accounts"
        return page

    async def counts():
        async with http.get(f"{url}/counts") as response:
            return await response.json()

    ports = (str(provider_port), str(port))
    async with programs.running(programs.NODE, SCRIPT, programs.PEERS, *ports, port=port):
        await project.apply(
            servers={"notes": {"url": f"{url}/mcp", "oauth": {"grant": "user"}}},
            tools=[{"name": "whoami", "tier": "read_only", "upstream": {"server": "notes"}}],
        )
        first, _ = await connect("first"), await connect("second")
        assert [await seen_as(each) for each in ("first", "second")] == [
            "first-there",
            "second-there",
        ]

        for expiries in (1, 2, 3):
            await clock.advance(600)
            assert (
                await asyncio.gather(*(seen_as("first") for _ in range(50))) == ["first-there"] * 50
            )
            assert await counts() == {"refreshes": expiries, "failures": 0, "revocations": 0}

        await press(first, "Disconnect")
        await expect(first.get_by_role("status")).to_contain_text("Disconnected")
        assert (await call_for("first"))["status"] == "upstream_auth"
        assert (await seen_as("second"), (await counts())["revocations"]) == ("second-there", 1)
