"""A pin is the digest of an MCP tool as its server listed it. One that differs has drifted."""

from typing import Any

from policies.values.fingerprints import fingerprint
from policies.values.json_values import encode_json

# What a model reads, or a tier was chosen by. Manifests hold pins, so this list must not change.
_PINNED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


def pinned_part(listed: dict[str, Any]) -> dict[str, Any]:
    return {key: listed[key] for key in _PINNED if listed.get(key) is not None}


def pin_of(listed: dict[str, Any]) -> str:
    return fingerprint(_in_one_order(pinned_part(listed)))


def _in_one_order(node: Any, key: str = "") -> Any:
    """These lists of a schema are sets, which a server may give in another order at each start."""
    if isinstance(node, dict):
        return {name: _in_one_order(value, name) for name, value in node.items()}
    if isinstance(node, list):
        items = [_in_one_order(item) for item in node]
        return sorted(items, key=encode_json) if key in ("required", "enum", "type") else items
    return node


def standing_for(pin: str, namesakes: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Of all that a server lists under a tool's name: one that has drifted, if any has."""
    drifted = [listed for listed in namesakes if pin_of(listed) != pin]
    return next(map(pinned_part, drifted + namesakes), None)
