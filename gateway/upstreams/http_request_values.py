"""How values are spelt in a URL, a header, a form or a multipart body."""

import re
from base64 import b64decode
from collections.abc import Iterator
from decimal import Decimal
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from policies.values.errors import Invalid
from policies.values.json_values import encode_json
from tool_registry.upstreams.http_upstream import SEPARATORS

_PART_NAME_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "%5C"})


def styled(name: str, value: Any, style: str | None) -> Any:
    """A list as one text or by its indexes, any value as JSON text, or a file as its bytes."""
    if value is None:
        return None
    if style == "json":
        return encode_json(value).decode()
    if style == "file":
        return [from_base64(name, item) for item in _listed(value)]
    if style == "indexed" and isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    if style not in SEPARATORS or not isinstance(value, list | dict):
        return value
    items = value if isinstance(value, list) else [part for pair in value.items() for part in pair]
    texts = [scalar(name, item) for item in items]
    if any(SEPARATORS[style] in text for text in texts):
        raise Invalid(f"No item of `{name}` can hold {SEPARATORS[style]!r}, which separates them")
    return SEPARATORS[style].join(texts) if texts else None


def from_base64(name: str, value: Any) -> bytes:
    try:
        return b64decode("".join(scalar(name, value).split()), validate=True)
    except ValueError:
        raise Invalid(f"The argument `{name}` is sent as bytes, so it must be base64") from None


def multipart(fields: dict[str, Any], fixed: tuple[str, ...]) -> tuple[bytes, str]:
    """The body and its content type."""
    parts = []
    for name, value in fields.items():
        refuse_overlap(name, name, fixed)
        parts += [_part(name, item) for item in _listed(value) if item is not None]
    # No part can hold a digest of itself, and a resend has the same bytes.
    boundary = sha256(b"".join(parts)).hexdigest().encode()
    body = b"".join(b"--%s\r\n%s\r\n" % (boundary, part) for part in parts)
    return body + b"--%s--\r\n" % boundary, f"multipart/form-data; boundary={boundary.decode()}"


def _part(name: str, value: Any) -> bytes:
    label = name.translate(_PART_NAME_ESCAPES)
    head = f'Content-Disposition: form-data; name="{label}"'
    if isinstance(value, bytes):
        head += f'; filename="{label}"\r\nContent-Type: application/octet-stream'
    elif isinstance(value, dict | list):
        head, value = f"{head}\r\nContent-Type: application/json", encode_json(value)
    else:
        value = scalar(name, value).encode()
    return b"%s\r\n\r\n%s" % (head.encode(), value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def urlencode(fields: dict[str, Any], fixed: tuple[str, ...]) -> str:
    pairs = []
    for name, value in fields.items():
        for key, text in _flatten(name, value, nested=False):
            refuse_overlap(name, key, fixed)
            pairs.append(f"{quote(key, safe='')}={quote(text, safe='')}")
    return "&".join(pairs)


def refuse_overlap(name: str, key: str, fixed: tuple[str, ...]) -> None:
    if any(_overlap(key, other) for other in fixed):
        raise Invalid(f"The argument `{name}` is fixed by the tool's URL; leave it out")


def _flatten(key: str, value: Any, *, nested: bool) -> Iterator[tuple[str, str]]:
    """A plain list repeats its key; anything deeper is spelt as in `items[0][price]`."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _flatten(f"{key}[{name}]", child, nested=True)
    elif isinstance(value, list):
        indexed = nested or any(isinstance(child, dict | list) for child in value)
        for index, child in enumerate(value):
            yield from _flatten(f"{key}[{index}]" if indexed else key, child, nested=True)
    elif value is not None:
        yield key, scalar(key, value)


def _overlap(key: str, fixed: str) -> bool:
    """Whether some server would let `key` replace `fixed`, as `Org[]` can replace `org`."""
    return all(a == b for a, b in zip(_key_path(key), _key_path(fixed), strict=False))


def _key_path(key: str) -> list[str]:
    # PHP ends a name at NUL and reads a dot or a space as an underscore; ASP.NET ignores case.
    key = re.sub(r"[. ]", "_", key.partition("\0")[0].strip().casefold())
    return re.findall(r"[^\[\]]+", key) or [""]


def scalar(name: str, value: Any) -> str:
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case Decimal():
            return format(value, "f")
        case int() | float():
            return str(value)
    raise Invalid(f"The argument `{name}` must be a string, a number or a boolean")
