"""Who is asking, and the way to their project."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.auth.tokens import Credential
from gateway.ledger.reads.reader import Reader
from gateway.paging import Page, Paging
from gateway.services import Services
from policies.access.principals import Principal
from tool_registry.catalog import Catalog
from tool_registry.editing.edits import Edit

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
            yield Reader(session, self.caller.project, self.services.ledger.key)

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

    def editing(self, *, dry_run: bool = False) -> AbstractAsyncContextManager[Edit]:
        return self.services.registry.editing(self.caller.project, self.caller.sub, dry_run=dry_run)

    def stopping(self) -> AbstractAsyncContextManager[Edit]:
        return self.services.registry.stopping(self.caller.project, self.caller.sub)
