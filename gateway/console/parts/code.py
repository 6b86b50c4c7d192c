"""A coding agent's call as a programmer reads it: a command, or an edit as a difference."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from gateway.console.parts.text import as_json
from policies.config.coding_tools import Kind, kind_of
from policies.state.calls import CallRecord
from policies.values.json_values import decode_stored

# Matching lines takes time that grows with their square.
_MOST_MATCHED = 1000
# As much of a leading command as a preview has kept, less any escape that was cut through.
_COMMAND = re.compile(r'\{"command":("(?:[^"\\]|\\[^u]|\\u\w{4})*+)')


@dataclass(frozen=True)
class Code:
    """Together with `rest`, the JSON of the other arguments, it shows all of them."""

    rest: str
    command: str | None = None
    # Each with its sign: `+`, `-`, a space, or nothing for a heading.
    lines: list[tuple[str, str]] = field(default_factory=list)


def as_code(arguments: str, call: CallRecord) -> Code | None:
    if call.hook is None or not isinstance(rest := decode_stored(arguments), dict):
        return None
    if _is_a_command(call) and (taken := _take(rest, "command")):
        return Code(as_json(rest), command=taken[0])
    if kind_of(call.tool) is not Kind.EDIT:
        return None
    if taken := _take(rest, "old_string", "new_string"):
        lines = list(_compared(*(text.split("\n") for text in taken)))
    elif taken := _take(rest, "content"):
        lines = [("+", line) for line in taken[0].split("\n")]
    elif taken := _take(rest, "command"):
        lines = [_patch_line(line) for line in taken[0].removesuffix("\n").split("\n")]
    else:
        return None
    return Code(as_json(rest), lines=lines)


def in_a_line(preview: str, call: CallRecord) -> str:
    """`preview` is the start of its arguments' JSON."""
    found = _COMMAND.match(preview) if _is_a_command(call) else None
    return preview if found is None else "$ " + decode_stored(f'{found[1]}"').replace("\n", " ⏎ ")


def _is_a_command(call: CallRecord) -> bool:
    return call.hook is not None and kind_of(call.tool) in (Kind.SHELL, Kind.PROGRAM)


def _take(arguments: dict[str, Any], *names: str) -> list[str]:
    has_all = all(isinstance(arguments.get(name), str) for name in names)
    return [arguments.pop(name) for name in names] if has_all else []


def _compared(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    parts: list[Any] = [("replace", 0, len(old), 0, len(new))]
    if len(old) + len(new) <= _MOST_MATCHED:
        parts = SequenceMatcher(None, old, new).get_opcodes()
    for how, old_start, old_end, new_start, new_end in parts:
        yield from ((" " if how == "equal" else "-", line) for line in old[old_start:old_end])
        yield from (("+", line) for line in new[new_start:new_end] if how != "equal")


def _patch_line(line: str) -> tuple[str, str]:
    return (line[0], line[1:]) if line.startswith(("+", "-", " ")) else ("", line)
