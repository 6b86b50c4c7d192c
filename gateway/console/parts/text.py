"""Other people's text, shown so that what a person reads is what a tool would get."""

import json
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
_PICTURE = (
    "[\u00a9\u00ae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf"
    "\u2934\u2935\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
# Inside an emoji, one selector and one joiner do draw something.
_EMOJI = f"{_PICTURE}[\ufe0e\ufe0f]?(?:\u200d(?={_PICTURE}))?|[0-9#*]\ufe0f\u20e3"
# Keyboards also write other spaces, and some scripts need joiners between their letters.
_TYPED = f"{_EMOJI}|[\u00a0\u202f\u3000]|[\u0600-\u06ff\u0900-\u0dff][\u200c\u200d]"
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


def marked(text: str, ordinary: str = _EMOJI) -> Markup:
    """With a highlight, which the text itself cannot imitate."""
    escaped = str(escape(text))
    return Markup(_name_hidden(escaped, lambda names: f"<mark>{names}</mark>", ordinary))


def prose(text: str) -> Markup:
    """Words for people, which no tool gets."""
    return marked(text.replace("\r\n", "\n"), _TYPED)


def naming_calls(reason: str, *, link: bool = False) -> Markup:
    """A call's id says nothing to a person."""
    words = r'<a href="/console/calls/\g<0>">another call</a>' if link else "another call"
    return Markup(re.sub(r"\bcall_[0-9a-f]{32}\b", words, str(prose(reason))))


def for_editing(document: str) -> str:
    """The same JSON, with what is invisible as escapes, since a field can highlight nothing."""
    indented = msgspec.json.format(document, indent=2)
    return indented.translate({ord(c): json.dumps(c)[1:-1] for c in _hidden_in(indented)})


def hides_something(text: str) -> bool:
    return reveal(text) != text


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


def _name_hidden(text: str, wrap: Callable[[str], str], ordinary: str = _EMOJI) -> str:
    if not (hidden := _hidden_in(text)):
        return text
    pattern = f"{ordinary}|([{re.escape(hidden)}]+)"
    return re.sub(pattern, lambda found: wrap(_names(found[1])) if found[1] else found[0], text)


def _names(characters: str) -> str:
    counts = ((ord(character), len(list(alike))) for character, alike in groupby(characters))
    return " ".join(f"U+{code:04X}" + (f"*{n}" if n > 1 else "") for code, n in counts)


def as_json(document: object) -> str:
    return encode_json(document).decode()
