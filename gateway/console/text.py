"""Other people's text, shown so that what a person reads is what a tool would get."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import msgspec
from markupsafe import Markup, escape

from policies.values.json_values import encode_json

# Unicode calls these printable, yet they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)
_FOLD_AT_CHARACTERS = 400
_FOLD_AT_LINES = 12
_MOST_FIELDS = 50
# Indenting multiplies the size of a deeply nested value.
_MOST_INDENTED = 50_000


@dataclass(frozen=True)
class Value:
    """`head + rest` is all of it."""

    head: str
    rest: str
    is_string: bool = False


def reveal(text: str) -> str:
    """As plain text, which is safe anywhere once it is escaped."""
    return _name_hidden(text, lambda names: f"[{names}]")


def marked(text: str) -> Markup:
    """With a highlight, which the text itself cannot imitate."""
    return Markup(_name_hidden(str(escape(text)), lambda names: f"<mark>{names}</mark>"))


def hides_something(text: str) -> bool:
    return bool(_hidden_in(text))


def fields(document: str) -> list[tuple[str, Value]] | None:
    """The members of a JSON object, or None if it reads better as one value."""
    try:
        members = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    except msgspec.ValidationError:
        return None
    if not 0 < len(members) <= _MOST_FIELDS:
        return None
    return [(name, value(bytes(raw).decode())) for name, raw in members.items()]


def value(document: str) -> Value:
    """Numbers are never parsed, so they keep every digit."""
    if document.startswith('"'):
        return _folded(msgspec.json.decode(document, type=str), is_string=True)
    if len(document) <= _MOST_INDENTED:
        document = msgspec.json.format(document, indent=2 if len(document) > 60 else 0)
    return _folded(document, is_string=False)


def _folded(text: str, *, is_string: bool) -> Value:
    head = "".join(text[:_FOLD_AT_CHARACTERS].splitlines(keepends=True)[:_FOLD_AT_LINES])
    return Value(head, text[len(head) :], is_string)


def _hidden_in(text: str) -> str:
    if text.isascii() and text.isprintable():
        return ""
    return "".join(c for c in set(text) - {"\n", "\t"} if not c.isprintable() or _BLANK.match(c))


def _name_hidden(text: str, wrap: Callable[[str], str]) -> str:
    if not (hidden := _hidden_in(text)):
        return text
    return re.sub(f"[{re.escape(hidden)}]+", lambda found: wrap(_names(found[0])), text)


def _names(characters: str) -> str:
    counts = ((ord(character), len(list(alike))) for character, alike in groupby(characters))
    return " ".join(f"U+{code:04X}" + (f"*{n}" if n > 1 else "") for code, n in counts)


def as_json(document: object) -> str:
    return encode_json(document).decode()
