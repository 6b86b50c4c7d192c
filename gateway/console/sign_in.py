"""Signing in, with a token, a one-time link or the company's provider, and signing out."""

from typing import Any

from litestar import Response, get, post

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest, services_of
from gateway.auth.sign_in import SignIn
from gateway.console import browser, links
from gateway.console.pages import path, render
from gateway.console.sessions import SESSION, Form, signed_in, start_session, visit_of
from policies.access.principals import PEOPLE
from policies.values.errors import Forbidden, NotFound, Refused, Unauthenticated
from tool_registry.editing import stops

SIGN_IN = "/console/sign-in"
_PENDING = browser.Cookie("sign_in")
_PENDING_SECONDS = 600
# It outlasts a sign-in that took too long, so that the next try still leads to the page.
_ASKED_FOR = browser.Cookie("asked_for")
_ASKED_FOR_SECONDS = 24 * 3600


@get("/sign-in")
async def sign_in_page(request: AnyRequest) -> Response[str]:
    return sign_in_form(request, request.query_params.get("next"))


@post("/sign-in")
async def with_token(request: AnyRequest, form: Form) -> Response[Any]:
    try:
        credential = await services_of(request).authenticate(form.get("token", "").strip())
        visit = await visit_of(request, credential)
        return start_session(request, visit.caller, form.get("next"), credential)
    except (Unauthenticated, Forbidden) as refusal:
        return sign_in_form(request, form.get("next"), refusal)


@get("/sign-in/link")
async def link_page(request: AnyRequest) -> Response[str]:
    """Only its button uses the link up, since chat programs fetch links to preview them."""
    return render(request, "sign_in.html", code=request.query_params.get("code", ""))


@post("/sign-in/link")
async def with_link(request: AnyRequest, form: Form) -> Response[Any]:
    try:
        person = await links.redeem(services_of(request), form.get("code", ""))
        return start_session(request, person, None)
    except (Unauthenticated, Forbidden) as refusal:
        return sign_in_form(request, None, refusal)


@get("/sign-in/provider")
async def to_provider(request: AnyRequest) -> Response[Any]:
    callback = f"{browser.origin(request)}{SIGN_IN}/callback"
    url, pending = await _provider(request).begin(callback)
    response, then = browser.redirect(url), browser.own_page(request.query_params.get("next"))
    _PENDING.write(request, response, f"{then} {pending}", _PENDING_SECONDS)
    _ASKED_FOR.write(request, response, then, _ASKED_FOR_SECONDS)
    return response


@get("/sign-in/callback")
async def from_provider(request: AnyRequest) -> Response[Any]:
    then, _, pending = _PENDING.read(request).partition(" ")
    then = then or _ASKED_FOR.read(request)
    try:
        person = await _provider(request).finish(pending, dict(request.query_params))
        response = start_session(request, person, then)
    except (Unauthenticated, Forbidden) as refusal:
        response = sign_in_form(request, then, refusal)
    _PENDING.clear(request, response)
    return response


@post("/sign-out", guards=signed_in(*PEOPLE))
async def sign_out(request: AnyRequest, visit: Visiting) -> Response[Any]:
    session = visit.credential
    async with visit.stopping() as edit:
        await stops.revoke(edit, "jti", session.id, "Signed out", expires_at=session.expires_at)
    response = browser.redirect(path("sign-in", next=browser.address(request)))
    SESSION.clear(request, response)
    return response


def _provider(request: AnyRequest) -> SignIn:
    if (provider := services_of(request).providers.sign_in) is None:
        raise NotFound("No identity provider is set up for signing in")
    return provider


def sign_in_form(
    request: AnyRequest, then: str | None, refusal: Refused | None = None, written: str = ""
) -> Response[str]:
    return render(
        request,
        "sign_in.html",
        status=200 if refusal is None else 403 if isinstance(refusal, Forbidden) else 401,
        then=browser.own_page(then),
        problem=refusal and str(refusal),
        has_provider=services_of(request).providers.sign_in is not None,
        code=None,
        written=written,
    )


routes = [sign_in_page, with_token, link_page, with_link, to_provider, from_provider, sign_out]
