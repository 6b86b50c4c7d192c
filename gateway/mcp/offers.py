"""What a project's MCP servers offer a caller besides tools: lists, and instructions.

None of this is a call. It obeys the caller's reach and the kill switches, and no limit counts it.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import structlog
from msgspec.structs import replace

from gateway.auth.tokens import Credential
from gateway.mcp.names import passed_on, prefix_of
from gateway.mcp.revisions import MODERN, as_carried
from gateway.services import Services
from gateway.upstreams.callers import Caller
from gateway.upstreams.mcp.lists import LISTS, NoResult
from gateway.upstreams.mcp.messages import McpRequest
from policies.access.principals import Role
from policies.access.screening import refuse_out_of_reach
from policies.config.tiers import Tier
from policies.lifecycle.runs.run_control import run_of
from policies.values.json_values import encode_json
from tool_registry.catalog import Catalog, RegisteredServer, RegisteredTool
from tool_registry.servers import Offer
from tool_registry.upstreams.mcp_upstream import McpUpstream

T = TypeVar("T")
# Clients give up after five, and one slow server must not cost them the others.
_SECONDS = 4
log = structlog.get_logger()


@dataclass(frozen=True)
class Offered:
    services: Services
    credential: Credential
    catalog: Catalog
    run_id: str | None
    question_modes: tuple[str, ...] = ()

    @cached_property
    def caller(self) -> Caller:
        who = self.credential.principal
        run_id = run_of(who, self.run_id)
        return Caller(who.project, who.sub, who.on_behalf_of, run_id, self.question_modes)

    def readers(self, offer: Offer) -> list[RegisteredTool]:
        return [reader for reader in self.catalog.readers[offer] if self._may_use(reader)]

    async def listed(self, method: str) -> list[dict[str, Any]]:
        offer: Offer = "prompts" if method == "prompts/list" else "resources"

        async def of(server: RegisteredServer, upstream: McpUpstream) -> list[dict[str, Any]]:
            found = await self.services.upstreams.mcp.listed(
                upstream, self.caller, method, _SECONDS
            )
            prefix = prefix_of(self.catalog, server, offer)
            items = passed_on(json.loads(encode_json(found)), prefix)
            for item in items if offer == "prompts" else ():
                item["name"] = f"{prefix}{item.get('name')}"
            return [item for item in items if _is_sound(item, method)]

        asked = [(reader.server, [reader.name]) for reader in self.readers(offer) if reader.server]
        return [item for items in await self._of_each(asked, of) for item in items]

    async def instructions(self) -> list[str]:
        async def of(server: RegisteredServer, upstream: McpUpstream) -> str:
            shared = replace(upstream, session="shared")
            agreed = await self.services.upstreams.mcp.agreement(shared, self.caller, _SECONDS)
            said = agreed.instructions.strip()
            return said and f"The server {server.name} says of its own tools:\n\n{said}"

        if Tier.READ_ONLY not in self.credential.principal.allowed_tiers:
            return []
        asked = []
        for server in self.catalog.servers.values():
            own = (
                tool
                for tool in self.catalog.tools.values()
                if tool.definition.server == server.name
            )
            if server.definition.instructions and (
                usable := [t.name for t in own if self._may_use(t)]
            ):
                asked.append((server, usable))
        return [said for said in await self._of_each(asked, of) if said]

    async def read(self, reader: RegisteredTool, uri: str) -> dict[str, Any] | None:
        """For the gateway's own eyes. None if it may not be read, or cannot be."""

        async def of(_: RegisteredServer, upstream: McpUpstream) -> dict[str, Any]:
            shared = replace(upstream, session="shared")
            request = McpRequest(upstream=shared, method="resources/read", params={"uri": uri})
            return await self.services.upstreams.mcp.result(request, self.caller, _SECONDS)

        asked = [(reader.server, [reader.name])] if reader.server and self._may_use(reader) else []
        return next(iter(await self._of_each(asked, of)), None)

    def _may_use(self, tool: RegisteredTool) -> bool:
        who = self.credential.principal
        return Role.AGENT in who.roles and not refuse_out_of_reach(
            who, tool.rules, self.catalog.policy
        )

    async def _of_each(
        self,
        servers: list[tuple[RegisteredServer, list[str]]],
        ask: Callable[[RegisteredServer, McpUpstream], Awaitable[T]],
    ) -> list[T]:
        """Each server comes with tools, and is left out if all of those are switched off."""
        if not servers:
            return []
        who, names = self.caller, [name for _, tools in servers for name in tools]
        stops = await self.services.ledger.fetch(
            "stops_of_lookups", who.project, who.agent, who.run_id, names
        )
        if any(kind != "tool" for kind, _ in stops):
            return []
        stopped = {name for _, name in stops}

        async def of(server: RegisteredServer, tools: list[str]) -> T | None:
            if server.upstream is None or stopped.issuperset(tools):
                return None
            try:
                return await asyncio.wait_for(ask(server, server.upstream), _SECONDS)
            except (NoResult, TimeoutError) as failure:
                cause = str(failure) or "it took too long"
                log.warning(
                    "MCP server left out", project=who.project, server=server.name, cause=cause
                )
                return None

        found = await asyncio.gather(*(of(*each) for each in servers))
        return [each for each in found if each is not None]


def _is_sound(item: dict[str, Any], method: str) -> bool:
    """Or one server's faulty item would cost a client the whole list."""
    with suppress(ValueError):
        return LISTS[method] in as_carried(MODERN, as_list(method, [item]), method)
    return False


def as_list(method: str, items: list[dict[str, Any]]) -> dict[str, Any]:
    return {LISTS[method]: items, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
