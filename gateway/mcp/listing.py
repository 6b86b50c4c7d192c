"""Tools as MCP describes them, a page at a time."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import cached

from gateway.mcp.names import servers_own
from gateway.mcp.notices import widen
from policies.config.tiers import Tier
from policies.values.documents import to_document
from policies.values.errors import Invalid, Malformed
from policies.values.json_values import encode_json
from policies.values.names import check_simple_name
from policies.values.schemas import ArgumentSchema
from tool_registry.catalog import RegisteredTool
from tool_registry.vendor_formats import object_schema

# Large, since some clients read only the first page.
PAGE_SIZE = 250
_TTL_MS = 2000


def tools_page(
    tools: Iterable[RegisteredTool], cursor: str | None, *, handshake: bool, original: bool
) -> dict[str, Any]:
    """With `original`, input schemas are as they are enforced, which some vendors refuse."""
    after = _read_cursor(cursor) if cursor else ""
    rest = sorted((tool for tool in tools if tool.name > after), key=lambda tool: tool.name)
    page = rest[:PAGE_SIZE]
    more = len(rest) > PAGE_SIZE
    return {
        "resultType": "complete",
        "tools": [_describe(tool, handshake=handshake, original=original) for tool in page],
        "nextCursor": urlsafe_b64encode(page[-1].name.encode()).decode() if more else None,
        "ttlMs": _TTL_MS,
        "cacheScope": "private",
    }


def promised_output(tool: RegisteredTool, *, handshake: bool) -> ArgumentSchema | None:
    """The output schema, if this client is shown one. The handshake allows only an object's."""
    schema = tool.definition.output_schema
    if schema is None or (handshake and schema.get("type") != "object"):
        return None
    return _compiled_output(tool)


@cached(WeakKeyDictionary(), key=lambda tool: tool)
def _compiled_output(tool: RegisteredTool) -> ArgumentSchema | None:
    # Clients compile it too, and one that they cannot would cost them the whole list.
    with suppress(Invalid):
        # First as it is, since only a schema that compiles can be widened.
        ArgumentSchema(schema := tool.definition.output_schema or {}).compile()
        return ArgumentSchema(widen(to_document(schema))).compile()
    return None


def _describe(tool: RegisteredTool, *, handshake: bool, original: bool) -> dict[str, Any]:
    definition = tool.definition
    # `compute` is no write to the gateway, but it includes shells.
    reads = tool.rules.tiers == {Tier.READ_ONLY}
    schema = {"type": "object", "properties": {}, **tool.rules.schema.document}
    described = {
        "name": tool.name,
        "description": definition.description,
        "inputSchema": _for_clients(schema if original else object_schema(tool)),
        "annotations": {
            "readOnlyHint": reads,
            "destructiveHint": not reads,
            "idempotentHint": reads or definition.idempotent,
        },
        "_meta": servers_own(_plain(definition.meta))
        | {"dev.tiergate/tier": definition.tier.value},
    }
    if definition.title:
        described["title"] = definition.title
    if promised_output(tool, handshake=handshake):
        described["outputSchema"] = widen(_for_clients(definition.output_schema))
    return described


def _plain(document: Any) -> dict[str, Any]:
    """The SDK would quote a Decimal."""
    return dict(json.loads(encode_json(document)))


def _for_clients(schema: dict[str, Any] | None) -> dict[str, Any]:
    plain = _plain(schema)
    # The TypeScript SDK refuses a list in which a property's schema is `true` or `false`.
    for name, inner in plain.get("properties", {}).items():
        if isinstance(inner, bool):
            plain["properties"][name] = {} if inner else {"not": {}}
    return plain


def _read_cursor(cursor: str) -> str:
    try:
        return check_simple_name(urlsafe_b64decode(cursor).decode(), "The cursor")
    except (ValueError, Invalid):
        raise Malformed("cursor: send back a `nextCursor` of this list, unchanged") from None
