"""Reading and changing the registry.

Each process caches a catalog for each project. Nothing expires it by time: admission reads the
project's revision anyway, and a call that was prepared from a stale catalog is prepared again.
So a change holds for the very next call, on every replica.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

import structlog
from cachetools import LRUCache
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlmodel import col, func, select
from sqlmodel.ext.asyncio.session import AsyncSession

from policies.config.policy import Policy, build_policy
from policies.values.errors import Invalid
from tool_registry.catalog import Catalog, RegisteredServer, RegisteredTool
from tool_registry.credentials import Vault
from tool_registry.editing.edits import Edit
from tool_registry.editing.pins import check_pins_soon
from tool_registry.editing.policy_edits import latest_policy
from tool_registry.editing.reviewing import review_edit
from tool_registry.overrides import readable_part
from tool_registry.tables import ProjectRow, RevocationRow, ServerRow, ToolRow
from tool_registry.transactions import transaction

_EDITS = int.from_bytes(b"edit")
log = structlog.get_logger()


class Registry:
    def __init__(self, engine: AsyncEngine, vault: Vault, check_url: Callable[[str], None]) -> None:
        self._engine, self._vault, self._check_url = engine, vault, check_url
        self._catalogs: LRUCache[str, Catalog] = LRUCache(maxsize=1024)
        self._loading: dict[str, asyncio.Task[Catalog]] = {}
        # Edits wait here, where they hold no connection, and always leave some for the rest.
        self._edit_queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._edits = asyncio.Semaphore(2)

    async def cached(self, project: str) -> Catalog:
        """For callers that go on to check its revision."""
        return self._catalogs.get(project) or await self.at_least(project, 0)

    async def current(self, project: str) -> Catalog:
        async with AsyncSession(self._engine) as session:
            revision = await _revision(session, project)
        return await self.at_least(project, revision)

    async def at_least(self, project: str, revision: int) -> Catalog:
        catalog = self._catalogs.get(project)
        # A load that was already under way may have missed the change. The next one cannot.
        for _ in range(2):
            if catalog is not None and catalog.revision == revision:
                return catalog
            if project not in self._loading:
                self._loading[project] = asyncio.create_task(self._load(project))
            catalog = await asyncio.shield(self._loading[project])
            if catalog.revision >= revision:
                break
        assert catalog is not None
        return catalog

    @asynccontextmanager
    async def editing(
        self, project: str, actor: str, *, dry_run: bool = False
    ) -> AsyncIterator[Edit]:
        """One transaction. Edits of a project take turns, and none holds up a kill switch."""
        queue = self._edit_queues.setdefault(project, asyncio.Lock())
        async with queue, self._edits, transaction(self._engine, keep=not dry_run) as session:
            await session.exec(select(func.pg_advisory_xact_lock(_EDITS, func.hashtext(project))))
            edit = Edit(session, project, actor, self._vault, self._check_url)
            yield edit
            await session.flush()
            edit.warnings = await review_edit(edit)
            await check_pins_soon(edit)
            # Last, since a revocation needs the same row.
            await edit.move_revision()

    @asynccontextmanager
    async def stopping(self, project: str, actor: str) -> AsyncIterator[Edit]:
        """A transaction for switches and revocations, which does not wait its turn."""
        async with transaction(self._engine) as session:
            yield Edit(session, project, actor, self._vault, self._check_url)

    async def _load(self, project: str) -> Catalog:
        try:
            async with AsyncSession(self._engine) as session:
                # Read first, so that a catalog never claims to be newer than it is.
                row = await session.get(ProjectRow, project) or ProjectRow(name=project, revision=0)
                policy_version, overrides = await latest_policy(session, project)
                revocations = await session.exec(
                    select(RevocationRow).where(RevocationRow.project == project)
                )
                revoked = {(r.kind, r.value): r.revoked_at.timestamp() for r in revocations}
                of_servers = select(ServerRow).filter_by(project=project)
                servers = self._load_servers(
                    await session.exec(of_servers.order_by(ServerRow.name))
                )
                rows = await session.exec(
                    select(ToolRow).where(ToolRow.project == project).order_by(col(ToolRow.name))
                )
            try:
                policy, policy_is_unreadable = build_policy(overrides), False
            except Invalid as error:
                log.error("policy needs a newer gateway", project=project, cause=str(error))
                policy, policy_is_unreadable = readable_part(overrides), True
            tools, unreadable_tools = self._load_tools(project, rows, policy, servers)
            catalog = self._catalogs[project] = Catalog(
                revision=row.revision,
                has_erased=bool(row.has_erased),
                policy=policy,
                policy_version=policy_version,
                tools=tools,
                servers=servers,
                revocations=revoked,
                unreadable_tools=unreadable_tools,
                policy_is_unreadable=policy_is_unreadable,
            )
            return catalog
        finally:
            del self._loading[project]

    def _load_servers(self, rows: Iterable[ServerRow]) -> dict[str, RegisteredServer]:
        servers = {}
        for row in rows:
            try:
                servers[row.name] = RegisteredServer(row, self._vault)
            except Invalid as error:
                log.error("server needs a newer gateway", server=row.name, cause=str(error))
        return servers

    def _load_tools(
        self,
        project: str,
        rows: Iterable[ToolRow],
        policy: Policy,
        servers: dict[str, RegisteredServer],
    ) -> tuple[dict[str, RegisteredTool], dict[str, str]]:
        known = {}
        # Each tool carries those of policy's rules and limits that apply to it.
        if (before := self._catalogs.get(project)) and (
            (before.policy.rules, before.policy.limits) == (policy.rules, policy.limits)
        ):
            known = before.tools
        tools, unreadable = {}, {}
        readers = [each for server in servers.values() for each in server.readers(project)]
        for row, reads in [*readers, *((row, None) for row in rows)]:
            if (tool := known.get(row.name)) and tool.is_stored_as(row, servers):
                tools[row.name] = tool
                continue
            try:
                tools[row.name] = RegisteredTool(row, self._vault, policy, servers, reads)
            except Invalid as error:
                cause = unreadable[row.name] = str(error)
                log.error("tool needs a newer gateway", project=project, tool=row.name, cause=cause)
        return tools, unreadable


async def _revision(session: AsyncSession, project: str) -> int:
    found = await session.exec(select(ProjectRow.revision).where(ProjectRow.name == project))
    return found.first() or 0
