"""A well-formed `tools/call`, answered without the SDK, whose handling costs more than the call.

Whatever is in the least unusual goes to the SDK, which also words every protocol error.
"""

from importlib.metadata import version
from typing import Any, Literal

import msgspec
from litestar.datastructures import Headers
from litestar.types import ASGIApp
from msgspec import Struct, field

from gateway.mcp.messages import Message
from gateway.mcp.results import Result
from gateway.mcp.revisions import HANDSHAKES, MODERN, as_carried
from gateway.wire.outgoing import json_response
from tool_registry.catalog import RegisteredTool

SERVER = {"name": "tiergate", "version": version("tiergate")}
_JSON = "application/json"
_RESERVED = "io.modelcontextprotocol/"


class _Client(Struct):
    name: str
    version: str


class _Meta(Struct):
    progress_token: str | int = field(default="", name="progressToken")
    revision: str | None = field(default=None, name=f"{_RESERVED}protocolVersion")
    capabilities: dict[str, Any] | None = field(default=None, name=f"{_RESERVED}clientCapabilities")
    client: _Client | None = field(default=None, name=f"{_RESERVED}clientInfo")


class _Params(Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] | None = None
    meta: _Meta = field(default_factory=_Meta, name="_meta")


class _Call(Struct, forbid_unknown_fields=True):
    jsonrpc: Literal["2.0"]
    id: str | int
    method: Literal["tools/call"]
    params: _Params


def revision_of(message: Message, headers: Headers, tool: RegisteredTool | None) -> str | None:
    """The revision that the call is made under, or None if the SDK has to read it."""
    try:
        params = msgspec.convert(message.document, _Call).params
    except msgspec.ValidationError:
        return None
    accepted = headers.get("accept", "").replace(" ", "").split(",")
    if headers.get("content-type") != _JSON or _JSON not in accepted:
        return None
    revisions, meta = headers.getall("mcp-protocol-version", []), params.meta
    if revisions == [MODERN]:
        routed = headers.getall("mcp-method", []), headers.getall("mcp-name", [])
        agrees = routed == (["tools/call"], [params.name]) and meta.revision == MODERN
        sound = agrees and meta.capabilities is not None and tool and not tool.mirrors_arguments
        return MODERN if sound else None
    known = len(revisions) == 1 and revisions[0] in HANDSHAKES
    return revisions[0] if known and meta.revision is None else None


def respond(message: Message, result: Result, revision: str) -> ASGIApp:
    result = as_carried(revision, result)
    if revision == MODERN:
        result.setdefault("_meta", {})[f"{_RESERVED}serverInfo"] = SERVER
    return json_response({"jsonrpc": "2.0", "id": message.id, "result": result})
