"""A reply's body as text and as JSON. Nothing that an upstream sends makes these raise."""

import re
from base64 import b64encode
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from policies.values.json_values import MISSING, encode_json

_validate = msgspec.json.Decoder(msgspec.Raw).decode
_parse = msgspec.json.Decoder(float_hook=Decimal).decode
_TEXT = re.compile(r"text/.*|.*[/+](json|xml|yaml|csv|(x-)?(ndjson|javascript|www-form-\w+))")
# A small one of these can happen to be valid UTF-8.
_NEVER_TEXT = re.compile(r"(image|audio|video|font)/(?!svg).*|.*(pdf|zip|protobuf|msgpack|cbor)")


def is_text(media_type: str) -> bool:
    return _TEXT.fullmatch(media_type) is not None


def as_utf8(data: bytes, media_type: str, charset: str) -> bytes:
    """Some servers give every reply a charset, so only a text's counts."""
    if media_type.endswith(("json", "event-stream")) and not data.isascii():
        # Their standards say UTF-8, and Java's servers add a default of ISO-8859-1 to it.
        with suppress(ValueError):
            return data.decode().encode()
    if is_text(media_type):
        with suppress(LookupError, ValueError):
            return data.decode(charset).encode()
    return data


class Body:
    def __init__(self, data: bytes, media_type: str = "") -> None:
        self._data, self._media_type = data, media_type
        self.text = data.decode(errors="replace").removeprefix("\ufeff")

    @property
    def is_binary(self) -> bool:
        """By its media type. Where that does not say, by whether it is text at all."""
        kind = self._media_type
        if is_text(kind) or not self._data:
            return False
        return bool(_NEVER_TEXT.fullmatch(kind) or (kind and "\0" in self.text)) or self.is_garbled

    @property
    def is_garbled(self) -> bool:
        """Whether its text has U+FFFD for bytes that are no UTF-8."""
        return self.text.count("\ufffd") > self._data.count("\ufffd".encode())

    @cached_property
    def document(self) -> Any:
        """The parsed JSON, or `MISSING`. Most successes never need it."""
        try:
            return _parse(self.text)
        except (msgspec.DecodeError, RecursionError, ArithmeticError):
            return MISSING

    def as_result(self) -> str:
        """The upstream's own JSON untouched, or else its text as a JSON string, or its bytes."""
        if self.is_binary:
            kind = self._media_type or "application/octet-stream"
            return encode_json(
                {"media_type": kind, "base64": b64encode(self._data).decode()}
            ).decode()
        try:
            _validate(self.text)
        except (msgspec.DecodeError, RecursionError):
            return self.as_string()
        return self.text

    def as_string(self) -> str:
        return encode_json(self.text).decode()


def field(document: Any, *path: str) -> Any:
    """The value under these keys, or None if the document has another shape."""
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def string(document: Any, *path: str) -> str:
    value = field(document, *path)
    return value if isinstance(value, str) else ""


def items(document: Any, *path: str) -> list[Any]:
    value = field(document, *path)
    return value if isinstance(value, list) else []
