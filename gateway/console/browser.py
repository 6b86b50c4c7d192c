"""What keeps a browser safe: response headers, cookies, and where it may be sent."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from litestar import Response
from litestar.response import Stream

from gateway.api.requests import AnyRequest, services_of
from policies.values.errors import Forbidden

HOME = "/console"
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}
_OWN_PAGE = re.compile(r"/console([/?][!-\[\]-~]{0,2000})?")


def own_page(target: str | None) -> str:
    """`target` if it is one of the console's, so that no link can send a person elsewhere."""
    return target if target and _OWN_PAGE.fullmatch(target) else HOME


def address(request: AnyRequest) -> str:
    """The path and query of the page that was asked for, or that a form was sent from."""
    if request.method != "GET":
        referrer = re.sub(r"^\w+://[^/]*", "", request.headers.get("referer", ""))
        return own_page(request.state.get("form", {}).get("then", referrer))
    asked = request.scope["raw_path"] + b"?" + request.scope["query_string"]
    return own_page(asked.decode("latin-1").removesuffix("?"))


def way_back(request: AnyRequest) -> str | None:
    """The list, with its filter, that led to this page."""
    back = dict(parse_qsl(urlsplit(address(request)).query)).get("back")
    return back and own_page(back)


def origin(request: AnyRequest) -> str:
    if public_url := services_of(request).settings.public_url:
        return public_url.rstrip("/")
    scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else request.url.scheme
    return f"{scheme}://{request.headers.get('host', '')}"


def check_same_origin(request: AnyRequest) -> None:
    """The browser's own word on where a form came from. It also covers signing in."""
    if site := request.headers.get("sec-fetch-site"):
        ours = site == "same-origin"
    else:
        hosts = (None, request.headers.get("host"), urlsplit(origin(request)).netloc)
        sender = request.headers.get("origin")
        ours = (sender and sender.rpartition("://")[2]) in hosts
    if not ours:
        raise Forbidden("This form was sent from another site, so nothing was done")


def redirect(to: str) -> Response[Any]:
    return Response(
        b"", status_code=303, media_type="text/html", headers=HEADERS | {"location": to}
    )


def download(lines: AsyncIterator[bytes], name: str) -> Stream:
    name = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    headers = HEADERS | {"content-disposition": f'attachment; filename="{name}"'}
    return Stream(lines, media_type="application/jsonl", headers=headers)


class Cookie:
    """Out of reach of scripts. `Lax`, since people arrive by links in chat and in mail."""

    def __init__(self, name: str) -> None:
        self._name = f"tiergate_{name}"

    def read(self, request: AnyRequest) -> str:
        try:
            stored = request.cookies.get(self._place(request)["key"], "")
            return urlsafe_b64decode(stored + "==").decode()
        except ValueError:
            return ""

    def write(self, request: AnyRequest, response: Response[Any], text: str, seconds: int) -> None:
        stored = urlsafe_b64encode(text.encode()).decode().rstrip("=")
        response.set_cookie(
            value=stored, max_age=seconds, httponly=True, samesite="lax", **self._place(request)
        )

    def clear(self, request: AnyRequest, response: Response[Any]) -> None:
        self.write(request, response, "", 0)

    def _place(self, request: AnyRequest) -> dict[str, Any]:
        if origin(request).startswith("https:"):
            # With this prefix, no other subdomain can plant one.
            return {"key": f"__Host-{self._name}", "path": "/", "secure": True}
        return {"key": self._name, "path": HOME}
