import re
from html import unescape

import aiohttp
import pytest

from tests.support.project import SPEND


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
