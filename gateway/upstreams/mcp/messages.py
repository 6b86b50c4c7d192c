"""The JSON-RPC messages that the gateway sends to a server, and those that it gets unasked."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from decimal import Decimal
from importlib.metadata import version
from itertools import count
from typing import Any

import msgspec

from policies.values.json_values import encode_json
from tool_registry.http_upstream import HEADER_NAME
from tool_registry.mcp_upstream import McpUpstream

OnProgress = Callable[[float, float | None, str | None], None]

MODERN = "2026-07-28"
HANDSHAKES = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

_CLIENT = {"name": "tiergate", "version": version("tiergate")}
_MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
_ids = count(1)


class McpRequest(msgspec.Struct, frozen=True, kw_only=True):
    upstream: McpUpstream
    tool: str
    arguments: dict[str, Any]
    input_schema: dict[str, Any]
    writes: bool
    on_progress: OnProgress | None = None
    trace: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<McpRequest {self.tool}>"


class Outgoing(msgspec.Struct, frozen=True):
    # None where no answer is due.
    id: int | None
    body: bytes
    # What the newer revision repeats in headers, over HTTP.
    headers: dict[str, str] = {}
    on_progress: OnProgress | None = None


class Incoming(msgspec.Struct):
    """Enough of a message to route it. A result is left unparsed."""

    id: int | str | None = None
    method: str | None = None
    params: Any = None
    error: Any = None


def read(data: bytes) -> Incoming:
    try:
        return msgspec.json.decode(data, type=Incoming)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return Incoming(method="")


def discover() -> Outgoing:
    return _request("server/discover", {"_meta": _MODERN_META}, {})


def initialize() -> Outgoing:
    params = {"protocolVersion": HANDSHAKES[0], "capabilities": {}, "clientInfo": _CLIENT}
    return _request("initialize", params, None)


def ping(revision: str) -> Outgoing:
    """The newer revision has no `ping`, and any answer will do."""
    return discover() if revision == MODERN else _request("ping", {}, None)


def notification(method: str, **params: Any) -> Outgoing:
    return Outgoing(None, encode_json({"jsonrpc": "2.0", "method": method, "params": params}))


def tool_call(request: McpRequest, revision: str) -> Outgoing:
    message_id = next(_ids)
    meta: dict[str, Any] = {"progressToken": message_id} if request.on_progress else {}
    meta |= request.trace
    headers = None
    if revision == MODERN:
        meta |= _MODERN_META
        mirrored = _mirrored(request.input_schema, request.arguments)
        headers = {"Mcp-Name": _header_value(request.tool), **dict(mirrored)}
    params = {"name": request.tool, "arguments": request.arguments}
    message = _request(
        "tools/call", params | ({"_meta": meta} if meta else {}), headers, message_id
    )
    return msgspec.structs.replace(message, on_progress=request.on_progress)


def answer_to(asked: Incoming) -> Outgoing:
    """The gateway offers a server nothing but a pong, and must not leave it waiting."""
    refusal = {"error": {"code": -32601, "message": "The gateway does not support this"}}
    answer = {"result": {}} if asked.method == "ping" else refusal
    return Outgoing(None, encode_json({"jsonrpc": "2.0", "id": asked.id, **answer}))


class Progress(msgspec.Struct, rename="camel"):
    progress_token: int
    progress: float
    total: float | None = None
    message: str | None = None


def progress_in(message: Incoming) -> Progress | None:
    try:
        is_progress = message.method == "notifications/progress"
        return msgspec.convert(message.params, Progress) if is_progress else None
    except msgspec.ValidationError:
        return None


def _request(
    method: str, params: Any, headers: dict[str, str] | None, message_id: int | None = None
) -> Outgoing:
    message_id = message_id or next(_ids)
    body = encode_json({"jsonrpc": "2.0", "id": message_id, "method": method, "params": params})
    return Outgoing(message_id, body, {} if headers is None else {"Mcp-Method": method, **headers})


def _mirrored(schema: Any, value: Any) -> Iterator[tuple[str, str]]:
    """The arguments that the schema marks `x-mcp-header`."""
    if not isinstance(schema, dict):
        return
    name, properties = schema.get("x-mcp-header"), schema.get("properties")
    if (
        isinstance(name, str)
        and HEADER_NAME.fullmatch(name)
        and isinstance(value, str | int | Decimal)
    ):
        text = value if isinstance(value, str) else encode_json(value).decode()
        yield f"Mcp-Param-{name}", _header_value(text)
    if isinstance(value, dict) and isinstance(properties, dict):
        for key in value.keys() & properties.keys():
            yield from _mirrored(properties[key], value[key])


def _header_value(text: str) -> str:
    plain = text.isascii() and text.isprintable() and text == text.strip()
    if plain and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{b64encode(text.encode()).decode()}?="
