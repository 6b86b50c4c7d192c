"""Where an HTTP tool lives, and where its arguments go in a request."""

import re
from functools import lru_cache
from typing import Literal
from urllib.parse import quote, unquote_plus

from msgspec import Struct
from msgspec.structs import force_setattr
from yarl import URL

Place = Literal["query", "header", "body", "whole_body"]

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_URL_PARTS = re.compile(r"(https?://[^/?]*)(.*)", re.IGNORECASE)
_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f.]*:[0-9a-f:.]+", re.ASCII)
_PLACEHOLDER = re.compile(r"\{([^{}/?&=]+)\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
# These frame or route the message, so only the HTTP client may set them.
_RESERVED_HEADERS = frozenset(
    {
        "connection",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)


class UrlTemplate(Struct, frozen=True):
    origin: str
    # The path and query: one more percent-encoded literal than there are names to go between.
    literals: tuple[str, ...]
    names: tuple[str, ...]
    query_names: tuple[str, ...]


class HttpUpstream(
    Struct, frozen=True, kw_only=True, tag="http", tag_field="kind", forbid_unknown_fields=True
):
    url: str
    method: str = "POST"
    headers: dict[str, str] = {}
    idempotency_header: str | None = None
    body: Literal["json", "form"] = "json"
    placement: dict[str, Place] = {}

    def __post_init__(self) -> None:
        force_setattr(self, "method", self.method.upper())
        if self.method not in _METHODS:
            raise ValueError(f"`method` must be one of {', '.join(_METHODS)}")
        _parse_url(self.url)
        self._check_headers()
        self._check_placement()

    def __repr__(self) -> str:
        """Without the headers, which hold credentials."""
        return f"<HttpUpstream {self.method} {self.url}>"

    @property
    def template(self) -> UrlTemplate:
        return _parse_url(self.url)

    @property
    def origin(self) -> str:
        """Scheme, host and port, spelt one way: lower case, and without a default port."""
        return self.template.origin

    def _check_headers(self) -> None:
        uses = [("headers", name) for name in self.headers]
        if self.idempotency_header is not None:
            uses.append(("idempotency_header", self.idempotency_header))
        uses += [("placement", name) for name, at in self.placement.items() if at == "header"]
        set_by: dict[str, str] = {}
        for field, name in uses:
            if not _HEADER_NAME.fullmatch(name):
                # Past the first odd character may be a value, as in "Authorization: Bearer ...".
                start = re.split(r"[^\w-]", name, maxsplit=1, flags=re.ASCII)[0]
                raise ValueError(f"`{field}` has an invalid header name, starting {start!r}")
            if name.lower() in _RESERVED_HEADERS:
                raise ValueError(f"`{field}` cannot set {name}, which belongs to the connection")
            if earlier := set_by.get(name.lower()):
                raise ValueError(f"`{field}` sets the header {name}, which `{earlier}` also sets")
            set_by[name.lower()] = field
        for name, value in self.headers.items():
            if not _HEADER_VALUE.fullmatch(value):
                raise ValueError(f"the header {name} must be printable ASCII, with no line break")

    def _check_placement(self) -> None:
        places = list(self.placement.values())
        if "whole_body" in places and places.count("whole_body") + places.count("body") > 1:
            raise ValueError("`placement` can put nothing else in the body beside a `whole_body`")
        for name in self.template.query_names:
            if self.placement.get(name) == "query":
                raise ValueError(f"`placement` puts {name} in the query, where `url` has it")


@lru_cache(maxsize=4096)
def _parse_url(url: str) -> UrlTemplate:
    if not url.isprintable() or " " in url or "\\" in url:
        raise ValueError("`url` must have no space, backslash or control character")
    if not (parts := _URL_PARTS.fullmatch(url)):
        raise ValueError("`url` must start with http:// or https://")
    if "#" in url:
        raise ValueError("`url` must have no #fragment; write a literal # as %23")
    origin, target = _parse_origin(parts[1]), "/" + parts[2].removeprefix("/")
    pieces = _PLACEHOLDER.split(target)
    if any("{" in literal or "}" in literal for literal in pieces[::2]):
        raise ValueError("`url` has unbalanced or empty braces; a placeholder looks like {name}")
    query_names = [pair.partition("=")[0] for pair in target.partition("?")[2].split("&") if pair]
    if any("{" in name for name in query_names):
        raise ValueError("`url` can have a placeholder as a query parameter's value, not its name")
    return UrlTemplate(
        origin=origin,
        literals=tuple(quote(literal, safe="%/?:@!$&'()*+,;=[]") for literal in pieces[::2]),
        names=tuple(pieces[1::2]),
        query_names=tuple(map(unquote_plus, query_names)),
    )


def _parse_origin(text: str) -> str:
    if "@" in text:
        raise ValueError("`url` must have no user or password; put credentials in `headers`")
    if "{" in text or "}" in text:
        raise ValueError("`url` can have a placeholder in its path or query, not its host or port")
    try:
        origin = URL(text).origin()
        if _HOST.fullmatch(origin.raw_host or "") and origin.port:
            return str(origin)
    except ValueError:
        pass
    raise ValueError("`url` has an invalid host or port")
