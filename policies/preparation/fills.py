"""A tool's `set`: arguments that the gateway gives, and the model cannot."""

from collections.abc import Iterable
from typing import Any

from policies.values.errors import Invalid
from policies.values.json_values import MISSING, pointer_tokens


def without_fills(arguments: dict[str, Any], pointers: Iterable[str]) -> dict[str, Any]:
    """Whatever the model put there would not be sent, so no decision may go by it."""
    return with_fills(arguments, dict.fromkeys(pointers, MISSING))


def with_fills(arguments: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    for pointer, value in values.items():
        arguments = _put(arguments, pointer_tokens(pointer), value)
    return arguments


def _put(holder: Any, path: list[str], value: Any) -> Any:
    name, *rest = path
    if not isinstance(holder, dict):
        if value is MISSING:
            return holder
        if holder is not None:
            raise Invalid("an argument that the gateway adds to must be an object")
        holder = {}
    if value is MISSING and (name not in holder or not rest):
        return {key: item for key, item in holder.items() if key != name}
    return holder | {name: _put(holder.get(name), rest, value) if rest else value}
