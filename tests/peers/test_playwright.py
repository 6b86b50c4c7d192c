"""The real Playwright MCP server, imported unedited, drives Chromium under the default policy.

It answers a click or a key with no more than an acknowledgement, so an agent that wants to see
the page takes a snapshot.
"""

import asyncio
import json
import os
import re
import secrets

import pytest

from tests.mcp.wire import HANDSHAKE, Wire, envelope
from tests.peers import programs
from tests.support.gateway import Gateway, free_port
from tests.support.project import Project
from tests.support.upstream import reply
from tool_registry.manifest_file import parse_document

pytestmark = [
    programs.installed,
    pytest.mark.skipif(
        not programs.PLAYWRIGHT_SERVER[-1].exists(), reason="needs .ci/install-peers to run again"
    ),
    pytest.mark.skipif(not programs.CHROMIUM, reason="chromium is not on PATH"),
]

# No name resolves, so nothing leaves loopback. And a key's scroll is over before the next begins.
FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--disable-gpu", "--disable-quic", "--disable-smooth-scrolling"),
]
PROJECT = "browsing"
STEPS = 12

SHOP = """
<h1>Kettles</h1><p id="place">Page 1 of 40</p>
<button onclick="place.textContent = `Page ${++page} of 40`">Next</button>
<script>let page = 1</script>
"""
FEED = """
<p id="place" style="position: fixed">Scrolled 0 times</p><div style="height: 4000vh"></div>
<script>
  let scrolls = 0;
  onscroll = () => place.textContent = `Scrolled ${++scrolls} times`;
</script>
"""
FIELDS = [f"Answer {number}" for number in range(1, 1 + STEPS)]
FORM = "".join(f'<input aria-label="{field}">' for field in FIELDS)
DEAD = '<h1>Basket</h1><button onclick="navigator.sendBeacon(`/clicked`)">Continue</button>'


def server_command(home):
    settings = home / "settings.json"
    settings.write_text(json.dumps({"browser": {"launchOptions": {"args": FLAGS}}}))
    return [
        *("env", "-i", f"HOME={home}", f"PATH={programs.ENVIRONMENT['PATH']}"),
        *programs.PLAYWRIGHT_SERVER,
        *("--headless", "--isolated", "--executable-path", programs.CHROMIUM),
        *("--config", settings, "--output-dir", home / "output"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]


@pytest.fixture(scope="module")
async def configured(gateway, terminal, tmp_path_factory):
    home = tmp_path_factory.mktemp("browser")
    importing = ("import", "mcp", "--name", "playwright", "--", *server_command(home))
    manifest = home / "tools.yaml"
    manifest.write_text(await asyncio.to_thread(terminal.output, *importing))
    async with Gateway(gateway.database_url, "--config", manifest, "--project", PROJECT) as own:
        yield own


class Agent:
    """One run in the browser, with the envelope of each call that it made."""

    def __init__(self, project):
        self.project, self.envelopes = project, []
        self._wire, self._headers = Wire(project, HANDSHAKE), {"X-Run-Id": secrets.token_hex(6)}

    async def call(self, tool, **arguments):
        result = await self._wire.call(f"browser_{tool}", arguments, headers=self._headers)
        self.envelopes.append(envelope(result))
        return "\n".join(block["text"] for block in result["content"])

    async def open(self, body):
        site = self.project.upstream
        page = f"<!doctype html><title>Shop</title>{body}"
        site.script("/", reply(body=page, headers={"Content-Type": "text/html"}))
        await self.call("navigate", url=site.url)
        return await self.call("snapshot")

    @property
    def statuses(self):
        return {each["status"] for each in self.envelopes}


@pytest.fixture
async def agent(http, configured, upstream):
    project = Project(http, [configured], upstream, name=PROJECT)
    project.agent = project.token(secrets.token_hex(6), "agent", tiers=["read_only", "mutation"])
    yield Agent(project)
    await Agent(project).call("close")


def button(name, snapshot):
    return {"element": name, "target": re.search(rf'button "{name}".*\[ref=(\w+)\]', snapshot)[1]}


async def test_paging_with_next_reaches_every_page(agent):
    next_page = button("Next", await agent.open(SHOP))

    for page in range(2, 2 + STEPS):
        await agent.call("click", **next_page)
        assert f"Page {page} of 40" in await agent.call("snapshot")

    assert agent.statuses == {"ok"}


@pytest.mark.parametrize("presses_a_look", [1, 4, STEPS])
async def test_each_page_down_scrolls(agent, presses_a_look):
    await agent.open(FEED)

    for presses in range(1, 1 + STEPS):
        await agent.call("press_key", key="PageDown")
        if presses % presses_a_look == 0:
            assert f"Scrolled {presses} times" in await agent.call("snapshot")

    assert agent.statuses == {"ok"}


async def test_a_page_may_be_scrolled_though_its_snapshot_stays_the_same(agent):
    await agent.open("".join(f'<p style="height: 900px">Clause {n}</p>' for n in range(60)))

    for _ in range(STEPS):
        await agent.call("press_key", key="PageDown")
        await agent.call("snapshot")

    assert agent.statuses == {"ok"}


@pytest.mark.parametrize("presses_a_look", [1, 4, STEPS])
async def test_each_tab_moves_to_the_next_field(agent, presses_a_look):
    await agent.open(FORM)

    for presses, field in enumerate(FIELDS, 1):
        await agent.call("press_key", key="Tab")
        if presses % presses_a_look == 0:
            assert f'textbox "{field}" [active]' in await agent.call("snapshot")

    assert agent.statuses == {"ok"}


@pytest.mark.parametrize("looks", [True, False])
async def test_clicking_a_dead_button_is_stopped_and_nobody_is_paged(agent, upstream, looks):
    dead = button("Continue", await agent.open(DEAD))

    landed = 0
    while landed < STEPS:
        await agent.call("click", **dead)
        if agent.statuses != {"ok"}:
            break
        landed += 1
        if looks:
            await agent.call("snapshot")

    stop = agent.envelopes[-1]
    assert (stop["status"], stop["executed"]) == ("loop_detected", "no")
    assert (stop["loop"]["severity"], stop["escalation_id"]) == ("high", None)
    assert await agent.project.escalations() == []
    await upstream.wait_for("/clicked", landed)
    assert len(upstream.seen("/clicked")) == landed > 1


async def test_two_runs_keep_their_own_pages_across_two_replicas(
    project, upstream, terminal, tmp_path
):
    port = free_port()
    listening = ("--host", "127.0.0.1", "--port", str(port), "--allowed-hosts", f"127.0.0.1:{port}")
    async with programs.running(*server_command(tmp_path), *listening, port=port):
        imported = await asyncio.to_thread(
            terminal.output, "import", "mcp", f"http://127.0.0.1:{port}/mcp"
        )
        await project.apply(**parse_document(imported.encode(), "the import"))
        first, second = Agent(project), Agent(project)
        await first.open(SHOP)
        await second.open(DEAD)
        # Past the time in which the server gives up on a client that it pings in vain.
        await asyncio.sleep(9)

        # Each agent's calls go to the two replicas in turn.
        for agent, own, other in ((first, "Kettles", "Basket"), (second, "Basket", "Kettles")):
            for _ in range(2):
                page = await agent.call("snapshot")
                assert (own in page, other in page) == (True, False)

        assert first.statuses == second.statuses == {"ok"}
        assert await project.get("/v1/drifts") == {"items": [], "next_cursor": None}
