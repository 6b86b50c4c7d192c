"""The pages where a person connects their own accounts at upstreams."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console import browser
from gateway.console.pages import act, page, path
from gateway.console.sessions import signed_in
from gateway.ledger.tables import AccountRow
from gateway.operations import accounts
from gateway.upstreams.oauth.accounts import account_id, place_of, service_of
from gateway.upstreams.oauth.discovery import CLIENT_DOCUMENT, client_document
from policies.access.principals import PEOPLE

_ANYONE = signed_in(*PEOPLE)
_PENDING, _PENDING_SECONDS = browser.Cookie("connecting"), 900


@get("/accounts", guards=_ANYONE)
async def list_accounts(request: AnyRequest, visit: Visiting) -> Response[str]:
    me = visit.caller
    query = accounts.in_reach(visit).filter_by(person=me.sub).order_by(AccountRow.upstream)
    async with visit.reading() as reader:
        connected = list(await reader.session.exec(query))
    others = {
        service_of(remote): place_of(remote)
        for remote in visit.catalog.personal_remotes
        if all(row.id != account_id(me.project, me.sub, remote) for row in connected)
    }
    return await page(request, visit, "accounts.html", connected=connected, others=others)


@get("/accounts/connect", guards=_ANYONE)
async def offer(request: AnyRequest, visit: Visiting) -> Response[str]:
    """Where `connect_url` leads."""
    asked = request.query_params
    visit.caller.require_being(asked.get("person", ""), asked.get("project", ""))
    remote = accounts.remote_of(visit, service := asked.get("service", ""))
    shown = {
        "service": service,
        "place": place_of(remote),
        "scope": remote.oauth and remote.oauth.scope,
    }
    return await page(request, visit, "connect.html", **shown)


@get("/accounts/begin", guards=_ANYONE)
async def begin(request: AnyRequest, visit: Visiting) -> Response[Any]:
    """A link, since the console's forms may lead nowhere else."""
    service = request.query_params.get("service", "")
    url, kept = await accounts.begin(visit, service, browser.origin(request))
    response = browser.redirect(url)
    _PENDING.write(request, response, kept, _PENDING_SECONDS)
    return response


@get("/accounts/callback", guards=_ANYONE)
async def callback(request: AnyRequest, visit: Visiting) -> Response[Any]:
    async def finish() -> str:
        place = await accounts.finish(visit, _PENDING.read(request), dict(request.query_params))
        return f"Your account at {place} is connected. Tell your agent to go on."

    response = await act(request, finish(), path("accounts"))
    _PENDING.clear(request, response)
    return response


@post("/accounts/{name:str}/disconnect", guards=_ANYONE)
async def disconnect(request: AnyRequest, visit: Visiting, name: FromPath[str]) -> Response[Any]:
    async def undo() -> str:
        await accounts.disconnect(visit, name)
        return "Disconnected, from the very next call."

    return await act(request, undo(), path("accounts"))


@get("/accounts/client.json")
async def describe_client(request: AnyRequest) -> dict[str, Any]:
    """A provider that takes this page's URL as a client's id reads it from here."""
    origin = browser.origin(request)
    return {"client_id": origin + CLIENT_DOCUMENT, **client_document(origin)}


routes = [list_accounts, offer, begin, callback, disconnect, describe_client]
