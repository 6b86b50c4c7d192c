"""Who is asking, and whether their role fits the route."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from litestar.connection import ASGIConnection
from litestar.datastructures import Headers
from litestar.di import NamedDependency
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.api.queries import check_query
from gateway.api.requests import AnyRequest
from gateway.auth.authorization import authorize
from gateway.auth.tokens import Credential
from gateway.ledger.reads.reader import Reader
from gateway.paging import Page, Paging
from gateway.services import Services
from policies.access.principals import Principal, Role
from policies.values.errors import Unauthenticated
from tool_registry.catalog import Catalog
from tool_registry.edits import Edit

T = TypeVar("T")


@dataclass(frozen=True)
class Visit:
    """One authenticated request. All that it hands out is confined to the token's project."""

    services: Services
    credential: Credential
    catalog: Catalog

    @property
    def caller(self) -> Principal:
        return self.credential.principal

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Reader]:
        async with AsyncSession(self.services.engine) as session:
            yield Reader(session, self.caller.project)

    async def pages(
        self, read: Callable[[Reader, Paging], Awaitable[Page[T]]], size: int
    ) -> AsyncIterator[list[T]]:
        """With a session for each page, so that a slow download holds no connection."""
        paging: Paging | None = Paging(size)
        while paging is not None:
            async with self.reading() as reader:
                page = await read(reader, paging)
            yield page.items
            paging = Paging(size, page.next_cursor) if page.next_cursor else None

    @asynccontextmanager
    async def editing(self, *, dry_run: bool = False) -> AsyncIterator[Edit]:
        registry, caller = self.services.registry, self.caller
        async with registry.editing(caller.project, caller.sub, dry_run=dry_run) as edit:
            yield edit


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
