"""Printing for people. What agents and tools wrote is data, and must not steer the terminal."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click
import msgspec

from policies.values.json_values import MISSING, encode_json, resolve_pointer

Show = Callable[[Any], None]

_PREVIEW_LENGTH = 60


def printable(text: str) -> str:
    """Control, invisible and direction-changing characters become their JSON escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def say(line: str) -> None:
    click.echo(printable(line))


def say_json(value: Any) -> None:
    """One line for a program, which reads the escapes back as the same value."""
    say(encode_json(value).decode())


def one_line(value: Any) -> str:
    return msgspec.json.format(encode_json(value), indent=0).decode()


def show_json(value: Any, indent: str = "") -> None:
    for line in msgspec.json.format(encode_json(value), indent=2).decode().split("\n"):
        say(indent + line)


def show_fields(record: Mapping[str, Any], indent: str = "") -> None:
    """Every field that has a value, uncut."""
    for name, value in record.items():
        if isinstance(value, dict | list) and value:
            say(f"{indent}{name}:")
            show_json(value, f"{indent}  ")
        elif value is not None:
            say(f"{indent}{name}: {_text(value)}")


def table(**columns: str) -> Show:
    """Shows a list, given the JSON pointer of each column. The first is never cut."""

    def show(page: Any) -> None:
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        if not page["items"]:
            return say("Nothing to list.")
        key, *others = (name.upper().replace("_", " ") for name in columns)
        headers = Column(key, no_wrap=True), *(Column(name, overflow="fold") for name in others)
        rows = Table(*headers, box=None, pad_edge=False)
        for item in page["items"]:
            first, *rest = (_cell(item, pointer) for pointer in columns.values())
            rows.add_row(Text(first), *(Text(_preview(cell)) for cell in rest))
        # A pipe has no width to fit.
        Console(width=None if Console().is_terminal else 1000).print(rows)
        if page["next_cursor"]:
            click.echo("There are more; raise --limit to see them.", err=True)
        return None

    return show


def _cell(item: Any, pointer: str) -> str:
    value = resolve_pointer(item, pointer)
    if value is None or value is MISSING:
        return ""
    if pointer.endswith(("_at", "/at")):
        return f"{value[:19]}Z"  # The API's times are in UTC.
    return printable(_text(value))


def _preview(text: str) -> str:
    return text if len(text) <= _PREVIEW_LENGTH else f"{text[:_PREVIEW_LENGTH]}…"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else one_line(value)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")
