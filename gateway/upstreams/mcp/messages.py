"""The JSON-RPC messages that the gateway sends to a server, and those that it gets unasked."""

import asyncio
from base64 import b64encode
from collections.abc import Callable, Iterator
from decimal import Decimal
from importlib.metadata import version
from itertools import count
from typing import Any, Protocol

import msgspec

from policies.replies.questions import as_capabilities
from policies.values.json_values import encode_json
from tool_registry.upstreams.http_upstream import HEADER_NAME
from tool_registry.upstreams.mcp_upstream import McpUpstream

OnProgress = Callable[[float, float | None, str | None], None]
Respond = Callable[["Outgoing"], None]

LIST_CHANGED = "notifications/tools/list_changed"
MODERN = "2026-07-28"
HANDSHAKES = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

_CLIENT = {"name": "tiergate", "version": version("tiergate")}
# The parameter that the newer revision repeats in a header.
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_ids = count(1)


class McpRequest(msgspec.Struct, frozen=True, kw_only=True):
    upstream: McpUpstream
    method: str
    params: dict[str, Any]
    # Only for the arguments that it has repeated in headers.
    input_schema: dict[str, Any] = {}
    writes: bool = False
    # Its outcome goes to an agent, which can thus be told that its session was lost.
    is_heard: bool = False
    on_progress: OnProgress | None = None
    # The user's, to its questions. Only the newer revision has a place for them.
    answers: dict[str, Any] | None = None
    trace: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<McpRequest {self.method}>"


class Listener(Protocol):
    """Hears what a server sends while it works on one request."""

    @property
    def may_be_asked(self) -> bool: ...

    def progress(self, step: "Progress") -> None: ...

    def question(self, asked: "Incoming", respond: Respond) -> None: ...

    def turn_down(self, asked: "Incoming", why: str) -> None: ...

    def time_limit(self, seconds: float) -> asyncio.Timeout: ...


class Outgoing(msgspec.Struct, frozen=True):
    # None where no answer is due.
    id: int | None
    body: bytes
    # What the newer revision repeats in headers, over HTTP.
    headers: dict[str, str] = {}
    listener: Listener | None = None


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
    return _request("server/discover", {"_meta": _modern_meta(())}, {})


def initialize(modes: tuple[str, ...]) -> Outgoing:
    offer = {"capabilities": as_capabilities(modes), "clientInfo": _CLIENT}
    return _request("initialize", {"protocolVersion": HANDSHAKES[0], **offer}, None)


def listen() -> Outgoing:
    params = {"notifications": {"toolsListChanged": True}, "_meta": _modern_meta(())}
    return _request("subscriptions/listen", params, {})


def ping(revision: str) -> Outgoing:
    """The newer revision has no `ping`, and any answer will do."""
    return discover() if revision == MODERN else _request("ping", {}, None)


def notification(method: str, **params: Any) -> Outgoing:
    return Outgoing(None, encode_json({"jsonrpc": "2.0", "method": method, "params": params}))


def outgoing(
    request: McpRequest, revision: str, modes: tuple[str, ...], listener: Listener | None = None
) -> Outgoing:
    message_id, params = next(_ids), request.params
    meta: dict[str, Any] = {"progressToken": message_id} if request.on_progress else {}
    meta |= request.trace
    headers = None
    if revision == MODERN:
        meta |= _modern_meta(modes)
        headers = dict(_mirrored(request.input_schema, params.get("arguments")))
        if request.method in _NAMED_BY:
            headers["Mcp-Name"] = _header_value(params[_NAMED_BY[request.method]])
        if request.answers is not None:
            params = params | {"inputResponses": request.answers}
    params = params | ({"_meta": meta} if meta else {})
    return _request(request.method, params, headers, message_id, listener)


def answer_to(asked: Incoming, result: Any = None) -> Outgoing:
    """With no result, a pong or a refusal: a server must not be left waiting."""
    refusal = {"error": {"code": -32601, "message": "The gateway cannot pass this on"}}
    answer = {"result": result or {}} if result or asked.method == "ping" else refusal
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


def _modern_meta(modes: tuple[str, ...]) -> dict[str, Any]:
    return {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": as_capabilities(modes),
        "io.modelcontextprotocol/clientInfo": _CLIENT,
    }


def _request(
    method: str,
    params: Any,
    headers: dict[str, str] | None,
    message_id: int | None = None,
    listener: Listener | None = None,
) -> Outgoing:
    message_id = message_id or next(_ids)
    body = encode_json({"jsonrpc": "2.0", "id": message_id, "method": method, "params": params})
    repeated = {} if headers is None else {"Mcp-Method": method, **headers}
    return Outgoing(message_id, body, repeated, listener)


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
