"""Two calls are twins when the tool and the arguments are the same by value."""

from decimal import Decimal
from hashlib import blake2b
from typing import Any

import msgspec

_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode
_SMALL = 10**18


def fingerprint(*values: Any, key: bytes = b"") -> str:
    """With a key, someone who holds only the database cannot test guesses against it."""
    return blake2b(_encode_sorted(_canonical(values)), digest_size=16, key=key).hexdigest()


def _canonical(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {k: v if type(v) is str else _canonical(v) for k, v in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else _canonical(item) for item in value]
    if isinstance(value, Decimal) or (isinstance(value, int) and abs(value) >= _SMALL):
        return _one_spelling(Decimal(value))
    return value


def _one_spelling(number: Decimal) -> int | Decimal:
    if -_SMALL < number < _SMALL and number == int(number):
        return int(number)
    # `normalize` would round to the context's precision, and make twins of different numbers.
    sign, digits, exponent = number.as_tuple()
    kept = len(bytes(digits).rstrip(b"\0"))
    return Decimal((sign, digits[:kept], int(exponent) + len(digits) - kept))
