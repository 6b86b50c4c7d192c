"""A reply's body as text and as JSON. Nothing that an upstream sends makes these raise."""

from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from policies.values.json_values import MISSING, encode_json

_validate = msgspec.json.Decoder(msgspec.Raw).decode
_parse = msgspec.json.Decoder(float_hook=Decimal).decode


class Body:
    def __init__(self, data: bytes) -> None:
        self.text = data.decode("utf-8-sig", errors="replace")

    @cached_property
    def document(self) -> Any:
        """The parsed JSON, or `MISSING`. Most successes never need it."""
        try:
            return _parse(self.text)
        except (msgspec.DecodeError, RecursionError, ArithmeticError):
            return MISSING

    def as_result(self) -> str:
        """The upstream's own JSON untouched, or else its text as a JSON string."""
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
