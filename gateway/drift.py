"""Checking pinned MCP tools against their servers: now and then, and when one says to."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog
from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlmodel import select
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.ledger.ledger import Ledger
from gateway.notifications.outbox import post_notice
from gateway.tasks import Tasks, attempt
from gateway.upstreams.callers import Caller
from gateway.upstreams.mcp.lists import NoResult
from gateway.upstreams.mcp.servers import McpServers
from gateway.upstreams.mcp.sessions import Place, place_of, server_of
from policies.config.pins import standing_for
from policies.replies.questions import MODES
from policies.state.notices import about_drift
from tool_registry.catalog import Catalog, RegisteredTool
from tool_registry.editing import pins
from tool_registry.registry import Registry
from tool_registry.tables import PinRow
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import is_personal

_LIST_SECONDS = 30
Pinned = list[tuple[RegisteredTool, McpUpstream]]
log = structlog.get_logger()


@dataclass(frozen=True)
class DriftWatch:
    engine: AsyncEngine
    registry: Registry
    ledger: Ledger
    servers: McpServers
    tasks: Tasks
    every_seconds: float
    _checking: set[Place] = field(default_factory=set)
    _listening: set[Place] = field(default_factory=set)

    async def sweep(self) -> None:
        for project, due in await self.ledger.fetch("due_pins"):
            catalog = await self.registry.current(project)
            pinned = {tool.name: (tool, upstream) for tool, upstream in _pinned(catalog)}
            if gone := [
                name for name in due if name not in pinned and name not in catalog.unreadable_tools
            ]:
                async with self.registry.stopping(project, pins.WATCHER) as edit:
                    await pins.forget(edit, gone)
            # Another replica may have been given a command that this one has not.
            ours = [
                name for name in due if name in pinned and self.servers.can_reach(pinned[name][1])
            ]
            claimed = ours and await self.ledger.fetch(
                "claim_pins", project, ours, self.every_seconds
            )
            upstreams = {server_of(pinned[name][1]): pinned[name][1] for (name,) in claimed}
            # Nobody's account is used unasked. Such a server is checked when someone calls it.
            for upstream in (each for each in upstreams.values() if not is_personal(each)):
                shared = replace(upstream, session="shared")
                self.servers.note_change(shared, Caller(project, question_modes=MODES))

    async def follow_up(self) -> None:
        """Each in the session that it was heard in, where alone the change may show."""
        for place in self.servers.changed.keys() - self._checking:
            self._checking.add(place)
            check = partial(self._check, *self.servers.changed.pop(place))
            task = self.tasks.spawn(attempt(check))
            task.add_done_callback(partial(self._done_with, self._checking, place))

    async def _check(self, upstream: McpUpstream, caller: Caller) -> None:
        catalog, server = await self.registry.current(caller.project), server_of(upstream)
        if not (pinned := [each for each in _pinned(catalog) if server_of(each[1]) == server]):
            return
        try:
            agreed = await self.servers.agreement(upstream, caller, _LIST_SECONDS)
            place = place_of(upstream, caller)
            if not caller.agent and place not in self._listening:
                self._listening.add(place)
                listen = self.servers.listen(upstream, caller, agreed, self.every_seconds)
                self.tasks.spawn(listen).add_done_callback(
                    partial(self._done_with, self._listening, place)
                )
            listed = await self.servers.listed(upstream, caller, "tools/list", _LIST_SECONDS)
        except NoResult as failure:
            log.warning(
                "pins not checked",
                project=caller.project,
                server=upstream.origin,
                cause=str(failure),
            )
            return
        by_name = defaultdict(list)
        for each in listed:
            by_name[str(each.get("name"))].append(each)
        # A server may show a tool only to some people, or to clients that take questions.
        shows_all = agreed.takes_questions and not (is_personal(upstream) or caller.agent)
        async with AsyncSession(self.engine) as session:
            rows = await session.exec(select(PinRow).filter_by(project=caller.project))
            known = {row.tool: row for row in rows}
        for tool, own in pinned:
            found = standing_for(own.pin or "", by_name[own.tool or tool.name])
            is_news = tool.name in known and not pins.is_known(known[tool.name], own.pin, found)
            if is_news and (found or shows_all):
                await self._note(caller.project, tool, own, found)

    async def _note(
        self, project: str, tool: RegisteredTool, own: McpUpstream, found: dict[str, Any] | None
    ) -> None:
        async with self.registry.stopping(project, pins.WATCHER) as edit:
            if await pins.note_listing(edit, tool, found):
                notice = about_drift(project, tool.rules, quarantined=own.on_drift != "notify")
                await post_notice(edit.session, notice)

    @staticmethod
    def _done_with(places: set[Place], place: Place, _: object) -> None:
        places.discard(place)


def _pinned(catalog: Catalog) -> Pinned:
    remotes = ((tool, tool.remote) for tool in catalog.tools.values())
    return [(tool, r) for tool, r in remotes if isinstance(r, McpUpstream) and r.pin]
