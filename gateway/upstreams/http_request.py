"""Turn a call's arguments into an HTTP request, or refuse the one that does not fit."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from gateway.upstreams.scrubbing import Secret, secrets_in
from policies.errors import Invalid
from policies.json_values import encode_json
from tool_registry.http_upstream import HttpUpstream
from tool_registry.urls import UrlTemplate

_QUERY_METHODS = frozenset({"GET", "HEAD", "DELETE"})
_CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class HttpRequest(Struct, frozen=True, kw_only=True):
    method: str
    # Already percent-encoded, and to be sent exactly as it is.
    url: str
    headers: dict[str, str]
    body: bytes | None
    idempotency_header: str | None
    secrets: tuple[Secret, ...]

    def __repr__(self) -> str:
        """Without credentials or arguments."""
        return f"<HttpRequest {self.method}>"


def build_request(upstream: HttpUpstream, arguments: dict[str, Any]) -> HttpRequest:
    try:
        return _build(upstream, arguments)
    except UnicodeEncodeError:
        name = next(name for name, value in arguments.items() if not _is_text({name: value}))
        raise Invalid(f"The argument {name!a} holds a lone surrogate, which is not text") from None


def _build(upstream: HttpUpstream, arguments: dict[str, Any]) -> HttpRequest:
    template = upstream.template
    default = "query" if upstream.method in _QUERY_METHODS else "body"
    placed: dict[str, dict[str, Any]] = {"query": {}, "header": {}, "body": {}, "whole_body": {}}
    for name, value in arguments.items():
        if name in upstream.placement or name not in template.names:
            placed[upstream.placement.get(name, default)][name] = value

    url = _fill(template, arguments)
    if query := _urlencode(placed["query"], template):
        url += ("&" if "?" in url else "?") + query

    headers = dict(upstream.headers)
    for name, value in placed["header"].items():
        if value is not None:
            headers[name] = _header_value(name, value)

    body = None
    if "whole_body" in upstream.placement.values():
        body = _whole_body(upstream, placed["whole_body"], placed["body"])
    elif placed["body"] or default == "body":
        body = _encode_body(upstream, placed["body"])
    if body is not None and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = _CONTENT_TYPES[upstream.body]

    return HttpRequest(
        method=upstream.method,
        url=url,
        headers=headers,
        body=body,
        idempotency_header=upstream.idempotency_header,
        secrets=secrets_in(tuple(upstream.headers.items())),
    )


def _fill(template: UrlTemplate, arguments: dict[str, Any]) -> str:
    url = template.origin + template.literals[0]
    for name, literal in zip(template.names, template.literals[1:], strict=True):
        if arguments.get(name) is None:
            raise Invalid(f"The argument `{name}` is required: it is part of the tool's URL")
        text = _scalar(name, arguments[name])
        if text in ("", ".", ".."):
            raise Invalid(f'The argument `{name}` goes in a URL, so it cannot be "", "." or ".."')
        url += quote(text, safe="") + literal
    return url


def _header_value(name: str, value: Any) -> str:
    text = _scalar(name, value)
    if _CONTROL.search(text):
        raise Invalid(
            f"The argument `{name}` goes in a header, so it cannot hold a line break "
            "or another control character"
        )
    text.encode()  # A lone surrogate must be refused now, not while sending.
    return text


def _whole_body(
    upstream: HttpUpstream, whole: dict[str, Any], others: dict[str, Any]
) -> bytes | None:
    if others:
        raise Invalid(f"This tool has no place for the argument `{min(others)}`; leave it out")
    if not whole:
        return None
    [(name, value)] = whole.items()
    if upstream.body == "form" and not isinstance(value, dict):
        raise Invalid(f"The argument `{name}` is sent as a form, so it must be an object")
    return _encode_body(upstream, value)


def _encode_body(upstream: HttpUpstream, value: Any) -> bytes:
    if upstream.body == "form":
        # Many servers merge a form into the query, so the URL's parameters are guarded here too.
        return _urlencode(value, upstream.template).encode()
    return encode_json(value)


def _urlencode(fields: dict[str, Any], template: UrlTemplate) -> str:
    pairs = []
    for name, value in fields.items():
        for key, text in _flatten(name, value, nested=False):
            if any(_overlap(key, fixed) for fixed in template.query_names):
                raise Invalid(f"The argument `{name}` is fixed by the tool's URL; leave it out")
            pairs.append(f"{quote(key, safe='')}={quote(text, safe='')}")
    return "&".join(pairs)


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
        yield key, _scalar(key, value)


def _overlap(key: str, fixed: str) -> bool:
    """Whether some server would let `key` replace `fixed`, as `Org[]` can replace `org`."""
    return all(a == b for a, b in zip(_key_path(key), _key_path(fixed), strict=False))


def _key_path(key: str) -> list[str]:
    # PHP ends a name at NUL and reads a dot or a space as an underscore; ASP.NET ignores case.
    key = re.sub(r"[. ]", "_", key.partition("\0")[0].strip().casefold())
    return re.findall(r"[^\[\]]+", key) or [""]


def _scalar(name: str, value: Any) -> str:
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


def _is_text(value: Any) -> bool:
    try:
        encode_json(value)
    except UnicodeEncodeError:
        return False
    return True
