"""aiohttp's connections and parser, without its session.

A session resends some requests by itself, and writes a body a turn of the event loop later.
Neither suits a request that may leave only once, and only before its deadline.
"""

import ssl
import time
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, cast

import aiohttp
from aiohttp.helpers import parse_mimetype
from aiohttp.http import StreamWriter
from msgspec import Struct
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from gateway.upstreams.failures import Attempt, Handler

_DEFAULT_HEADERS = {"User-Agent": "tiergate", "Accept-Encoding": "gzip, deflate"}
# A server may answer before it has taken a larger body, whose rest would hold up the next request.
_LARGEST_BEFORE_REUSE = 64 * 2**10
_NO_TIMEOUT = aiohttp.ClientTimeout()


class Response(Struct):
    status: int
    headers: CIMultiDictProxy[str]
    content: aiohttp.StreamReader
    # Does nothing once the content has ended, as its connection is then back in the pool.
    close: Callable[[], None]

    # aiohttp's own two go by the parser for email, which raises on some parameters.
    @property
    def media_type(self) -> str:
        if (given := self.headers.get("Content-Type")) is None:
            return ""
        kind = given.partition(";")[0].strip().lower()
        return kind if kind.count("/") == 1 else "application/octet-stream"

    @property
    def charset(self) -> str | None:
        return parse_mimetype(self.headers.get("Content-Type", "")).parameters.get("charset")


class Pool(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(limit=0, **options)
        self._factory = cast(Any, partial(Handler, loop=self._loop))
        self.route = lru_cache(1024)(self._route)

    def _route(
        self, scheme: str, authority: str, proxy: URL | None, tls: ssl.SSLContext | bool
    ) -> aiohttp.ClientRequest:
        """The way to a server, and the headers that every request to it has."""
        origin = URL.build(scheme=scheme, authority=authority, encoded=True)
        # aiohttp would add the host after the first use, and so not find that connection again.
        for_proxy = {**_DEFAULT_HEADERS, "Host": origin.host_port_subcomponent or ""}
        return aiohttp.ClientRequest(
            "GET",
            origin,
            headers=_DEFAULT_HEADERS,
            loop=self._loop,
            ssl=tls,
            proxy=proxy,
            proxy_headers=for_proxy,
        )

    async def send(
        self,
        route: aiohttp.ClientRequest,
        method: str,
        url: URL,
        given: Mapping[str, str],
        body: bytes | None,
        attempt: Attempt,
    ) -> Response:
        """Returns once the head of the response has come."""
        connection = await self.connect(route, [], _NO_TIMEOUT)
        # A process that wakes from a freeze runs what was ready before any timer that has passed.
        # By then a person may have said that the call never happened.
        if time.monotonic() >= attempt.deadline:
            connection.release()
            raise TimeoutError
        handler = attempt.handler = cast(Handler, connection.protocol)
        try:
            if len(body or b"") > _LARGEST_BEFORE_REUSE:
                handler.force_close()
            handler.set_response_params(
                skip_payload=method == "HEAD", read_until_eof=True, max_field_size=65536
            )
            # A proxy that is not asked for a tunnel has to be told the host.
            by_name = route.proxy is not None and not route.is_ssl()
            target = str(url.with_fragment(None)) if by_name else url.raw_path_qs
            # Neither of these waits, and the two make one write to the socket.
            writer = StreamWriter(handler, self._loop)
            headers = _headers(route, method, given, body)
            await writer.write_headers(f"{method} {target} HTTP/1.1", headers)
            await writer.write(body or b"", drain=False)
            head, content = await handler.read()
            while 100 <= head.code < 200 and head.code != 101:
                head, content = await handler.read()
        except BaseException:
            # Closing alone would go on sending whatever the server has not taken yet.
            handler.abort()
            connection.close()
            raise
        content.on_eof(connection.release)
        return Response(head.code, head.headers, content, connection.close)


def _headers(
    route: aiohttp.ClientRequest, method: str, given: Mapping[str, str], body: bytes | None
) -> CIMultiDict[str]:
    headers = route.headers.copy()
    # One by one, so that the last spelling of a name wins.
    for name, value in given.items():
        headers[name] = value
    if body is not None or method not in route.GET_METHODS:
        headers["Content-Length"] = str(len(body or b""))
    if method in route.POST_METHODS:
        headers.setdefault("Content-Type", "application/octet-stream")
    return headers
