"""What each revision of MCP can carry of a tool's result."""

import asyncio
import sys
from importlib import import_module
from typing import Any

from gateway.upstreams.mcp.messages import HANDSHAKES, MODERN
from policies.values.json_values import is_deeper

__all__ = ["HANDSHAKES", "MODERN", "as_carried", "load_types"]

# Well within what the SDKs can parse.
_SAFE_DEPTH = 64


async def load_types() -> None:
    """Off the event loop, since they take most of a second. An HTTP tool seldom needs them."""
    if "mcp_types.methods" not in sys.modules:
        await asyncio.to_thread(import_module, "mcp_types.methods")


def as_carried(revision: str, result: dict[str, Any], method: str = "tools/call") -> dict[str, Any]:
    """`result` as that revision has it. Raises ValueError if it is no result there."""
    if not _is_plain(result):
        from mcp_types.methods import serialize_server_result

        return serialize_server_result(method, revision, result)
    carried = dict(result)
    if revision != MODERN:
        carried.pop("resultType", None)
    return carried


def _is_plain(result: dict[str, Any]) -> bool:
    blocks, structured = result.get("content"), result.get("structuredContent", {})
    return (
        isinstance(structured, dict)
        and not (structured and is_deeper(structured, _SAFE_DEPTH))
        and isinstance(blocks, list)
        and all(map(_is_text, blocks))
    )


def _is_text(block: Any) -> bool:
    match block:
        case {"type": "text", "text": str()}:
            return len(block) == 2
    return False
