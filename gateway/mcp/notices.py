"""Putting a warning into `structuredContent`, which is all that some clients show their model."""

from typing import Any

from policies.values.envelope import Envelope
from policies.values.json_values import resolve_pointer

NOTICE = "tiergate_notice"
_SCHEMA = {"type": "string", "description": "A message from the gateway about this call."}


def notice_of(envelope: Envelope) -> str:
    headers = (f"{name}: {value}" for name, value in envelope.headers.items())
    return " ".join(filter(None, (envelope.message, envelope.next_action, "\n".join(headers))))


def widen(schema: dict[str, Any]) -> dict[str, Any]:
    """Allow the notice, in every part of the schema that describes the whole result."""
    parts, seen = [schema], set()
    for part in parts:
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        closes = "additionalProperties" in part or "unevaluatedProperties" in part
        if closes or (part is schema and part.get("type") == "object"):
            part["properties"] = {**part.get("properties", {}), NOTICE: _SCHEMA}
        for keyword in ("allOf", "anyOf", "oneOf"):
            parts += part.get(keyword, ())
        if str(part.get("$ref")).startswith("#/"):
            parts.append(resolve_pointer(schema, part["$ref"][1:]))
    return schema
