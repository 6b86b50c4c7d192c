"""Reading a document from a file or a URL."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Any

import httpx

from policies.values.documents import unique_keys
from policies.values.errors import Invalid
from tool_registry.manifest_file import parse_document, read_bytes
from tool_registry.urls import parse_url

_MAX_BYTES = 64 * 2**20


def load(source: str, *, headers: dict[str, str], headers_for: str, timeout: float) -> Any:
    """`headers` go only to the origin `headers_for`."""
    if source.lower().startswith(("http://", "https://")):
        try:
            origin = parse_url(source.partition("#")[0]).origin
        except ValueError as error:
            raise Invalid(f"The document's {error}") from None
        content, media_type = _fetch(source, headers if origin == headers_for else {}, timeout)
        # The rest of a URL may hold a secret.
        label, is_json = f"The document at {origin}", "json" in media_type
    else:
        label, content = source, read_bytes(Path(source))
        is_json = source.lower().endswith(".json")
    document = _json(content, label) if is_json else parse_document(content, label)
    version = isinstance(document, dict) and document.get("openapi", document.get("swagger"))
    if not str(version).startswith(("2", "3")):
        raise Invalid(f"{label} is not OpenAPI: it has no `openapi: 3.x` or `swagger: 2.0`")
    return document


def _fetch(url: str, headers: dict[str, str], timeout: float) -> tuple[bytes, str]:
    failure = f"Cannot fetch the document from {httpx.URL(url).host}"
    content = bytearray()
    try:
        # A redirect could take the headers elsewhere.
        with httpx.stream(
            "GET", url, headers=headers, timeout=timeout, follow_redirects=not headers
        ) as response:
            if not response.is_success:
                raise Invalid(f"{failure}: it answered HTTP {response.status_code}")
            media_type = response.headers.get("content-type", "")
            if "html" in media_type:
                raise Invalid(f"{failure}: that is a web page; give the URL of the JSON or YAML")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _MAX_BYTES:
                    raise Invalid(f"{failure}: it is larger than {_MAX_BYTES} bytes")
    except httpx.HTTPError as error:
        raise Invalid(f"{failure}: {error or type(error).__name__}") from None
    return bytes(content), media_type


def _json(content: bytes, label: str) -> Any:
    """The YAML reader could do this too, but takes a hundred times as long."""
    try:
        return json.loads(
            content, parse_float=Decimal, parse_constant=str, object_pairs_hook=unique_keys
        )
    except Invalid as error:
        raise Invalid(f"{label}: {error}") from None
    except json.JSONDecodeError as error:
        raise Invalid(f"{label}, line {error.lineno}, column {error.colno}: {error.msg}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{label}, line {line}: {error.reason}; save it as UTF-8 text") from None
    except (RecursionError, ValueError):
        raise Invalid(f"{label} is nested too deeply, or has a number too long") from None
