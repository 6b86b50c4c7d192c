"""A draft as YAML, laid out for review. Any text that is not a plain word is quoted as in JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tool_registry.importers.drafts import Draft
from tool_registry.manifest_file import REFERENCE

_PLAIN = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|y|n)\Z)[A-Za-z$][\w$./-]*", re.ASCII)
_WIDTH = 100
# Below this many levels a value stays on one line, so that a schema has a line a property.
_BLOCK_LEVELS = 3


def to_yaml(draft: Draft, footer: Iterable[str]) -> str:
    lines = ["# Proposed by `tiergate import`. Review each tier, and delete the tools not needed."]
    lines += map(_comment, remarks(draft))
    lines += [f"name: {_flow(draft.name)}", *["servers:"] * bool(draft.servers)]
    for name, server in draft.servers.items():
        lines += [f"  {_flow(name)}:"]
        lines += [line for key in server for line in _block(key, server[key], "    ", 1)]
    lines.append("tools:")
    for tool in draft.tools:
        lines += ["", *(f"  {_comment(text)}" for text in (tool.source, *tool.notes) if text)]
        lines.append(f"  - name: {_flow(tool.name)}")
        for key, value in tool.definition.items():
            lines += _block(key, value, "    ", _BLOCK_LEVELS - 1)
            if key == "tier" and tool.reason:
                lines[-1] += f"  {_comment(tool.reason)}"
    if draft.policy is not None:
        lines += ["", *_block("policy", draft.policy, "", _BLOCK_LEVELS)]
    return "\n".join([*lines, "", *map(_comment, footer), ""])


def remarks(draft: Draft) -> list[str]:
    """What concerns the manifest as a whole."""
    upstreams = _flow([draft.servers, *(tool.definition.get("upstream") for tool in draft.tools)])
    used = dict.fromkeys(filter(None, REFERENCE.findall(upstreams)))
    return [
        *(f"Export {name}: {draft.variables.get(name, 'as before')}" for name in used),
        *draft.notes,
        *(f"Skipped {source}: {why}" for source, why in draft.skipped.items()),
    ]


def _block(key: str, value: Any, indent: str, levels: int) -> Iterator[str]:
    line = f"{indent}{_flow(key)}: {_flow(value)}"
    if len(line) <= _WIDTH or not (levels and isinstance(value, dict) and value):
        yield line
        return
    yield f"{indent}{_flow(key)}:"
    for name, child in value.items():
        yield from _block(name, child, f"{indent}  ", levels - 1)


def _flow(value: Any) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_flow, value)) + "]"
        case str():
            return (
                value if _PLAIN.fullmatch(value) else _seen(json.dumps(value, ensure_ascii=False))
            )
        case bool() | None:
            return json.dumps(value)
    return str(value)


def _comment(text: str) -> str:
    return f"# {_seen(text)}"


def _seen(text: str) -> str:
    """Every kind of line break, and all else that a reviewer could not see, becomes an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
