"""Turn a call's arguments into an HTTP request, or refuse the one that does not fit."""

import re
from typing import Any, get_args
from urllib.parse import quote

from msgspec import Struct

from gateway.upstreams.http_request_values import (
    from_base64,
    multipart,
    refuse_overlap,
    scalar,
    styled,
    urlencode,
)
from gateway.upstreams.scrubbing import Secret, secrets_in
from policies.values.errors import Invalid
from policies.values.json_values import encode_json
from tool_registry.upstreams.http_upstream import QUERY_METHODS, HttpUpstream, Location, Placement
from tool_registry.upstreams.tls import Tls
from tool_registry.upstreams.urls import UrlTemplate

_LOCATIONS = get_args(Location)
_CLIMBS = re.compile(r"(?:^|[/\\])\.\.(?:[/\\]|$)")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class HttpRequest(Struct, frozen=True, kw_only=True):
    method: str
    # Already percent-encoded, and to be sent exactly as it is.
    url: str
    headers: dict[str, str]
    body: bytes | None = None
    idempotency_header: str | None = None
    secrets: tuple[Secret, ...] = ()
    tls: Tls | None = None
    # With None, no header of its reply is for the agent.
    reply_headers: tuple[str, ...] | None = None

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
    default = "query" if upstream.method in QUERY_METHODS else "body"
    placed = _place(upstream, arguments, default)

    headers = dict(upstream.headers)
    configured = tuple(headers.items())
    if moved := upstream.credential_placement:
        configured += tuple(("secret", headers[name]) for name in moved)
        for key in (*placed["query"], *placed["body"]):
            refuse_overlap(key, key, tuple(moved))
        for name, at in moved.items():
            placed[at][name] = headers.pop(name)
    for name, value in placed["header"].items():
        if value is not None:
            headers[name] = _header_value(name, value)

    url = _fill(template, arguments | placed["path"] if placed["path"] else arguments)
    if query := urlencode(placed["query"], template.query_names):
        url += ("&" if "?" in url else "?") + query

    body, content_type = None, ""
    if any(getattr(place, "at", place) == "whole_body" for place in upstream.placement.values()):
        if placed["body"]:
            stray = min(placed["body"])
            raise Invalid(f"This tool has no place for the argument `{stray}`; leave it out")
        for name, value in placed["whole_body"].items():
            body, content_type = _encode_body(upstream, name, value)
    elif placed["body"] or default == "body":
        body, content_type = _encode_body(upstream, "body", placed["body"])
    if body is not None and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = content_type

    return HttpRequest(
        method=upstream.method,
        url=url,
        headers=headers,
        body=body,
        idempotency_header=upstream.idempotency_header,
        secrets=secrets_in(configured),
        tls=upstream.tls,
        reply_headers=upstream.reply_headers,
    )


def _place(
    upstream: HttpUpstream, arguments: dict[str, Any], default: str
) -> dict[str, dict[str, Any]]:
    """The values for each part of the request, by their names on the wire."""
    placed: dict[str, dict[str, Any]] = {at: {} for at in _LOCATIONS}
    in_url = upstream.template.names
    spelt: list[tuple[str, Any, Placement]] = []
    for name, value in arguments.items():
        place = upstream.placement.get(name)
        if isinstance(place, Placement):
            spelt.append((name, value, place))
        elif place or name not in in_url:
            placed[place or default][name] = value
    for name, value, place in spelt:
        if place.style != "explode" or not isinstance(value, dict):
            value = {place.name or name: styled(name, value, place.style)}
        # Or an unchecked value could stand in for the one that the schema and the policy saw.
        if twice := value.keys() & placed[place.at].keys():
            raise Invalid(f"The argument `{name}` sets `{min(twice)}`, which another also sets")
        placed[place.at] |= value
    return placed


def _fill(template: UrlTemplate, arguments: dict[str, Any]) -> str:
    url = template.start
    for name, literal in zip(template.names, template.literals[1:], strict=True):
        if arguments.get(name) is None:
            raise Invalid(f"The argument `{name}` is required: it is part of the tool's URL")
        text = scalar(name, arguments[name])
        if text in ("", ".", ".."):
            raise Invalid(f'The argument `{name}` goes in a URL, so it cannot be "", "." or ".."')
        # Encoding the slashes is not enough, since many proxies decode a path and resolve it.
        if "?" not in url and _CLIMBS.search(text):
            raise Invalid(f'The argument `{name}` goes in a path, so no part can be ".."')
        url += quote(text, safe="") + literal
    return url


def _header_value(name: str, value: Any) -> str:
    text = scalar(name, value)
    if _CONTROL.search(text):
        raise Invalid(
            f"The argument `{name}` goes in a header, so it cannot hold a line break "
            "or another control character"
        )
    text.encode()  # A lone surrogate must be refused now, not while sending.
    return text


def _encode_body(upstream: HttpUpstream, name: str, value: Any) -> tuple[bytes, str]:
    """The bytes, and their content type."""
    match upstream.body:
        case "json":
            return encode_json(value), "application/json"
        case "text":
            return scalar(name, value).encode(), "text/plain; charset=utf-8"
        case "binary":
            return from_base64(name, value), "application/octet-stream"
    if not isinstance(value, dict):
        raise Invalid(f"The argument `{name}` is sent as a form, so it must be an object")
    # Many servers merge a form into the query, so the URL's parameters are guarded here too.
    fixed = upstream.template.query_names
    if upstream.body == "multipart":
        return multipart(value, fixed)
    return urlencode(value, fixed).encode(), "application/x-www-form-urlencoded"


def _is_text(value: Any) -> bool:
    try:
        encode_json(value)
    except UnicodeEncodeError:
        return False
    return True
