"""Who is signed in. A session is a signed cookie, so any replica can serve it."""

import hmac
from hashlib import sha256
from typing import Any, cast
from urllib.parse import parse_qsl

from litestar import Response
from litestar.connection import ASGIConnection
from litestar.datastructures import MultiDict
from litestar.di import NamedDependency
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from gateway.api.requests import AnyRequest, read_bytes, services_of
from gateway.auth.tokens import Credential, Tokens
from gateway.console import browser
from gateway.operations.visit import Visit
from policies.access.principals import OVERSEERS, PEOPLE, Principal, Role
from policies.values.errors import Forbidden, Malformed, Unauthenticated

SESSION = browser.Cookie("session")
_SESSION_SECONDS = 12 * 3600

Form = NamedDependency[MultiDict[str]]


def signed_in(*roles: Role) -> list[Guard]:
    """With no roles named, anyone who oversees the project."""

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
        request = cast(AnyRequest, connection)
        # First, so that what was typed can be handed back if the session has ended.
        form = None if request.method == "GET" else await provide_form(request)
        if not (token := SESSION.read(request)):
            raise Unauthenticated("Sign in first")
        visit = request.state.visit = await visit_of(request, _signer(request).verify(token))
        visit.caller.require(*(roles or OVERSEERS))
        if form is not None:
            sent = form.get("csrf", "")
            if not hmac.compare_digest(sent.encode(), csrf_token(request).encode()):
                raise Forbidden("This form is out of date, so nothing was done. Load it again")

    return [guard]


async def visit_of(request: AnyRequest, credential: Credential) -> Visit:
    services = services_of(request)
    catalog = await services.registry.current(credential.principal.project)
    credential.check_not_revoked(catalog.revocations)
    return Visit(services, credential, catalog)


def csrf_token(request: AnyRequest) -> str:
    """Only someone who holds the session's cookie can work it out."""
    return sha256(f"csrf:{SESSION.read(request)}".encode()).hexdigest()


async def provide_form(request: AnyRequest) -> MultiDict[str]:
    """Empty fields are left out, and a line break is the one character that was typed."""
    if "form" not in request.state:
        browser.check_same_origin(request)
        body = await read_bytes(request, 2**20, "The form is too large")
        try:
            fields = parse_qsl(body.decode(), errors="strict", max_num_fields=1000)
        except ValueError:
            raise Malformed("The form cannot be read") from None
        request.state.form = MultiDict((name, text.replace("\r\n", "\n")) for name, text in fields)
    return cast(MultiDict[str], request.state.form)


def start_session(
    request: AnyRequest, person: Principal, then: str | None, parent: Credential | None = None
) -> Response[Any]:
    """A session made from a token expires, and is revoked, with that token."""
    person.require(*PEOPLE)
    token = _signer(request).issue(person, _SESSION_SECONDS, parent=parent)
    response = browser.redirect(browser.own_page(then))
    SESSION.write(request, response, token, _SESSION_SECONDS)
    return response


def _signer(request: AnyRequest) -> Tokens:
    """Keys of their own, or a session could mint run tokens that no revocation would reach."""
    return Tokens(services_of(request).settings.secret_keys, "sessions")
