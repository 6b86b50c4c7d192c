"""A pin is the digest of an MCP tool as its server listed it. One that differs has drifted."""

from typing import Any

from policies.values.fingerprints import fingerprint

# What a model reads, or a tier was chosen by. Manifests hold pins, so this list must not change.
_PINNED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


def pinned_part(listed: dict[str, Any]) -> dict[str, Any]:
    return {key: listed[key] for key in _PINNED if listed.get(key) is not None}


def pin_of(listed: dict[str, Any]) -> str:
    return fingerprint(pinned_part(listed))


def standing_for(pin: str, namesakes: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Of all that a server lists under a tool's name: one that has drifted, if any has."""
    drifted = [listed for listed in namesakes if pin_of(listed) != pin]
    return next(map(pinned_part, drifted + namesakes), None)
