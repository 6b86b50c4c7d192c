"""JSON whose numbers stay exact."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec


def _as_dict(value: Any) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} is not JSON")


_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=_as_dict)
_decoder = msgspec.json.Decoder(float_hook=Decimal)


def encode(value: Any) -> bytes:
    """Raises ValueError for what JSON cannot hold."""
    try:
        # msgspec would write NaN as null, which is another value.
        _require_finite(msgspec.to_builtins(value, builtin_types=[Decimal], enc_hook=_as_dict))
        return _encoder.encode(value)
    except (TypeError, RecursionError, msgspec.EncodeError) as error:
        raise ValueError(str(error)) from None


def decode_object(data: bytes) -> dict[str, Any]:
    """Empty for anything but a JSON object."""
    try:
        document = _decoder.decode(data)
    except (ValueError, ArithmeticError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _require_finite(value: Any) -> None:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _require_finite(item)
    elif (isinstance(value, float) and not math.isfinite(value)) or (
        isinstance(value, Decimal) and not value.is_finite()
    ):
        raise ValueError(f"JSON has no number {value}")
