"""MCP servers, whatever carries their messages."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any

from cachetools import TTLCache

from gateway.ledger.ledger import Ledger
from gateway.upstreams.callers import Caller
from gateway.upstreams.mcp.conversation import Ask, Conversation
from gateway.upstreams.mcp.lists import NoResult, read_list, result_in
from gateway.upstreams.mcp.messages import McpRequest
from gateway.upstreams.mcp.negotiation import Agreement
from gateway.upstreams.mcp.over_http import HttpServers
from gateway.upstreams.mcp.over_stdio import StdioServers
from gateway.upstreams.mcp.process import OnUnanswered
from gateway.upstreams.mcp.sessions import Place, Sessions, place_of, server_of
from gateway.upstreams.oauth.sender import AuthorizedSender
from policies.replies.reply import Reply
from tool_registry.catalog import Catalog
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import is_personal


class McpServers:
    def __init__(
        self,
        sender: AuthorizedSender,
        ledger: Ledger,
        commands: Collection[str],
        drift_seconds: float,
        **limits: int,
    ) -> None:
        self._sessions = Sessions(ledger)
        self._http = HttpServers(sender, self._sessions, self.note_change)
        self._stdio = StdioServers(commands, self._sessions, self.note_change, **limits)
        # The sessions in which a server has said that its tools changed, until that is looked into.
        self.changed: dict[Place, tuple[McpUpstream, Caller]] = {}
        self._checked: TTLCache[tuple[str, bytes], bool] = TTLCache(10_000, drift_seconds)

    def note_change(self, upstream: McpUpstream, caller: Caller) -> None:
        self.changed[place_of(upstream, caller)] = (upstream, caller)

    def can_reach(self, upstream: McpUpstream) -> bool:
        return upstream.url is not None or upstream.origin in self._stdio.declared

    def send(
        self,
        request: McpRequest,
        caller: Caller,
        seconds: float,
        *,
        safe: bool = True,
        ask: Ask | None = None,
        on_unanswered: OnUnanswered | None = None,
    ) -> Awaitable[Reply]:
        talk, upstream = Conversation(request, caller, ask), request.upstream
        if upstream.pin and is_personal(upstream) and request.is_heard:
            self._check_now_and_then(upstream, caller)
        if upstream.command:
            late = None if safe else on_unanswered
            return talk.hold(partial(self._stdio.call, talk, seconds, late))
        return talk.hold(partial(self._http.call, talk, seconds, safe=safe))

    async def result(self, request: McpRequest, caller: Caller, seconds: float) -> dict[str, Any]:
        """This and the next two raise `NoResult`."""
        return result_in(await self.send(request, caller, seconds))

    async def listed(
        self, upstream: McpUpstream, caller: Caller, method: str, seconds: float
    ) -> list[dict[str, Any]]:
        def send(params: dict[str, Any]) -> Awaitable[Reply]:
            request = McpRequest(upstream=upstream, method=method, params=params)
            return self.send(request, caller, seconds)

        return await read_list(method, send)

    async def agreement(self, upstream: McpUpstream, caller: Caller, seconds: float) -> Agreement:
        servers = self._stdio if upstream.command else self._http
        if isinstance(agreed := await servers.agreement(upstream, caller, seconds), Reply):
            raise NoResult(agreed)
        return agreed

    async def listen(
        self, upstream: McpUpstream, caller: Caller, agreed: Agreement, seconds: float
    ) -> None:
        """For its announcements. A process needs no asking."""
        if upstream.url and agreed.announces_changes:
            await self._http.endpoint(upstream, caller).listen(agreed, seconds)

    async def end_sessions(
        self, idle_seconds: float, catalog_of: Callable[[str], Awaitable[Catalog]]
    ) -> None:
        """Those of runs that have ended, and those that nobody uses."""
        ended = await self._sessions.end_due(idle_seconds)
        await self._stdio.stop_ended()
        known: dict[tuple[str, str], McpUpstream] = {}
        for project in {project for project, _, _ in ended}:
            for upstream in (await catalog_of(project)).mcp_upstreams():
                known[project, self._sessions.digest(server_of(upstream))] = upstream
        # A server that has been moved or removed is left to expire its own.
        await asyncio.gather(
            *(
                self._http.end(known[project, server], project, session)
                for project, server, session in ended
                if (project, server) in known and known[project, server].url
            )
        )

    async def close(self) -> None:
        await self._stdio.close()

    def _check_now_and_then(self, upstream: McpUpstream, caller: Caller) -> None:
        """A server with accounts can be asked for its tools only in a caller's name."""
        if (server := (caller.project, server_of(upstream))) not in self._checked:
            self._checked[server] = True
            self.note_change(upstream, caller)
