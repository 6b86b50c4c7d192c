"""A tool as each model vendor's API wants it described."""

from collections.abc import Callable
from typing import Any, Literal

from policies.values.listed_schemas import for_vendors
from tool_registry.catalog import RegisteredTool

Vendor = Literal["openai", "anthropic"]


def object_schema(tool: RegisteredTool) -> dict[str, Any]:
    # A host runs a local tool's arguments as they are, so it could not take an alias.
    return for_vendors(tool.rules.schema, aliased=not tool.rules.local)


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
