"""A tool as each model vendor's API wants it described."""

from collections.abc import Callable
from typing import Any, Literal

from tool_registry.catalog import RegisteredTool

Vendor = Literal["openai", "anthropic"]


def object_schema(tool: RegisteredTool) -> dict[str, Any]:
    """Vendors refuse a schema that leaves these two unsaid."""
    return {"type": "object", "properties": {}, **tool.rules.schema.document}


def _openai(tool: RegisteredTool) -> dict[str, Any]:
    return {
        "type": "function",
        "function": {
            "name": tool.name,
            "description": tool.definition.description,
            "parameters": object_schema(tool),
        },
    }


def _anthropic(tool: RegisteredTool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.definition.description,
        "input_schema": object_schema(tool),
    }


VENDOR_FORMATS: dict[Vendor, Callable[[RegisteredTool], dict[str, Any]]] = {
    "openai": _openai,
    "anthropic": _anthropic,
}
