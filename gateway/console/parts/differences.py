"""How two calls' arguments, or two versions of a definition, differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gateway.console.parts.text import as_json
from policies.values.json_values import MISSING, decode_stored


@dataclass(frozen=True)
class Difference:
    """Each side is JSON, or None where that member is not given."""

    name: str
    before: str | None
    after: str | None


def differences(before: str, after: str) -> list[Difference]:
    return list(_walk(decode_stored(before), decode_stored(after), ()))


def patch_between(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """The merge patch that makes one of the other."""
    patch: dict[str, Any] = dict.fromkeys(before.keys() - after.keys())
    for name, new in after.items():
        old = before.get(name, MISSING)
        if isinstance(old, dict) and isinstance(new, dict):
            patch |= {name: inner} if (inner := patch_between(old, new)) else {}
        elif _written(old) != _written(new):
            patch[name] = new
    return patch


def _walk(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[Difference]:
    # An object that only one side has is listed member by member too.
    if old is MISSING and new and isinstance(new, dict):
        old = {}
    elif new is MISSING and old and isinstance(old, dict):
        new = {}
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _walk(old.get(name, MISSING), new.get(name, MISSING), (*path, name))
    elif _written(old) != _written(new):
        yield Difference(".".join(path), _written(old), _written(new))


def _written(value: Any) -> str | None:
    """Compared as text, since to Python `true` equals 1."""
    return None if value is MISSING else as_json(value)
