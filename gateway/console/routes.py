"""The console's routes, and its page for whatever goes wrong on them."""

from typing import Any
from urllib.parse import urlencode

from litestar import Response, Router
from litestar.di import Provide

from gateway.api.guards import provide_visit
from gateway.api.requests import AnyRequest
from gateway.api.responses import error_response
from gateway.console import (
    assets,
    audit,
    browser,
    escalations,
    inbox,
    overview,
    runs,
    sign_in,
    slack,
    tools,
)
from gateway.console.pages import render
from gateway.console.sessions import provide_form
from policies.values.errors import Unauthenticated

_MODULES = (inbox, escalations, runs, overview, tools, audit, sign_in, slack, assets)


def console_router() -> Router:
    return Router(
        browser.HOME,
        route_handlers=[handler for module in _MODULES for handler in module.routes],
        dependencies={"visit": Provide(provide_visit), "form": Provide(provide_form)},
        response_class=Response,
        include_in_schema=False,
    )


def error_page(request: AnyRequest, error: Exception) -> Response[Any]:
    if isinstance(error, Unauthenticated):
        return browser.redirect(
            f"{sign_in.SIGN_IN}?{urlencode({'next': browser.address(request)})}"
        )
    problem = error_response(request, error).content
    return render(request, "error.html", problem.status, problem=problem)
