"""A call, as the loop rules see it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec import Struct

from policies.loops.words import digest, sketch, words_of
from policies.tiers import Tier
from policies.tools import Tool

_MAX_VALUES = 256
_PROSE_FIELD = re.compile(r"text|body|message|subject|content|memo|note|descr|comment|reason", re.I)
_PROSE_SPACES = 4
_NUMBERED = re.compile(r"\w*\d\w*")
_WAITS = re.compile(r"(?<![a-z])(sleep|wait)(?![a-z])", re.IGNORECASE)


class Action(Struct, frozen=True):
    source: Tool
    tool: str
    tier: Tier
    # Equal for twins.
    call: int
    words: list[int]
    sketch: bytes
    # For a write: what it is aimed at, which is its arguments less their prose.
    target: int
    # Its values as text, and those that could name someone.
    values: list[str]
    names: list[str]
    # It does nothing but let time pass.
    waits: bool


def describe_action(tool: Tool, arguments: dict[str, Any], fingerprint: str) -> Action:
    fields = list(islice(_fields("", arguments), _MAX_VALUES))
    values = [value for _, value in fields]
    text = " ".join(values)
    words = words_of(text)
    names, target = [], 0
    if tool.writes:
        names = [value for name, value in fields if not _is_prose(name, value)]
        target = _target(tool, fields)
    return Action(
        source=tool,
        tool=tool.name,
        tier=tool.tier,
        call=int(fingerprint[:8], 16),
        words=words,
        sketch=sketch(words),
        target=target,
        values=values,
        names=names,
        waits=not tool.writes and bool(_WAITS.search(tool.name) or _WAITS.match(text)),
    )


def _target(tool: Tool, fields: list[tuple[str, str]]) -> int:
    parts = []
    for name, value in fields:
        if not _is_prose(name, value):
            parts.append(f"{name}={value}")
        elif tool.tier is Tier.FINANCIAL:
            # "Invoice 12" and "Invoice 13" are two payments, however they are worded.
            parts += set(_NUMBERED.findall(value[:1000]))
    return digest(tool.name + "\0".join(sorted(parts)))


def _is_prose(name: str, value: str) -> bool:
    if value.count(" ", 0, 200) >= _PROSE_SPACES:
        return True
    return _PROSE_FIELD.search(name) is not None and not name.lower().endswith(("id", "ids"))


def _fields(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(name, item)
    else:
        yield name, str(value)
