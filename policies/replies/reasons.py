"""The upstream's own reason for a failure, as one short line with no markup or stack trace."""

import html
import re
from decimal import Decimal
from typing import Any

from policies.replies.body import Body, field, items, string
from policies.values.json_values import MISSING

_MAX_LENGTH = 400
# Bounds on how much of a body is looked at, whatever its size.
_MAX_INPUT = 4000
_MAX_ENTRIES = 8
_MAX_DEPTH = 3

_REASON_KEYS = (
    *("title", "message", "Message", "msg", "errorMessage", "error", "Error", "error_description"),
    *("detail", "description", "reason", "errors", "invalid-params"),
)
_DEBUG_KEY = re.compile(r"stack|trace|exception|debug", re.IGNORECASE)
_HIDDEN_MARKUP = re.compile(r"<(script|style)\b.*?(</\1>|\Z)|<!--.*?(-->|\Z)", re.I | re.S)
_TAG = re.compile(r"<[/!?]?[a-zA-Z][\w:-]*(?:\s[^<>]*)?(?:/?>|\Z)")
_XML_MESSAGE = re.compile(r"<Message>([^<]+)</Message>")
_STACK_TRACE = re.compile(
    r"""Traceback\ \(most\ recent | File\ \\?"[^"]+",\ line\ \d    # Python
    | \bat\ (?:async\ |new\ )?[\w$.<>/`]+\ ?\([^()]*(?::\d+|Native\ Method|Unknown\ Source)\)
    | \bat\ \S+\.\w+:\d+:\d+ | \n\s+at\ \S                         # Java, JavaScript, .NET
    | goroutine\ \d+\ \[ | (?<!\S)\S+\.rb:\d+:in\  | (?i:stack\ ?(?:back)?trace:) | \#0\ /
    """,
    re.VERBOSE,
)


def reason_in(body: Body) -> str:
    """Empty if the upstream gave none."""
    if body.document is MISSING:
        xml = _XML_MESSAGE.search(body.text, endpos=_MAX_INPUT)
        phrases = [xml[1] if xml else body.text]
    else:
        phrases = _phrases(body.document, _MAX_DEPTH) or _plain_fields(body.document)
    return one_line(*phrases)


def one_line(*phrases: str) -> str:
    cleaned = [_clean(phrase) for phrase in phrases[:_MAX_ENTRIES]]
    line = "; ".join(dict.fromkeys(filter(None, cleaned)))
    return line if len(line) <= _MAX_LENGTH else line[: _MAX_LENGTH - 1].rstrip() + "…"


def _phrases(value: Any, depth: int) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, list) and depth:
        return [text for entry in value[:_MAX_ENTRIES] for text in _phrases(entry, depth - 1)]
    if not isinstance(value, dict) or not depth:
        return []
    phrases = [text for key in _REASON_KEYS for text in _phrases(value.get(key), depth - 1)]
    if isinstance(by_field := value.get("errors"), dict):
        phrases += _plain_fields(by_field)
    if not phrases and (code := string(value, "code")):
        phrases = [code]
    place = _argument_named(value)
    return [f"{place}: {text}" if place and place not in text else text for text in phrases]


def _argument_named(error: dict[str, Any]) -> str:
    location = [str(part) for part in items(error, "loc") if isinstance(part, str | int)]
    return string(error, "field") or string(error, "param") or ".".join(location)


def _plain_fields(document: Any) -> list[str]:
    """For a shape that we do not know, such as `{"email": ["is taken"]}`."""
    phrases = []
    for key in list(document)[: 2 * _MAX_ENTRIES] if isinstance(document, dict) else ():
        value = (items(document, key) or [field(document, key)])[0]
        if isinstance(value, str | int | Decimal) and value != "" and not _DEBUG_KEY.search(key):
            phrases.append(f"{key}: {value}")
    return phrases


def _clean(text: str) -> str:
    # Only terminated entities: `html.unescape` would also rewrite the "&copy=1" of a URL.
    text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text[:_MAX_INPUT])
    # A page tends to say the same thing in its title and its heading.
    pieces = (piece.strip() for piece in _TAG.split(_HIDDEN_MARKUP.sub(" ", text)))
    text = _STACK_TRACE.split(" ".join(dict.fromkeys(pieces)), maxsplit=1)[0]
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split()).rstrip(".:")
