"""Linking a Slack user to the person who is signed in, and undoing that."""

from typing import Any

from litestar import Response, get, post

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console.pages import act, page, path
from gateway.console.sessions import Form, signed_in
from gateway.slack import links
from policies.access.principals import REVIEWERS


@get("/slack", guards=signed_in(*REVIEWERS))
async def show(request: AnyRequest, visit: Visiting) -> Response[str]:
    """Only the button uses an invitation up."""
    code = request.query_params.get("code")
    async with visit.reading() as reader:
        asked = await links.invitation(reader.session, reader.project, code) if code else None
        linked = await links.links_of(reader.session, visit)
    return await page(request, visit, "slack.html", code=code, asked=asked, linked=linked)


@post("/slack", guards=signed_in(*REVIEWERS))
async def link(request: AnyRequest, visit: Visiting, form: Form) -> Response[Any]:
    async def accept() -> str:
        await links.accept(visit, form.get("code", ""))
        return "Linked. Go back to Slack, and press the button again."

    return await act(request, accept(), path("slack"))


@post("/slack/unlink", guards=signed_in(*REVIEWERS))
async def unlink(request: AnyRequest, visit: Visiting, form: Form) -> Response[Any]:
    async def undo() -> str:
        await links.unlink(visit, form.get("team_id", ""), form.get("user_id", ""))
        return "Unlinked."

    return await act(request, undo(), path("slack"))


routes = [show, link, unlink]
