"""The console's routes."""

from litestar import Response, Router
from litestar.di import Provide

from gateway.api.guards import provide_visit
from gateway.console import assets, browser, sign_in
from gateway.console.screens import (
    accounts,
    audit,
    calls,
    escalations,
    extending,
    grants,
    inbox,
    overview,
    runs,
    slack,
    stopping,
    suggestions,
    tools,
)
from gateway.console.sessions import provide_form

_MODULES = (
    *(inbox, escalations, grants, runs, extending, stopping, calls, overview, tools, audit),
    *(suggestions, sign_in, slack, accounts, assets),
)


def console_router() -> Router:
    return Router(
        browser.HOME,
        route_handlers=[handler for module in _MODULES for handler in module.routes],
        dependencies={"visit": Provide(provide_visit), "form": Provide(provide_form)},
        response_class=Response,
        include_in_schema=False,
    )
