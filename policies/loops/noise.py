"""Taking out of a reply what changes every time: request ids, handles, timestamps and durations.

Data can look just like them, so some things are always kept: the rows of a list, the times in a
log, and an id that is named after something (`order_id`). What is in doubt is set aside, and
the caller decides.
"""

import re
from enum import Enum
from functools import lru_cache
from typing import Any

from policies.values.names import snake_case

_LABELS = ("req", "trace", "span", "correlation", "invocation", "operation", "response", "query")
_OF_THE_REQUEST = "|".join(("request", *_LABELS))
_TIMESTAMP = re.compile(
    r"[0-9](?:\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?|T\d\d-\d\d-\d\d(?:-\d+)?)|"
    r"\d?:\d\d:\d\d|(?<![\w.]1)(?<=1)[5-9]\d{8}"
    r"(?:\d{3}){0,3}\b)(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
)
_TIMING = re.compile(
    r"[0-9](?<![\d.]\d)(?:\d*(?:\.\d+)? ?(?:[mnuµ]s|millisec\w*)|\d*\.\d+ ?s(?:ec\w*)?|"
    r"(?<=0)x[0-9a-f]{8,16})\b"
)
_SECONDS = re.compile(r"[0-9](?<![\d.]\d)\d*(?:m ?\d+)? ?s(?:ec\w*)?\b")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LABELLED_ID = re.compile(
    rf"(?:{_OF_THE_REQUEST})[ _-]?id\W{{1,4}}[\w-]+|"
    r"(?:request|req|trace)[ :=_#-]{1,3}(?=[\w-]{0,20}\d)[\w-]{6,}"
)
_BARE_IDS = [
    re.compile(rf"{label}\W{{1,4}}(?=[\w-]{{0,20}}\d)[\w-]{{8,}}")
    for label in ("id", "ref(?:erence)?")
]
# These and `_HANDLES` are listed by what a text must hold, since looking for that is far faster.
_OF_A_PROCESS = {
    "pid": re.compile(r"pid\W{1,4}\d+"),
    "process": re.compile(r"process(?:[ _]id)?\W{1,4}\d{3,}\b"),
    "chunk id": re.compile(r"chunk id: \w+"),
    "background": re.compile(r"background with id: \w+"),
    "] ": re.compile(r"^\[\d+\] \d{3,}$", re.MULTILINE),
    "session": re.compile(r"session(?:[ _-]?id)?\W{1,4}(?=[\w-]{0,20}\d)[\w-]+"),
}
# How screens are described to models: `[12] link 'Home'`, `[12]<a>`, `[ref=e12]` or `uid=1_2`.
_SCREEN = re.compile(r"\[(?:ref=|\w?\d+\] ?(?:<|\w+ \\?['\"]))")
_DEVTOOLS_SCREEN = re.compile(r"uid=\d+_")
_HANDLES = {
    "[": (re.compile(r"\[(?:ref=|id=|)[a-z]{0,3}+[0-9][0-9a-zA-Z_]*+\]"), "[]"),
    "id=": (re.compile(r"id=\\?['\"]?[a-z]{0,3}\d\w*"), "id="),
    # In JSON, and in JSON that is inside a string.
    'd"': (re.compile(r'd"(?<=[iI]d"): ?(?:\d+|"[a-z]{0,3}\d\w*")'), 'd":0'),
    'd\\"': (re.compile(r'd\\"(?<=[iI]d\\"): ?(?:\d+|\\"[a-z]{0,3}\d\w*\\")'), r'd\\":0'),
    '"ref': (re.compile(r'"ref(\\?"): ?(?:\d+|\1\w+\1)'), r'"ref\1:0'),
    # Of a part that is not shown, and so of the handles in it.
    "digest": (re.compile(r"digest[ :=]{1,2}\w{8,}"), ""),
}
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_UNIT = re.compile(rb"0(?: ?(?:[mnu]|\xc2\xb5)?s| ?milli|x)")
_TOKEN = re.compile(r"[\w.:-]+")
_COUNT = re.compile(r"\d{1,4}(?:\.\d+)?[.:]?")
_DIGIT = re.compile(r"\d")
_EPOCHS = [(1.5 * 10**power, 2 * 10**power) for power in (9, 12, 15, 18)]

# More times or ids than this in one text make it a log or a listing.
_FEW = 3
_LONGEST_STAMP = 100
# These keep the cost of a huge reply down. What lies beyond them is compared as it is.
_MAX_FIELDS = 256
_MARGIN = 1024
_LARGEST_SCREEN = 2**19


class _Field(Enum):
    """What a field holds. The value matches the names that say so."""

    OF_THE_REQUEST = (
        rf"(\w+_)?({_OF_THE_REQUEST})_?(uu)?id|rid|(cf_)?ray(_id)?|trace(parent)?|nonce|attempts?|"
        r"(\w+_)?(elapsed|took)(_\w+)?|as_of|now|ts|timestamp(_\w+)?|"
        r"(server|response|request|query|exec|execution|processing)_(time|duration|ms)\w*|"
        r"(generated|served|fetched|retrieved|checked|queried|requested|responded)(_at|_on)?|"
        r"(x_)?rate_?limit_\w+|execution_count"
    )
    TIME = r"(\w+_)?(duration|latency|uptime|runtime|timing|time|ms|millis)(_\w+)?"
    ID = r"id|uuid|guid|etag"
    HANDLE = r"pid|handle|session|(\w+_)?(session|process|shell|terminal)_id"
    OF_A_RECEIPT = r"\w+_(id|uuid)|sid|ref|reference|seq|sequence|number|offset|version|revision"
    DATA = r"(?s:.*)"


@lru_cache(maxsize=4096)
def _field(name: str) -> _Field:
    return next(field for field in _Field if re.fullmatch(field.value, snake_case(name)))


def without_handles(text: str, *, of_a_screen: bool) -> str:
    """A screen's elements are numbered anew each time that it is drawn."""
    if len(text) > _LARGEST_SCREEN or not (of_a_screen or _looks_like_a_screen(text)):
        return text
    for sign, (pattern, instead) in _HANDLES.items():
        if sign in text:
            text = pattern.sub(instead, text)
    return text


def _looks_like_a_screen(text: str) -> bool:
    # Apart, each begins with a fixed character, which is many times faster to search for.
    return bool(_SCREEN.search(text, 0, _MARGIN) or _DEVTOOLS_SCREEN.search(text, 0, _MARGIN))


class Sieve:
    """For one reply. `receipt` takes out any id too, and `counts` false any number at all."""

    def __init__(self, *, receipt: bool = False, counts: bool = True) -> None:
        self._receipt, self._counts = receipt, counts
        self._fields_left = _MAX_FIELDS
        # Noise if the same call got them, and perhaps the answer if different calls did.
        self.ids: list[Any] = []
        self.times: list[Any] = []

    def sift(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._sift_text(value)
        if not self._counts and type(value) in (int, float):
            return 0
        if not isinstance(value, (dict, list)) or len(value) > self._fields_left:
            return value
        if isinstance(value, list) and not self._receipt:
            return value
        self._fields_left -= len(value)
        if isinstance(value, list):
            return [self.sift(item) for item in value]
        return {name: self.sift(item) for name, item in value.items() if self._keeps(name, item)}

    def _keeps(self, name: str, value: Any) -> bool:
        is_text = isinstance(value, str)
        if not is_text and (value is None or isinstance(value, (dict, list, bool))):
            return True
        field = _field(name[:64])
        if is_text and (field is _Field.DATA or len(value) > _LONGEST_STAMP):
            return True
        if field is _Field.OF_THE_REQUEST:
            return False
        if field is _Field.TIME or (not is_text and _is_epoch(value)):
            self.times.append(value)
            return False
        if not (self._counts or is_text):
            return False
        # A short id counts things, such as the events of a stream.
        fresh = is_text and field is _Field.ID and len(value) >= 8
        if fresh or field is _Field.HANDLE or (self._receipt and field is not _Field.DATA):
            self.ids.append(value)
            return False
        return True

    def _sift_text(self, text: str) -> str:
        if len(text) > 2 * _MARGIN:
            head, middle, foot = text[:_MARGIN], text[_MARGIN:-_MARGIN], text[-_MARGIN:]
            return self._sift_text(head) + middle + self._sift_text(foot)
        # Most texts hold none of these, and a look at their shape tells so far faster than a regex.
        shape = text.encode().translate(_DIGITS_AS_ZERO)
        if b"0" not in shape:
            return text
        if b"0:00" in shape or b"0T00" in shape or b"0000000000" in shape:
            text = _set_aside(_TIMESTAMP, text, self.times)
        if _UNIT.search(shape):
            text = _set_aside(_SECONDS, _TIMING.sub("", text), self.times)
        # A lone value has a field with a name of its own.
        if " " in text or "<" in text:
            text = self._sift_ids(text.lower())
        return _TOKEN.sub(self._unnumbered, text) if self._receipt else text

    def _sift_ids(self, text: str) -> str:
        if any(map(text.__contains__, _LABELS)):
            text = _LABELLED_ID.sub("", text)
        for word, pattern in _OF_A_PROCESS.items():
            if word in text:
                text = _set_aside(pattern, text, self.ids)
        # What is left may be named after something, as `task_id` is.
        if "_id" in text:
            return text
        if text.count("-") >= 4:
            text = _set_aside(_UUID, text, self.ids)
        for pattern in _BARE_IDS:
            text = _set_aside(pattern, text, self.ids)
        return text

    def _unnumbered(self, token: re.Match[str]) -> str:
        if not _DIGIT.search(token[0]) or (self._counts and _COUNT.fullmatch(token[0])):
            return token[0]
        self.ids.append(token[0])
        return ""


def _set_aside(pattern: re.Pattern[str], text: str, doubtful: list[Any]) -> str:
    found = pattern.findall(text)
    if not 0 < len(found) <= _FEW:
        return text
    doubtful += found
    return pattern.sub("", text)


def _is_epoch(number: float) -> bool:
    return number >= _EPOCHS[0][0] and any(low <= number < high for low, high in _EPOCHS)
