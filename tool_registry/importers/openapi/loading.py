"""Reading a document from a file or a URL."""

import json
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx

from policies.values.documents import unique_keys
from policies.values.errors import Invalid
from tool_registry.manifest_file import parse_document, read_bytes
from tool_registry.upstreams.urls import parse_url

# Gives a client that can reach a URL, by whatever proxy and certificates that takes.
Connect = Callable[[str], httpx.Client]
_MAX_BYTES = 64 * 2**20


class Files:
    """A document, and the others in its folder or at its origin that it may refer to."""

    def __init__(
        self, source: str, *, headers: dict[str, str], headers_for: str, connect: Connect
    ) -> None:
        """`headers` go only to the origin `headers_for`."""
        self._headers, self._headers_for, self._connect = headers, headers_for, connect
        self._bytes_left = _MAX_BYTES
        if source.lower().startswith(("http://", "https://")):
            try:
                # The rest of a URL may hold a secret.
                label = f"The document at {parse_url(source.partition('#')[0]).origin}"
            except ValueError as error:
                raise Invalid(f"The document's {error}") from None
            self.address, self.document = self._fetch(source, label, may_move=True)
        else:
            self.address, label = Path(source).absolute().as_uri(), source
            self.document = _parsed(
                read_bytes(Path(source)), label, source.lower().endswith(".json")
            )
        found = self.document if isinstance(self.document, dict) else {}
        if not str(found.get("openapi", found.get("swagger"))).startswith(("2", "3")):
            raise Invalid(f"{label} is not OpenAPI: it has no `openapi: 3.x` or `swagger: 2.0`")

    def read(self, address: str) -> Any:
        own, other = urlsplit(self.address), urlsplit(address)
        if own.scheme != "file":
            if _origin(address) != _origin(self.address):
                raise Invalid("it is outside the document's origin, and is not fetched")
            return self._fetch(address, "it", may_move=False)[1]
        folder, path = Path(url2pathname(own.path)).parent.resolve(), Path(url2pathname(other.path))
        # Resolved, since a link can lead out of the folder too.
        if other[:2] != own[:2] or "\0" in str(path) or not path.resolve().is_relative_to(folder):
            raise Invalid("it is outside the document's folder, and is not fetched")
        return _parsed(read_bytes(path), path.name, path.suffix.lower() == ".json")

    def _fetch(self, url: str, label: str, *, may_move: bool) -> tuple[str, Any]:
        """Where it was found, and what it holds."""
        failure, content = f"Cannot fetch the document from {httpx.URL(url).host}", bytearray()
        headers = self._headers if _origin(url) == self._headers_for else {}
        try:
            # A redirect could take the headers elsewhere.
            with (
                self._connect(url) as client,
                client.stream(
                    "GET", url, headers=headers, follow_redirects=may_move and not headers
                ) as response,
            ):
                if not response.is_success:
                    raise Invalid(f"{failure}: it answered HTTP {response.status_code}")
                media_type = response.headers.get("content-type", "")
                if "html" in media_type:
                    raise Invalid(
                        f"{failure}: that is a web page; give the URL of the JSON or YAML"
                    )
                for chunk in response.iter_bytes():
                    content += chunk
                    self._bytes_left -= len(chunk)
                    if self._bytes_left < 0:
                        raise Invalid(f"{failure}: it is larger than {_MAX_BYTES} bytes")
        except httpx.HTTPError as error:
            raise Invalid(f"{failure}: {error or type(error).__name__}") from None
        return str(response.url), _parsed(bytes(content), label, "json" in media_type)


def _origin(url: str) -> str | None:
    try:
        return parse_url(url.partition("#")[0].replace(" ", "%20")).origin
    except ValueError:
        return None


def _parsed(content: bytes, label: str, is_json: bool) -> Any:
    return _json(content, label) if is_json else parse_document(content, label)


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
