"""aiohttp's connections and parser, without its session.

A session resends some requests by itself, and writes a body a turn of the event loop later.
Neither suits a request that may leave only once, and only before its deadline.
"""

import ssl
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from aiohttp.helpers import TimerNoop
from aiohttp.http import StreamWriter
from multidict import CIMultiDict
from yarl import URL

from gateway.upstreams.failures import Attempt, Handler

_DEFAULT_HEADERS = CIMultiDict({"User-Agent": "tiergate", "Accept-Encoding": "gzip, deflate"})
# A server may answer before it has taken a larger body, whose rest would hold up the next request.
_LARGEST_BEFORE_REUSE = 64 * 2**10
_NO_TIMEOUT, _NO_TIMER = aiohttp.ClientTimeout(), TimerNoop()


class Pool(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(limit=0, **options)
        self._factory = cast(Any, partial(Handler, loop=self._loop))

    def prepare(
        self,
        method: str,
        url: URL,
        given: Mapping[str, str],
        body: bytes | None,
        *,
        proxy: URL | None,
        tls: ssl.SSLContext | bool,
    ) -> aiohttp.ClientRequest:
        headers = _DEFAULT_HEADERS.copy()
        # One by one, so that the last spelling of a name wins.
        for name, value in given.items():
            headers[name] = value
        if body is not None:
            headers["Content-Length"] = str(len(body))
        if method in aiohttp.ClientRequest.POST_METHODS:
            headers.setdefault("Content-Type", "application/octet-stream")
        return aiohttp.ClientRequest(
            method,
            url,
            headers=headers,
            loop=self._loop,
            ssl=tls,
            proxy=proxy,
            proxy_headers=_DEFAULT_HEADERS.copy() if proxy else None,
        )

    async def send(
        self, request: aiohttp.ClientRequest, body: bytes, attempt: Attempt
    ) -> aiohttp.ClientResponse:
        """Returns once the head of the response has come."""
        connection = await self.connect(request, [], _NO_TIMEOUT)
        # A process that wakes from a freeze runs what was ready before any timer that has passed.
        # By then a person may have said that the call never happened.
        if time.monotonic() >= attempt.deadline:
            connection.release()
            raise TimeoutError
        handler = attempt.handler = cast(Handler, connection.protocol)
        try:
            if len(body) > _LARGEST_BEFORE_REUSE:
                handler.force_close()
            handler.set_response_params(
                skip_payload=request.method == "HEAD", read_until_eof=True, max_field_size=65536
            )
            url, writer = request.url, StreamWriter(handler, self._loop)
            # A proxy that is not asked for a tunnel has to be told the host.
            target = str(url) if request.proxy and not request.is_ssl() else url.raw_path_qs
            # Neither of these waits, and the two make one write to the socket.
            await writer.write_headers(f"{request.method} {target} HTTP/1.1", request.headers)
            await writer.write(body, drain=False)
            return await self._response_to(request, writer).start(connection)
        except BaseException:
            # Closing alone would go on sending whatever the server has not taken yet.
            handler.abort()
            connection.close()
            raise

    def _response_to(
        self, request: aiohttp.ClientRequest, writer: AbstractStreamWriter
    ) -> aiohttp.ClientResponse:
        return aiohttp.ClientResponse(
            request.method,
            request.url,
            writer=None,
            continue100=None,
            timer=_NO_TIMER,
            request_info=request.request_info,
            traces=[],
            loop=self._loop,
            session=cast(Any, None),
            stream_writer=writer,
        )
