"""Taking out of a reply what changes every time: request ids, timestamps and durations.

Data can look just like them, so three things are always kept: whatever is in a list, an id
that is named after something (`order_id`), and a value that is all the reply has to say.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import Any

_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?|\d\d:\d\d:\d\d[\d.]*"
_DURATION = r"\d[\d.]* ?(?:[mnuµ]?s|secs?|seconds|milliseconds)\b"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_OF_THE_REQUEST = r"request|req|trace|span|correlation|ray|invocation|operation|response"

_STAMPED = re.compile(rf"(?=\d)(?:{_TIMESTAMP}|{_DURATION})")
_LABELLED_ID = re.compile(
    rf"\b(?:(?:{_OF_THE_REQUEST})[ _-]?id\W{{1,4}}[\w-]+|"
    rf"(?:{_OF_THE_REQUEST})[ :=_-]+[\w-]*\d[\w-]*)",
    re.IGNORECASE,
)
_HAS_LABEL = re.compile(r"req|trace|span|correl|ray|invoc|operat|respon")
_FRESH_ID = re.compile(rf"{_UUID}|\b(?:id|ref)\W{{1,4}}[\w-]*\d[\w-]*", re.IGNORECASE)
_NUMBERED = re.compile(r"[\w.:-]*\d[\w.:-]*")
_WORD = re.compile(r"[^\W\d_]{2}")
# Stamps stand at the head or the foot of a text. Its middle is compared as it is.
_MARGIN = 160


class Doubt(IntEnum):
    """How much to take for noise. Each level includes the ones before it."""

    # What is labelled as being about the request. For comparing different calls.
    LABELLED = 1
    # Also any timestamp, and a bare `id`. For comparing replies to one and the same call.
    SHAPED = 2
    # Also any id at all. For the receipt of a write, and for errors.
    RECEIPT = 3


_FIELDS = {
    Doubt.LABELLED: rf"(x_)?(\w+_)?({_OF_THE_REQUEST})_?id|traceparent|nonce|"
    r"(\w+_)?(duration|elapsed|latency|took|uptime)(_\w+)?|\w+_ms|"
    r"((server|response|request|query|execution|processing|current)_)?"
    r"(time|timestamp|ts|now|date_?time)(_taken|_s|_seconds|_utc)?|as_of|"
    r"(generated|served|fetched|retrieved|checked|queried|requested|responded|processed)_at",
    Doubt.SHAPED: r"id|uuid|etag|at|date",
    Doubt.RECEIPT: r"\w+_(id|uuid|at)|sid|created|updated|ref|reference",
}


@lru_cache(maxsize=4096)
def _doubt_of_field(name: str) -> int:
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower().strip("_")
    return next((doubt for doubt, names in _FIELDS.items() if re.fullmatch(names, snake)), 9)


def without_noise(value: Any, doubt: Doubt) -> Any:
    quiet = _quiet(value, doubt)
    if doubt is Doubt.RECEIPT or quiet == value or _says_something(quiet):
        return quiet
    return value


def _quiet(value: Any, doubt: Doubt) -> Any:
    if isinstance(value, dict):
        return {
            name: _quiet(item, doubt)
            for name, item in value.items()
            if isinstance(item, dict | list) or len(name) > 64 or _doubt_of_field(name) > doubt
        }
    if not isinstance(value, str):
        return value
    if len(value) <= 2 * _MARGIN:
        return _quiet_text(value, doubt)
    # Cut at a space, so that a stamp of another length shifts nothing across the cut.
    head = value.find(" ", _MARGIN, 2 * _MARGIN) + 1 or _MARGIN
    foot = max(head, len(value) - _MARGIN)
    return _quiet_text(value[:head], doubt) + value[head:foot] + _quiet_text(value[foot:], doubt)


def _quiet_text(text: str, doubt: Doubt) -> str:
    if " " not in text:
        # A lone value in a field with a name of its own.
        return _STAMPED.sub("", text) if doubt >= Doubt.SHAPED else text
    if doubt is Doubt.RECEIPT:
        return _NUMBERED.sub("", text)
    if _HAS_LABEL.search(text.lower()):
        text = _LABELLED_ID.sub("", text)
    text = _STAMPED.sub("", text)
    return _FRESH_ID.sub("", text) if doubt is Doubt.SHAPED else text


def _says_something(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_says_something, value.values()))
    return _WORD.search(value) is not None if isinstance(value, str) else True
