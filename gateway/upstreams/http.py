"""Send an HTTP request at most once, and know whether it left."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Self

import aiohttp
from cachetools import TTLCache
from yarl import URL

from gateway.network import Network
from gateway.upstreams.event_stream import EventStream
from gateway.upstreams.failures import PROXY_WANTS_A_PASSWORD, Attempt, describe
from gateway.upstreams.hosts import HostRules
from gateway.upstreams.http_request import HttpRequest
from gateway.upstreams.pool import Pool, Response
from gateway.upstreams.scrubbing import scrub
from policies.replies.body import as_utf8
from policies.replies.reply import PASSED_HEADERS, TELLING_HEADERS, Fault, Reply

# A request that crosses the server's closing of an idle connection looks like one that was cut
# off. A safe tool is just sent again, but any other would end as `outcome_unknown`, so those
# reuse a connection only within a second. Common servers wait two or more.
_IDLE_SECONDS_IF_SAFE = {True: 15.0, False: 1.0}
_LONGEST_HEADER = 8192
_LOOKUP_SECONDS, _REMEMBERED_SECONDS = 2, 30
_attempt: ContextVar[Attempt] = ContextVar("attempt")


class HttpSender:
    def __init__(
        self, hosts: HostRules, network: Network | None = None, *, max_result_bytes: int
    ) -> None:
        self._hosts, self._network = hosts, network or Network()
        self._addresses: TTLCache[str, list[str]] = TTLCache(4096, _REMEMBERED_SECONDS)
        self._max_result_bytes = max_result_bytes

    async def __aenter__(self) -> Self:
        self._pools = {
            safe: Pool(keepalive_timeout=seconds, socket_factory=self._open_socket)
            for safe, seconds in _IDLE_SECONDS_IF_SAFE.items()
        }
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for pool in self._pools.values():
            await pool.close()

    async def send(
        self,
        request: HttpRequest,
        *,
        key: str = "",
        timeout_seconds: float,
        safe: bool,
        is_answer: Callable[[bytes], bool] | None = None,
        time_limit: Callable[[float], asyncio.Timeout] = asyncio.timeout,
    ) -> Reply:
        """Every failure comes back as a `Reply`. Redirects are reported, not followed.

        `is_answer` is shown each event of an event stream. The first that it takes is the body.
        """
        url = URL(request.url, encoded=True)
        proxy = self._network.proxy_for(url)
        attempt = Attempt(
            url.raw_host or "", time.monotonic() + timeout_seconds, by_proxy=proxy is not None
        )
        if refusal := self._hosts.refusal(attempt.host):
            return Reply(fault=Fault.HOST_DENIED, cause=refusal)
        _attempt.set(attempt)
        headers = request.headers
        if request.idempotency_header:
            headers = {**headers, request.idempotency_header: key}

        response, body = None, bytearray()
        fault, cause, limit, lingers = None, "", self._max_result_bytes, False
        try:
            async with time_limit(timeout_seconds):
                if proxy and (refusal := await self._refusal_by_proxy(attempt.host)):
                    return Reply(fault=Fault.HOST_DENIED, cause=refusal)
                pool, tls = self._pools[safe], self._network.tls_for(url, proxy, request.tls)
                route = pool.route(url.scheme, url.raw_authority, proxy, tls)
                response = await pool.send(
                    route, request.method, url, headers, request.body, attempt
                )
                if is_answer and response.media_type == "text/event-stream":
                    body += await self._read_events(response, request, is_answer)
                    lingers = not response.content.is_eof()
                else:
                    while len(body) <= limit and (chunk := await response.content.readany()):
                        body += chunk
                if len(body) > limit:
                    del body[limit:]
                    fault, cause = Fault.TOO_LARGE, f"{limit} bytes"
        except Exception as error:
            await asyncio.sleep(0)  # A connection that has just been lost reports why.
            fault, cause = describe(error, attempt, timeout_seconds, answered=response is not None)
        finally:
            if response is not None and lingers and fault is None:
                # The stream's end is usually right behind, and then its connection can be reused.
                asyncio.get_running_loop().call_later(1, response.close)
            elif response is not None:
                response.close()

        if response is None:
            return Reply(fault=fault, cause=cause)
        if proxy and response.status == 407 and url.scheme == "http":
            return Reply(fault=Fault.BARRED, cause=PROXY_WANTS_A_PASSWORD)
        given = response.headers
        data, kind = bytes(body), response.media_type
        # Before its secrets are looked for, which are spelt otherwise in UTF-16.
        if (charset := response.charset) and charset.lower() != "utf-8":
            data = as_utf8(data, kind, charset)
        return Reply(
            status=response.status,
            headers={
                name: _scrub_header(value, request)
                for name in filter(given.__contains__, TELLING_HEADERS)
                if (value := given[name])
            },
            passed_headers=_passed_headers(response, request),
            body=scrub(data, request.secrets, cut=fault is not None),
            media_type=kind,
            path=url.raw_path,
            fault=fault,
            cause=cause,
        )

    async def _refusal_by_proxy(self, host: str) -> str | None:
        """The proxy dials it, so its name is looked up here only to be judged."""
        if (addresses := self._addresses.get(host)) is None:
            addresses = []
            with suppress(OSError, UnicodeError):
                async with asyncio.timeout(_LOOKUP_SECONDS):
                    found = await asyncio.get_running_loop().getaddrinfo(host, None)
                addresses = list({str(each[4][0]) for each in found})
            self._addresses[host] = addresses
        return self._hosts.refusal_by_addresses(host, addresses)

    async def _read_events(
        self,
        response: Response,
        request: HttpRequest,
        is_answer: Callable[[bytes], bool],
    ) -> bytes:
        events = EventStream()
        while chunk := await response.content.readany():
            for event in events.feed(chunk):
                if is_answer(scrub(event, request.secrets)):
                    return event
            if events.unfinished_size > self._max_result_bytes + len("data:"):
                return events.unfinished
        raise aiohttp.ClientPayloadError

    def _open_socket(self, address_info: aiohttp.AddrInfoType) -> socket.socket:
        """Sees every address that is dialled, where a resolver would miss the literal ones."""
        family, kind, protocol, _, address = address_info
        attempt = _attempt.get()
        if not attempt.by_proxy and (refusal := self._hosts.refusal(attempt.host, str(address[0]))):
            attempt.refusal = refusal
            raise PermissionError(refusal)
        attempt.dialled = True
        return socket.socket(family, kind, protocol)


def _passed_headers(response: Response, request: HttpRequest) -> dict[str, str]:
    if request.reply_headers is None:
        return {}
    names = list(request.reply_headers)
    # The address of a redirect often holds a signature or a token.
    if response.status < 300:
        usual = filter(None, map(PASSED_HEADERS.get, map(str.lower, response.headers)))
        names += [name for name in usual if name.lower() not in map(str.lower, names)]
    return {
        name: _scrub_header(", ".join(response.headers.getall(name)), request)[:_LONGEST_HEADER]
        for name in names
        if name in response.headers
    }


def _scrub_header(value: str, request: HttpRequest) -> str:
    return scrub(value.encode(errors="replace"), request.secrets).decode(errors="replace")
