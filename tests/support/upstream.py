"""A scripted upstream on loopback, which records what reaches it.

async with Upstream() as upstream:
    upstream.script("/pay", reply(503), reply(json={"paid": True}))
    ...
    assert len(upstream.seen("/pay")) == 2
"""

import asyncio
import json as jsonlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from ssl import SSLContext
from typing import Any, Self

from aiohttp import web

Step = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
_NO_JSON: Any = object()


@dataclass(frozen=True)
class Received:
    method: str
    path: str
    # The path and query as they were on the wire, still percent-encoded.
    target: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes
    client_port: int

    @property
    def json(self) -> Any:
        return jsonlib.loads(self.body) if self.body else None


def reply(
    status: int = 200,
    *,
    json: Any = _NO_JSON,
    body: bytes | str = b"",
    headers: Mapping[str, str] | None = None,
    delay: float = 0,
    until: asyncio.Event | None = None,
) -> Step:
    """Answer, once `until` is set and `delay` seconds have passed."""
    content = body if json is _NO_JSON else jsonlib.dumps(json)
    content_type = "text/plain" if json is _NO_JSON else "application/json"

    async def step(request: web.BaseRequest) -> web.StreamResponse:
        if until:
            await until.wait()
        await asyncio.sleep(delay)
        response = web.Response(
            status=status,
            body=content.encode() if isinstance(content, str) else content,
            headers=headers,
        )
        response.headers.setdefault("Content-Type", content_type)
        return response

    return step


def reset(*, after: bytes = b"") -> Step:
    """Read the request, write the raw bytes `after`, and drop the connection."""

    async def step(request: web.BaseRequest) -> web.StreamResponse:
        request.transport.write(after)
        request.transport.close()
        return web.Response()

    return step


def hang(*, after: bytes = b"") -> Step:
    """Read the request, write the raw bytes `after`, and say no more."""

    async def step(request: web.BaseRequest) -> web.StreamResponse:
        request.transport.write(after)
        return await asyncio.Future()

    return step


class Upstream:
    """A path with no script answers 200 with `{"n": <requests so far>}`."""

    url: str

    def __init__(self, port: int = 0, tls: SSLContext | None = None) -> None:
        self._port, self._tls = port, tls
        self.requests: list[Received] = []
        self._scripts: dict[str, list[Step]] = {}
        self._arrival = asyncio.Condition()

    async def __aenter__(self) -> Self:
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(
            self._runner, "127.0.0.1", self._port, backlog=1024, ssl_context=self._tls
        ).start()
        self.url = f"http{'s' * bool(self._tls)}://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._runner.cleanup()

    def script(self, path: str, *replies: Step) -> None:
        """Answer `path` with these in order. The last one repeats."""
        self._scripts[path] = list(replies)

    def seen(self, path: str) -> list[Received]:
        return [request for request in self.requests if request.path == path]

    async def wait_for(self, path: str, count: int = 1, *, timeout: float = 30) -> None:
        async with asyncio.timeout(timeout), self._arrival:
            await self._arrival.wait_for(lambda: len(self.seen(path)) >= count)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        client_port = request.transport.get_extra_info("peername")[1]
        body = await request.content.read()
        self.requests.append(
            Received(
                method=request.method,
                path=request.path,
                target=request.raw_path,
                query=request.query,
                headers=request.headers,
                body=body,
                client_port=client_port,
            )
        )
        steps = self._scripts.get(request.path) or [reply(json={"n": len(self.requests)})]
        step = steps.pop(0) if len(steps) > 1 else steps[0]
        async with self._arrival:
            self._arrival.notify_all()
        return await step(request)
