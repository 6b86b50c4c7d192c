"""One project's tools, policy and revocations, as they stood at one revision."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from policies.access.principals import Principal
from policies.config.coding_tools import CodingTools, is_a_coding_agents
from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.state.calls import CallRecord
from policies.values.documents import without_defaults
from policies.values.errors import Invalid, NotFound, Unavailable
from policies.values.json_values import encode_json
from policies.values.names import quoted
from tool_registry.credentials import Vault
from tool_registry.definitions import load_definition
from tool_registry.servers import OFFERS, Offer, load_server, reader, reader_name
from tool_registry.tables import ServerRow, ToolRow
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import Remote, is_personal, unsealed


class RegisteredServer:
    def __init__(self, row: ServerRow, vault: Vault) -> None:
        self.name, self.version, self.owner = row.name, row.version, row.owner
        self.definition = load_server(row.definition)
        self.stored = (row.version, row.definition, row.sealed_secrets)
        # With its real secrets. None if the key that sealed them is gone.
        self.upstream = unsealed(self.definition.upstream, row.sealed_secrets, vault)

    def readers(self, project: str) -> Iterator[tuple[ToolRow, Offer]]:
        for offer in self.definition.offers:
            definition = encode_json(without_defaults(reader(self.name, offer))).decode()
            name = reader_name(self.name, offer)
            row = ToolRow(project=project, name=name, version=self.version, definition=definition)
            yield row, offer


class RegisteredTool:
    def __init__(
        self,
        row: ToolRow,
        vault: Vault,
        policy: Policy,
        servers: dict[str, RegisteredServer],
        reads: Offer | None = None,
    ) -> None:
        """With `reads` it is one of a server's readers, which no list has."""
        self.name, self.version, self.owner, self.reads = row.name, row.version, row.owner, reads
        self.definition = whole = load_definition(row.definition)
        self.server = servers.get(whole.server or "")
        if self.server is not None:
            whole = whole.on(self.server.definition.upstream)
        elif whole.server is not None:
            raise Invalid(f"its server {whole.server} cannot be read")
        self.rules = whole.as_tool(row.name, row.version, policy)
        self._stored = (row.version, row.owner, row.definition, row.sealed_secrets)
        self._sealed_secrets, self._vault = row.sealed_secrets, vault

    def is_stored_as(self, row: ToolRow, servers: dict[str, RegisteredServer]) -> bool:
        if self.server and self.server.stored != getattr(
            servers.get(self.server.name), "stored", 0
        ):
            return False
        return self._stored == (row.version, row.owner, row.definition, row.sealed_secrets)

    @cached_property
    def remote(self) -> Remote | None:
        """With its real secrets. None if it is local, or the key that sealed them is gone."""
        if self.server is not None:
            return self.server.upstream and self.definition.on(self.server.upstream).remote
        remote = self.definition.remote
        return remote and unsealed(remote, self._sealed_secrets, self._vault)

    @cached_property
    def mirrors_arguments(self) -> bool:
        """Whether MCP repeats any of its arguments in an `Mcp-Param-*` header."""
        return b"x-mcp-header" in encode_json(self.definition.input_schema)


@dataclass(frozen=True)
class Catalog:
    revision: int
    policy: Policy
    policy_version: int
    tools: dict[str, RegisteredTool]
    servers: dict[str, RegisteredServer]
    # (kind, value) -> when
    revocations: dict[tuple[str, str], float]
    # What a later release has stored and this one cannot read. Each tool comes with the cause.
    unreadable_tools: dict[str, str]
    policy_is_unreadable: bool
    has_erased: bool

    def needs_newer_gateway(self, name: str) -> bool:
        return name in self.unreadable_tools or (self.policy_is_unreadable and name in self.tools)

    @cached_property
    def _coding_tools(self) -> CodingTools:
        return CodingTools(self.policy)

    def hooked(self, name: str, arguments: dict[str, Any]) -> Tool:
        """The tool that a coding agent's hook asks about. A registered `local` one wins."""
        own = self.tools.get(name)
        return own.rules if own and own.rules.local else self._coding_tools.find(name, arguments)

    def tool_of(self, call: CallRecord) -> Tool | None:
        """A stored call's, as it is now."""
        own = self.tools.get(call.tool)
        if call.hook is None or (own and own.rules.local):
            return own.rules if own else None
        return self._coding_tools.of_call(call.tool, call.tier, call.effect, call.repeatable)

    def serves(self, name: str) -> bool:
        """Whether `/mcp` has that tool. A client may write a `-` in its name as `_`."""
        remote = (tool.name for tool in self.tools.values() if not tool.rules.local)
        return any(name in (own, own.replace("-", "_")) for own in remote)

    def can_switch(self, name: str) -> bool:
        return name in self.tools or name in self.unreadable_tools or is_a_coding_agents(name)

    def require_tool(self, name: str) -> None:
        if name not in self.tools and name not in self.unreadable_tools:
            raise NotFound(f"There is no tool named {quoted(name)}")

    def tool(self, name: str) -> RegisteredTool:
        self.require_tool(name)
        if cause := self.unreadable_tools.get(name):
            raise Unavailable(f"{name} needs a newer gateway, or to be registered anew: {cause}")
        return self.tools[name]

    def seals(self, tool: Tool) -> bool:
        """Whether a call to it may come to hold a redacted value, its own or one that is read."""
        if not (tool.lookups or tool.verify):
            return bool(tool.redact)
        sources = (self.tools.get(read.tool) for read in tool.reads.values())
        return bool(tool.redact) or any(source and source.rules.redact for source in sources)

    def usable_by(self, caller: Principal) -> list[RegisteredTool]:
        return [t for t in self.tools.values() if caller.may_use(t.rules) and not t.reads]

    @cached_property
    def readers(self) -> dict[Offer, list[RegisteredTool]]:
        return {offer: [t for t in self.tools.values() if t.reads == offer] for offer in OFFERS}

    def mcp_upstreams(self) -> list[McpUpstream]:
        """With their real secrets."""
        found = [tool.remote for tool in self.tools.values()]
        found += [server.upstream for server in self.servers.values()]
        return [each for each in found if isinstance(each, McpUpstream)]

    @cached_property
    def personal_remotes(self) -> list[Remote]:
        """Those that are called under each person's own account."""
        own = (
            tool
            for tool in self.tools.values()
            if tool.definition.remote and is_personal(tool.definition.remote)
        )
        found = [*(tool.remote for tool in own), *(each.upstream for each in self.servers.values())]
        return [each for each in found if each and is_personal(each)]
