"""The client's I/O: one driver that blocks, and one that awaits."""

import asyncio
import inspect
import os
import time
from collections.abc import Awaitable
from typing import Any, TypeVar

import httpx

from tiergate._steps import Invoke, Reply, Request, Sleep, Steps

T = TypeVar("T")

_CONNECT_SECONDS = 10
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


def http_options(url: str | None, token: str | None) -> dict[str, Any]:
    url = os.environ.get("TIERGATE_URL", "") if url is None else url
    token = (os.environ.get("TIERGATE_TOKEN", "") if token is None else token).strip()
    if not url.startswith(("http://", "https://")):
        raise ValueError("Give `url`, or set TIERGATE_URL, starting with http:// or https://")
    if not (token and token.isascii() and token.isprintable()):
        raise ValueError("Give `token`, or set TIERGATE_TOKEN, as `tiergate token` prints it")
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        "follow_redirects": False,
        # Slow calls must not queue the others. An idle connection is dropped before the server
        # drops it, or a request could fail in a way that looks as if it had landed.
        "limits": httpx.Limits(max_connections=None, keepalive_expiry=2),
    }


class Blocking:
    _http: httpx.Client

    def _block_on(self, steps: Steps[T]) -> T:
        outcome: Any = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            match step:
                case Sleep(seconds):
                    time.sleep(seconds)
                case Request():
                    try:
                        outcome = _reply(self._http.send(_build(self._http, step)))
                    except httpx.RequestError as error:
                        outcome = _fault(error)
                case Invoke(function):
                    try:
                        value = function()
                        if inspect.isawaitable(value):
                            value = asyncio.run(_finish(value))
                        outcome = value, None
                    except Exception as error:
                        outcome = None, error


class Awaiting:
    _http: httpx.AsyncClient

    async def _await(self, steps: Steps[T]) -> T:
        outcome: Any = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            match step:
                case Sleep(seconds):
                    await asyncio.sleep(seconds)
                case Request():
                    try:
                        outcome = _reply(await self._http.send(_build(self._http, step)))
                    except httpx.RequestError as error:
                        outcome = _fault(error)
                case Invoke():
                    outcome = await _invoke(step)


async def _invoke(step: Invoke) -> tuple[Any, Exception | None]:
    def attempt() -> Any:
        try:
            return step.function()
        except StopIteration as error:
            # A future cannot carry it, and would never finish.
            raise RuntimeError("The function raised StopIteration") from error

    try:
        direct = inspect.iscoroutinefunction(step.function)
        value = step.function() if direct else await asyncio.to_thread(attempt)
        return (await value if inspect.isawaitable(value) else value), None
    except Exception as error:
        return None, error


async def _finish(value: Awaitable[T]) -> T:
    return await value


def _build(http: httpx.Client | httpx.AsyncClient, step: Request) -> httpx.Request:
    timeout = httpx.Timeout(step.timeout, connect=_CONNECT_SECONDS)
    return http.build_request(
        step.method, step.path, content=step.body, headers=step.headers, timeout=timeout
    )


def _reply(response: httpx.Response) -> Reply:
    return Reply(f"HTTP {response.status_code}", response.status_code, response.content)


def _fault(error: httpx.RequestError) -> Reply:
    # Only its type: the text may quote an address or a header, and a model will read this.
    return Reply(type(error).__name__, sent=not isinstance(error, _NEVER_LEFT))
