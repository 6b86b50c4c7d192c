"""Every route that the reference describes."""

from litestar import Router
from litestar.di import Provide

from gateway.api import health
from gateway.api.doors import calls, hooks
from gateway.api.guards import provide_visit
from gateway.api.oversight import (
    agents,
    audit,
    erasures,
    escalations,
    grants,
    run_control,
    runs,
    switches,
)
from gateway.api.requests import provide_paging
from gateway.api.setup import accounts, policy, revocations, servers, suggestions, tools, webhooks

_MODULES = (
    *(calls, hooks, tools, runs, run_control, escalations, grants, erasures),
    *(servers, accounts, policy, suggestions, agents, switches, revocations),
    *(webhooks, audit, health),
)


def api_router() -> Router:
    return Router(
        "/",
        route_handlers=[handler for module in _MODULES for handler in module.routes],
        dependencies={"visit": Provide(provide_visit), "paging": Provide(provide_paging)},
    )
