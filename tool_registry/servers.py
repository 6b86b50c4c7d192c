"""An MCP server that is named once, for its tools and for what else of it passes through."""

from collections.abc import Container
from typing import Any, Literal

from msgspec import Struct

from policies.config.tiers import Tier, ToolOverrides
from policies.values.documents import check_entries, parse
from policies.values.errors import Invalid
from policies.values.json_values import decode_stored
from policies.values.names import quoted
from tool_registry.definitions import ToolDefinition
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.oauth_client import OAuthClient
from tool_registry.upstreams.tls import Tls

Offer = Literal["resources", "prompts"]
OFFERS: tuple[Offer, ...] = ("resources", "prompts")
# So that the names of its readers fit a tool's.
MAX_NAME = 54

_TEXT = {"type": "string"}
# What a reader takes: the parameters of `resources/read` or `prompts/get`, or of a completion.
_READS: dict[Offer, tuple[str, dict[str, Any], str]] = {
    "resources": ("uri", {}, "ref/resource"),
    "prompts": ("name", {"arguments": {"type": "object"}}, "ref/prompt"),
}
# Someone who types gets the same completions again and again, and often none.
_FOR_TYPING = ToolOverrides(loops={"max_drift_steps": 0, "max_stalled_steps": 0})


class ServerUpstream(McpUpstream, frozen=True):
    """One that is named under `servers`, written out."""


class ServerDefinition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kind: Literal["mcp"] = "mcp"
    url: str | None = None
    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None
    tls: Tls | None = None
    command: tuple[str, ...] | None = None
    env: dict[str, str] = {}
    cwd: str | None = None
    session: Literal["run", "agent", "shared"] | None = None
    on_drift: Literal["quarantine", "notify"] | None = None
    resources: bool = False
    prompts: bool = False
    instructions: bool = False

    def __post_init__(self) -> None:
        if (self.url is None) == (not self.command):
            raise ValueError("give either `url` or `command`")
        assert self.upstream

    @property
    def upstream(self) -> McpUpstream:
        shared = set(self.__struct_fields__) & set(McpUpstream.__struct_fields__)
        return ServerUpstream(**{name: getattr(self, name) for name in shared})

    @property
    def offers(self) -> list[Offer]:
        return [offer for offer in OFFERS if getattr(self, offer)]


def parse_server(document: Any) -> ServerDefinition:
    if not isinstance(document, dict):
        raise Invalid("A server must be an object, with `url` or `command`")
    check_entries(document, "headers", str, "")
    check_entries(document, "env", str, "")
    return parse({key: document[key] for key in document if key != "name"}, ServerDefinition)


def load_server(stored: str) -> ServerDefinition:
    return parse_server(decode_stored(stored))


def reader_name(server: str, offer: Offer) -> str:
    return f"{server}_{offer}"


def reader(server: str, offer: Offer) -> ToolDefinition:
    """The tool that a read of a server's resources or prompts counts as a call to."""
    named, more, ref = _READS[offer]
    completion = {
        "ref": {"type": "object", "properties": {"type": {"const": ref}}, "required": ["type"]},
        "argument": {"type": "object"},
        "context": {"type": "object"},
    }
    return ToolDefinition(
        tier=Tier.READ_ONLY,
        description=f"Reads the {offer} of the MCP server {server}.",
        input_schema={
            "type": "object",
            "properties": {named: _TEXT, **more, **completion},
            "oneOf": [{"required": [named]}, {"required": ["ref", "argument"]}],
            "additionalProperties": False,
        },
        upstream=McpUpstream(server=server),
        polling=True,
        policy=_FOR_TYPING,
    )


def method_for(offer: Offer, arguments: dict[str, Any]) -> str:
    if "ref" in arguments:
        return "completion/complete"
    return "resources/read" if offer == "resources" else "prompts/get"


def readers_of(servers: dict[str, ServerDefinition]) -> dict[str, ToolDefinition]:
    return {
        reader_name(name, offer): reader(name, offer)
        for name, server in servers.items()
        for offer in server.offers
    }


def check_servers(
    servers: Container[str], readers: Container[str], used: dict[str, str | None]
) -> None:
    """`used` has the server that each tool names."""
    for tool, server in used.items():
        if server is not None and server not in servers:
            raise Invalid(f"{tool}: upstream.server: the project has no server {quoted(server)}")
        if tool in readers:
            raise Invalid(f"{tool}: a server's resources or prompts are read under this name")
