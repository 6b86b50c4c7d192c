"""Where an HTTP tool lives, and where its arguments go in a request."""

import re
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import force_setattr

from policies.config.tiers import Seconds
from policies.config.tools import RESEND_SECONDS
from tool_registry.upstreams.oauth_client import OAuthClient
from tool_registry.upstreams.sigv4 import AwsSigning
from tool_registry.upstreams.tls import Tls
from tool_registry.upstreams.urls import UrlTemplate, parse_url

Location = Literal["query", "header", "body", "whole_body", "path"]

SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|"}
_STYLES = (*SEPARATORS, "explode", "indexed", "json", "file")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
QUERY_METHODS = frozenset({"GET", "HEAD", "DELETE"})
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
# These frame or route the message, so only the HTTP client may set them.
RESERVED_HEADERS = frozenset(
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


class Placement(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    at: Location = field(name="in")
    # Its name on the wire, if not the argument's.
    name: str | None = None
    style: str | None = None

    def __post_init__(self) -> None:
        if self.style not in (None, *_STYLES):
            raise ValueError(f"`style` must be one of {', '.join(_STYLES)}")
        if self.at in ("path", "whole_body") and self.name is not None:
            raise ValueError(f"an argument in the {self.at} has no `name` on the wire")
        if self.style == "explode" and self.at not in ("query", "body"):
            raise ValueError("only an argument in the query or the body can `explode`")
        if self.style == "indexed" and self.at not in ("query", "body"):
            raise ValueError("only an argument in the query or the body can be `indexed`")


Place = Location | Placement


class HttpUpstream(
    Struct, frozen=True, kw_only=True, tag="http", tag_field="kind", forbid_unknown_fields=True
):
    url: str
    method: str = "POST"
    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None
    sigv4: AwsSigning | None = None
    tls: Tls | None = None
    idempotency_header: str | None = None
    # How long the upstream remembers a key.
    key_seconds: Seconds = RESEND_SECONDS
    body: Literal["json", "form", "multipart", "text", "binary"] = "json"
    placement: dict[str, Place] = {}
    # Entries of `headers` that the upstream wants elsewhere. There they are kept secret.
    credential_placement: dict[str, Literal["query", "body"]] = {}
    # Headers of its reply that the agent gets, beside the usual ones.
    reply_headers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "method", self.method.upper())
        if self.method not in _METHODS:
            raise ValueError(f"`method` must be one of {', '.join(_METHODS)}")
        parse_url(self.url)
        self._check_headers()
        self._check_placement()
        self._check_body()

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
        if self.sigv4 is not None:
            uses.append(("sigv4", "Authorization"))
        if self.idempotency_header is not None:
            uses.append(("idempotency_header", self.idempotency_header))
        uses += [("placement", wire) for _, at, wire in self._places() if at == "header"]
        set_by: dict[str, str] = {}
        for key, name in uses:
            if not HEADER_NAME.fullmatch(name):
                # Past the first odd character may be a value, as in "Authorization: Bearer ...".
                start = re.split(r"[^\w-]", name, maxsplit=1, flags=re.ASCII)[0]
                raise ValueError(f"`{key}` has an invalid header name, starting {start!r}")
            if name.lower() in RESERVED_HEADERS:
                raise ValueError(f"`{key}` cannot set {name}, which belongs to the connection")
            if earlier := set_by.get(name.lower()):
                raise ValueError(f"`{key}` sets the header {name}, which `{earlier}` also sets")
            set_by[name.lower()] = key
        for name in self.reply_headers:
            if not HEADER_NAME.fullmatch(name):
                raise ValueError("`reply_headers` takes the names of headers")
            if "cookie" in name.lower():
                raise ValueError(f"`reply_headers` cannot name {name}: no cookie reaches an agent")
        for name, value in self.headers.items():
            if not _HEADER_VALUE.fullmatch(value):
                raise ValueError(f"the header {name} must be printable ASCII, with no line break")

    def _check_placement(self) -> None:
        taken: dict[tuple[str, str], str] = {}
        for name, at, wire in self._places():
            if at == "query" and wire in self.template.query_names:
                raise ValueError(f"`placement` puts {wire} in the query, where `url` has it")
            if at == "path" and name not in self.template.names:
                raise ValueError(f"`placement` puts {name} in the path, but `url` lacks it")
            if (other := taken.setdefault((at, wire), name)) != name:
                raise ValueError(f"`placement` sends both {other} and {name} as {wire}")
        if missing := self.credential_placement.keys() - self.headers.keys():
            raise ValueError(f"`credential_placement` names {min(missing)}, which `headers` lacks")

    def _check_body(self) -> None:
        places = [at for _, at, _ in self._places()] + list(self.credential_placement.values())
        if "whole_body" in places and places.count("whole_body") + places.count("body") > 1:
            raise ValueError("`placement` can put nothing else in the body beside a `whole_body`")
        if self.body in ("text", "binary") and "whole_body" not in places:
            raise ValueError(f"a {self.body} `body` needs an argument placed as the `whole_body`")
        if self.body == "multipart" and "content-type" in map(str.lower, self.headers):
            raise ValueError("a multipart `body` sets its own Content-Type")
        for name, place in self.placement.items():
            if isinstance(place, str) or place.style != "file":
                continue
            if (self.body, place.at) != ("multipart", "body"):
                raise ValueError(f"`placement` makes {name} a file, which needs a multipart `body`")

    def _places(self) -> list[tuple[str, Location, str]]:
        """Each placed argument, where it goes, and under what name."""
        return [
            (name, place, name) if isinstance(place, str) else (name, place.at, place.name or name)
            for name, place in self.placement.items()
        ]
