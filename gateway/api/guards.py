"""Who is asking, and whether their role fits the route."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.datastructures import Headers
from litestar.di import NamedDependency
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from gateway.api.queries import check_query
from gateway.api.requests import AnyRequest
from gateway.auth.authorization import authorize
from gateway.auth.tokens import Credential
from gateway.operations.visit import Visit
from gateway.services import Services
from policies.access.principals import Role
from policies.values.errors import Unauthenticated

Visiting = NamedDependency[Visit]


async def bearer(headers: Headers, services: Services) -> Credential:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send a token, as `Authorization: Bearer <token>`")
    return await services.authenticate(token.strip())


def allow(*roles: Role) -> list[Guard]:
    async def guard(
        connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler
    ) -> None:
        services: Services = connection.app.state.services
        credential = await bearer(connection.headers, services)
        catalog = await authorize(services.registry, credential, *roles)
        check_query(connection.query_params, handler.fn)
        connection.state.visit = Visit(services, credential, catalog)

    return [guard]


async def provide_visit(request: AnyRequest) -> Visit:
    """Fails on a route that has no guard, so none can be left open by mistake."""
    visit: Visit = request.state.visit
    return visit
