"""Every route that the reference describes."""

from litestar import Router
from litestar.di import Provide

from gateway.api import (
    accounts,
    agents,
    audit,
    calls,
    erasures,
    escalations,
    grants,
    health,
    hooks,
    policy,
    revocations,
    run_control,
    runs,
    servers,
    suggestions,
    switches,
    tools,
    webhooks,
)
from gateway.api.guards import provide_visit
from gateway.api.requests import provide_paging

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
