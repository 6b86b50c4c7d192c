"""A read of a resource, a prompt or a completion, which is a call to its server's reader."""

from contextlib import suppress
from typing import Any

import msgspec
from mcp import MCPError, types
from msgspec.structs import replace

from gateway.calls.preparation import CallRequest
from gateway.mcp.messages import Message
from gateway.mcp.names import passed_on, prefix_of, route
from gateway.mcp.results import ENVELOPE, Result, without_result
from gateway.mcp.revisions import HANDSHAKES, as_carried
from policies.values.envelope import Envelope, Status
from policies.values.json_values import encode_json
from policies.values.names import quoted
from tool_registry.catalog import Catalog
from tool_registry.servers import Offer

# Of those that JSON-RPC leaves to servers.
_REFUSED, _NO_SUCH_RESOURCE = -32000, -32002
_PARAMETERS = {
    "resources/read": ("uri",),
    "prompts/get": ("name", "arguments"),
    "completion/complete": ("ref", "argument", "context"),
}
_NOT_THERE = (Status.NOT_FOUND, Status.INVALID_ARGUMENTS)


def as_call(catalog: Catalog, message: Message, asked: CallRequest, revision: str) -> CallRequest:
    """The SDK has checked its parameters by now."""
    arguments: dict[str, Any] = {
        key: message.params.get(key) for key in _PARAMETERS[message.method]
    }
    named = arguments = {key: value for key, value in arguments.items() if value is not None}
    if "ref" in arguments:
        named = arguments["ref"] = dict(arguments["ref"])
    of_a_prompt = message.method == "prompts/get" or named.get("type") == "ref/prompt"
    offer: Offer = "prompts" if of_a_prompt else "resources"
    key = "name" if of_a_prompt else "uri"
    if (found := route(catalog, offer, str(named.get(key)))) is None:
        words = f"There is no such {offer[:-1]} as {quoted(str(named.get(key)))}."
        raise _error(message, revision, words, is_missing=True)
    reader, named[key] = found
    return replace(asked, tool=reader.name, arguments=arguments)


def result_of_read(
    catalog: Catalog, message: Message, reader: str, envelope: Envelope, revision: str
) -> Result:
    """These have no `isError`, so whatever is not a result is raised."""
    words = f"{envelope.message} {envelope.next_action}"
    if envelope.status is Status.OK:
        result = msgspec.json.decode(encode_json(envelope.result))
        server = catalog.tools[reader].server
        with suppress(ValueError, TypeError):
            result = passed_on(result, prefix_of(catalog, server, "resources"))
            meta = dict(result).get("_meta", {}) | {ENVELOPE: without_result(envelope)}
            # What a caller may read is its own, and any read may be refused the next time.
            own = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "_meta": meta}
            carried = as_carried(revision, result | own, message.method)
            if carried.keys() & {"contents", "messages", "completion"}:
                return carried | {"resultType": "complete"}
        words = envelope.message or "Its server's answer is not what MCP lays down."
    data = {ENVELOPE: without_result(envelope)}
    raise _error(message, revision, words, is_missing=envelope.status in _NOT_THERE, **data)


def _error(
    message: Message, revision: str, words: str, *, is_missing: bool, **data: Any
) -> MCPError:
    code = types.INVALID_PARAMS if is_missing else _REFUSED
    if message.method == "resources/read":
        data["uri"] = message.params.get("uri")
        code = _NO_SUCH_RESOURCE if is_missing and revision in HANDSHAKES else code
    return MCPError(code, words, data or None)
