import re
from html import unescape

import aiohttp
import pytest
from playwright.async_api import expect
from yarl import URL

from tests.support.project import SPEND
from tests.support.upstream import reply, reset

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
# The limit only keeps a failure from hanging.
expect.set_options(timeout=30_000)


class Page:
    def __init__(self, response, html):
        self.code, self.headers, self.url, self.html = (
            response.status,
            response.headers,
            response.url,
            html,
        )
        self.text = " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())
        self.buttons = re.findall(r"<button[^>]*>([^<]*)", html)
        self.rows = re.findall(r'<a id="(esc_\w+)"', html)

    def field(self, name):
        """What a browser would send for it."""
        found = re.search(
            rf'name="{name}" value="([^"]*)"|<textarea [^>]*="{name}"[^>]*>\n([^<]*)', self.html
        )
        return unescape(found[1] or found[2] or "")


class Visitor:
    """A browser with no script: it keeps cookies, and follows redirects."""

    def __init__(self, session, url):
        self.session, self.url, self.csrf = session, url, ""

    async def get(self, path="", **options):
        return await self._send("GET", path, **options)

    async def post(self, path, form=None, **options):
        data = [("csrf", self.csrf), *(form.items() if isinstance(form, dict) else form or ())]
        return await self._send("POST", path, data=data, **options)

    async def _send(self, method, path, *, via=None, **options):
        url = f"{via.url if via else self.url}/console{path}"
        async with self.session.request(method, url, **options) as response:
            page = Page(response, await response.text())
        if found := re.search(r'name="csrf" value="(\w+)"', page.html):
            self.csrf = found[1]
        return page


@pytest.fixture
async def visit(gateway):
    """`await visit(token)` is a visitor who has signed in with it."""
    sessions = []

    async def new_visitor(token=None):
        sessions.append(aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)))
        visitor = Visitor(sessions[-1], gateway.url)
        if token:
            assert (await visitor.post("/sign-in", {"token": token})).code == 200
        return visitor

    yield new_visitor
    for session in sessions:
        await session.close()


@pytest.fixture
async def hold(project):
    """`await hold()` is the id of a new escalation, for a refund."""
    await project.tool("refund", "financial", spend=SPEND)

    async def new_escalation(amount=250, *, run="run-1", token=None, **arguments):
        arguments |= {"amount": amount}
        held = await project.call("refund", arguments, run=run, token=token or project.agent)
        assert held["status"] == "pending_approval", held
        return held["escalation_id"]

    return new_escalation


@pytest.fixture
async def by_two(project, hold):
    """Refunds need two members of finance. `by_two(name)` is the token of one."""
    approvers = {"group": "finance", "count": 2}
    await project.tool("refund", "financial", spend=SPEND, approvers=approvers)
    return lambda name: project.token(name, "approver", groups=("finance",))


@pytest.fixture
async def lose(project, upstream):
    """`await lose()` is the answer to a payment that a check cannot find, so far."""
    await project.tool("payments", "read_only")
    upstream.script("/payments", reply(json={"data": []}))
    upstream.script("/pay", reset())

    async def lost_payment(**verify):
        verify |= {"tool": "payments", "found": "result.data", "absent": "false"}
        await project.tool("pay", "financial", spend=SPEND, verify=verify)
        return await project.call("pay", {"amount": 20})

    return lost_payment


@pytest.fixture
async def page(browser):
    """Fails its test on a script's error, a breach of the content policy or an outside request."""
    page = await browser.new_page(viewport=PHONE, ignore_https_errors=True)
    faults = []

    def on_request(request):
        if URL(page.url).path.startswith("/console") and URL(request.url).host != "127.0.0.1":
            faults.append(request.url)

    page.on("request", on_request)
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    yield page
    await page.close()
    assert faults == []


@pytest.fixture
def open_console(page, gateway, project):
    async def sign_in(path="", token=None):
        form = {"token": token or project.token("oncall", "approver", "admin")}
        await page.request.post(f"{gateway.url}/console/sign-in", form=form, max_redirects=0)
        address = f"{gateway.url}/console{path}"
        assert ((await page.goto(address)).ok, page.url) == (True, address)

    return sign_in


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


@pytest.fixture(params=[PHONE, DESKTOP], ids=["phone", "desktop"])
async def any_screen(page, request):
    await page.set_viewport_size(request.param)
