"""JSON on its way into the engine and out again, with nothing cut or rounded.

The engine converts all of a variable at each evaluation, so it is given only the parts that the
expression names. That is quicker, and a part that it does not name cannot make it fail.
"""

from collections.abc import Iterable
from decimal import Decimal
from math import isfinite
from typing import Any

Path = tuple[str, ...]
# The parts of a value that are wanted, by key. None is all of it.
Parts = dict[str, "Parts"] | None

MAX_VALUES, MAX_CHARACTERS = 20_000, 2**20
_A_VALUE = 16
_INT64 = range(-(2**63), 2**63)


class Failed(Exception):
    """An expression has no value for this call. The message says why, and quotes no value."""


def parts_of(wholes: Iterable[Path], tested: Iterable[Path] = ()) -> dict[str, Parts]:
    root: dict[str, Parts] = {}
    for paths, whole in ((tested, False), (wholes, True)):
        for *steps, last in paths:
            node: Parts = root
            for step in steps:
                node = None if node is None else node.setdefault(step, {})
            if node is not None:
                node[last] = None if whole else node.get(last, {})
    return root


class Input:
    """Converts values, and adds up how much they hold."""

    def __init__(self, *, integers_only: bool = False) -> None:
        self.values = self.characters = 0
        # The most that a loop's variable can hold: the size of a list's item, or of a text.
        self.largest = 0
        self._integers_only = integers_only

    @property
    def size(self) -> int:
        return self.characters + _A_VALUE * self.values

    def take(self, value: Any, parts: Parts) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise Failed(f"it would read over {MAX_VALUES:,} values")
        if parts is not None:
            if not isinstance(value, dict):
                return None
            if parts and "\0" in "".join(value):
                raise Failed("a key holds a NUL")
            return {key: self.take(value[key], parts[key]) for key in parts if key in value}
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, dict):
            return {self._text(key): self.take(item, None) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._item(item) for item in value]
        return value if value is None or isinstance(value, bool) else self._number(value)

    def _item(self, item: Any) -> Any:
        before, taken = self.size, self.take(item, None)
        self.largest = max(self.largest, self.size - before)
        return taken

    def _text(self, text: str) -> str:
        self.characters += len(text)
        self.largest = max(self.largest, len(text))
        if self.characters > MAX_CHARACTERS:
            raise Failed(f"it would read over {MAX_CHARACTERS:,} characters")
        # The engine would end the text there, and the tool would not.
        if "\0" in text:
            raise Failed("a key or a text holds a NUL")
        return str(text)

    def _number(self, number: int | float | Decimal) -> int | float:
        if isinstance(number, float):
            return number
        if number == (whole := int(number)) and whole in _INT64:
            return whole
        if self._integers_only:
            raise Failed("an amount allows only integer arithmetic")
        if number == whole or (double := as_double(Decimal(number))) is None:
            raise Failed("a number has more digits than an expression can hold")
        return double


def as_double(number: Decimal) -> float | None:
    """None unless it comes back as the same number."""
    return double if Decimal(repr(double := float(number))) == number else None


def as_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 2**53 else Decimal(repr(value))
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: as_json(value[key]) for key in sorted(value)}
    raise Failed("its value is not JSON")
