"""Where an HTTP tool lives, and where its arguments go in a request."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from tool_registry.oauth_client import OAuthClient
from tool_registry.urls import UrlTemplate, parse_url

Place = Literal["query", "header", "body", "whole_body"]

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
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


class HttpUpstream(
    Struct, frozen=True, kw_only=True, tag="http", tag_field="kind", forbid_unknown_fields=True
):
    url: str
    method: str = "POST"
    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None
    idempotency_header: str | None = None
    body: Literal["json", "form"] = "json"
    placement: dict[str, Place] = {}

    def __post_init__(self) -> None:
        force_setattr(self, "method", self.method.upper())
        if self.method not in _METHODS:
            raise ValueError(f"`method` must be one of {', '.join(_METHODS)}")
        parse_url(self.url)
        self._check_headers()
        self._check_placement()

    def __repr__(self) -> str:
        """Without the headers, which hold credentials."""
        return f"<HttpUpstream {self.method} {self.url}>"

    @property
    def template(self) -> UrlTemplate:
        return parse_url(self.url)

    @property
    def origin(self) -> str:
        """Scheme, host and port, spelt one way: lower case, and without a default port."""
        return self.template.origin

    def _check_headers(self) -> None:
        uses = [("headers", name) for name in self.headers]
        if self.oauth is not None:
            uses.append(("oauth", "Authorization"))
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
