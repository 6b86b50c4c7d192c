"""JSON as callers send it: numbers stay exact, and what cannot be carried is refused by name."""

import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Final

import msgspec

from policies.values.errors import Malformed, TooLarge

Pointer = Annotated[str, msgspec.Meta(pattern=r"^(/([^~/]|~[01])*)*\Z")]
MISSING: Final = object()

# Past a double's range, a few bytes of exponent would cost validators unbounded work.
_MAX_EXPONENT = 400
_SURROGATE_PAIR = re.compile(rb"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\\\")
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]..")


def _exact(text: str) -> Decimal:
    try:
        number = Decimal(text)
        if abs(number.adjusted()) <= _MAX_EXPONENT:
            return number
    except InvalidOperation:
        pass
    raise ValueError(f"the number {text[:40]} is out of range")


_decoder = msgspec.json.Decoder(float_hook=_exact)
encode_json = msgspec.json.Encoder(decimal_format="number").encode
# For JSON that the gateway wrote itself, which needs no checks.
decode_stored = msgspec.json.Decoder(float_hook=Decimal).decode


def decode_json(data: bytes, *, what: str, max_depth: int, wrappers: int = 0) -> Any:
    """Read `data`, which errors call `what`. Fractions come back as `Decimal`.

    `wrappers` is how many outer levels are ours, and do not count against the limit.
    """
    try:
        value = _decoder.decode(data)
    except RecursionError:
        raise _too_deep(what, max_depth) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if lone := _SURROGATE.search(_SURROGATE_PAIR.sub(b"", data)):
            escape = lone.group().decode(errors="replace")
            raise Malformed(f"{what} holds a lone surrogate, {escape}, which is not text") from None
        raise Malformed(f"{what} is not valid JSON: {error}") from None
    depth = max_depth + wrappers
    if data.count(b"{") + data.count(b"[") > depth and is_deeper(value, depth):
        raise _too_deep(what, max_depth)
    return value


def without_lone_surrogates(data: bytes) -> bytes:
    """JavaScript leaves one where it cuts a text through an emoji."""
    if not _SURROGATE.search(data):
        return data
    escapes = re.compile(b"(%s)|%s" % (_SURROGATE_PAIR.pattern, _SURROGATE.pattern))
    return escapes.sub(lambda found: found[1] or rb"\ufffd", data)


def _too_deep(what: str, max_depth: int) -> TooLarge:
    return TooLarge(f"{what} is nested too deeply; the limit is {max_depth} levels")


def is_deeper(value: Any, max_depth: int) -> bool:
    level = [value]
    for _ in range(max_depth):
        level = [
            child
            for parent in level
            if isinstance(parent, (dict, list))
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            break
    return any(isinstance(child, (dict, list)) for child in level)


def pointer_tokens(pointer: str) -> list[str]:
    tokens = pointer.split("/")[1:]
    return [t.replace("~1", "/").replace("~0", "~") for t in tokens] if "~" in pointer else tokens


def pointer_to(path: Iterable[str | int]) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)


def resolve_pointer(document: Any, pointer: str) -> Any:
    """The value at an RFC 6901 pointer, or `MISSING`."""
    for token in pointer_tokens(pointer):
        if isinstance(document, dict) and token in document:
            document = document[token]
        elif isinstance(document, list) and token.isdecimal() and int(token) < len(document):
            document = document[int(token)]
        else:
            return MISSING
    return document
