"""The way out of a company's network: its proxy, and the certificates that it trusts."""

import json
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from tool_registry.upstreams.tls import Tls

FROM_ENVIRONMENT = "env"
_A_PROXY = "it must look like http://user:password@proxy.example.com:3128"


class Network:
    def __init__(
        self,
        proxy: str | None = None,
        ca_file: Path | None = None,
        environ: Mapping[str, str] | None = None,
    ) -> None:
        """Raises ValueError, whose words hold no password, if a proxy's address is none."""
        self._ca_file, self._exempt = ca_file, ""
        self._proxies = {
            scheme: _proxy_at(proxy)
            for scheme in ("http", "https")
            if proxy and proxy != FROM_ENVIRONMENT
        }
        if proxy == FROM_ENVIRONMENT:
            given = proxy_variables(environ or {})
            self._exempt = given.pop("NO_PROXY", "")
            for name, value in given.items():
                try:
                    address = _proxy_at(value if "://" in value else f"http://{value}")
                except ValueError as error:
                    raise ValueError(f"it follows {name}, and there {error}") from None
                self._proxies[name.removesuffix("_PROXY").lower()] = address
        self.context = lru_cache(256)(self._context)

    def proxy_for(self, url: URL) -> URL | None:
        proxy = self._proxies.get(url.scheme)
        return None if proxy is None or (self._exempt and self._is_exempt(url)) else proxy

    def options(self, url: str, tls: Tls | None = None) -> dict[str, Any]:
        """For a request by aiohttp's session, which may be redirected from HTTP to HTTPS."""
        return {"proxy": self.proxy_for(URL(url)), "ssl": self.context(tls)}

    def tls_for(self, url: URL, proxy: URL | None, tls: Tls | None) -> ssl.SSLContext | bool:
        """A context takes a while to make, so plain HTTP gets none."""
        is_secure = url.scheme == "https" or (proxy is not None and proxy.scheme == "https")
        return self.context(tls) if is_secure else True

    def _context(self, tls: Tls | None) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.set_alpn_protocols(["http/1.1"])
        # As Python 3.13 has it: a bundle may hold an intermediate, and not its root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if self._ca_file:
            Tls(ca=pem_in(self._ca_file)).add_to(context)
        if tls:
            tls.add_to(context)
        return context

    def _is_exempt(self, url: URL) -> bool:
        entries = [entry.strip().removeprefix("*.") for entry in self._exempt.split(",")]
        for entry in entries:
            with suppress(ValueError):
                if ip_address(url.host or "") in ip_network(entry.strip("[]"), strict=False):
                    return True
        return "*" in entries or bool(
            proxy_bypass_environment(f"{url.host}:{url.port}", {"no": ",".join(entries)})
        )


def proxy_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Those that are set. As for curl, the lower-case one wins."""
    names = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
    found = {name: environ.get(name.lower()) or environ.get(name) for name in names}
    return {name: value.strip() for name, value in found.items() if value}


def pem_in(path: Path) -> str:
    content = path.read_bytes()
    # Never empty, which would pass for no file at all.
    return content.decode(json.detect_encoding(content), errors="ignore") or "\n"


def _proxy_at(text: str) -> URL:
    with suppress(ValueError, IndexError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.port and url.path == "/":
            return url
    raise ValueError(_A_PROXY)
