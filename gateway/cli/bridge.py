"""Carries a stdio client's messages to `/mcp` and back. A request goes on byte for byte."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from mcp.shared import inbound
from mcp.types import HEADER_MISMATCH, INTERNAL_ERROR, PROTOCOL_VERSION_META_KEY

from gateway.mcp.messages import Message
from gateway.mcp.results import failure
from policies.replies import body
from policies.replies.advice import CHECK_FIRST
from policies.values.envelope import Envelope, Executed, Status, answer
from policies.values.errors import Refused

# Together, less than the 5 s that the least patient client waits.
_PAUSES = (0.25, 0.5, 1, 1.5)
_NEVER_LEFT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, Refused)
_MAX_EVENT_BYTES = 2**30


class _Unanswered(Exception):
    def __init__(self, envelope: Envelope) -> None:
        self.envelope = envelope


@dataclass
class Bridge:
    # The URL and token. Asked for each request, since a local gateway can come back elsewhere.
    locate: Callable[[], tuple[str, str]]
    write: Callable[[bytes], None]
    warn: Callable[[str], None]
    _negotiated: str = ""
    _in_flight: dict[str | int, asyncio.Task[None]] = field(default_factory=dict)
    _mirrored: dict[str, dict[tuple[str, ...], str]] = field(default_factory=dict)

    async def run(self, read_line: Callable[[], bytes]) -> None:
        """Until the input ends and every request has its answer."""
        # Idle connections go before the gateway drops them, which would leave a call in doubt.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
        timeout = aiohttp.ClientTimeout(sock_connect=5)
        async with (
            aiohttp.ClientSession(connector=connector, timeout=timeout) as self._http,
            asyncio.TaskGroup() as tasks,
        ):
            while line := await asyncio.to_thread(read_line):
                message = Message.roughly(line)
                if message.method == "notifications/cancelled":
                    self._cancel(body.field(message.document, "params", "requestId"))
                elif not line.isspace():
                    task = tasks.create_task(self._carry(line, message))
                    if message.id is not None:
                        self._in_flight[message.id] = task

    def _cancel(self, request_id: Any) -> None:
        if isinstance(request_id, str | int) and (task := self._in_flight.pop(request_id, None)):
            task.cancel()

    async def _carry(self, line: bytes, message: Message) -> None:
        try:
            text, reply = await self._ask(line, message)
            if message.is_call and body.field(reply.document, "error", "code") == HEADER_MISMATCH:
                await self._learn_mirrored_arguments(message)
                text, reply = await self._ask(line, message)
        except _Unanswered as problem:
            self.warn(str(problem.envelope.message))
            error = {"code": INTERNAL_ERROR, "message": problem.envelope.message}
            outcome = {"result": failure(problem.envelope)} if message.is_call else {"error": error}
            self._reply(message, outcome)
            return
        finally:
            if message.id is not None:
                self._in_flight.pop(message.id, None)
        if message.method == "initialize":
            self._negotiated = body.string(reply.document, "result", "protocolVersion")
        if reply.id is None and (error := body.field(reply.document, "error")):
            # Refused unread, as for a bad token, so the gateway could not say whom it answers.
            self.warn(body.string(error, "message"))
            self._reply(message, {"error": error})
        elif text:
            self.write(text)

    def _reply(self, message: Message, outcome: dict[str, Any]) -> None:
        if message.id is not None or not message.method:
            self.write(json.dumps({"jsonrpc": "2.0", "id": message.id, **outcome}).encode())

    async def _ask(self, line: bytes, message: Message) -> tuple[bytes, Message]:
        """The answer, which is empty for a notification. Progress is written as it comes."""
        why = "The connection to the gateway was lost before it answered."
        with suppress(aiohttp.ClientError):
            async with await self._post(line, message) as response:
                if response.status == 202:
                    return b"", Message()
                async with aclosing(_messages(response)) as texts:
                    async for text in texts:
                        reply = Message.roughly(text)
                        if body.field(reply.document, "jsonrpc") != "2.0":
                            why = f"{response.url} answered {response.status}, but not as Tiergate."
                            break
                        if not reply.method:
                            return text, reply
                        self.write(text)
        raise _Unanswered(
            answer(Status.OUTCOME_UNKNOWN, why, CHECK_FIRST, executed=Executed.UNKNOWN)
        )

    async def _post(self, line: bytes, message: Message) -> aiohttp.ClientResponse:
        """Only a request that never left is tried again."""
        for pause in (*_PAUSES, 0):
            try:
                url, token = self.locate()
                headers = {"authorization": f"Bearer {token}", **self._headers(message)}
                return await self._http.post(url, data=line, headers=headers, allow_redirects=False)
            except _NEVER_LEFT as error:
                why = f"The gateway cannot be reached, so nothing was sent. {error}"
            await asyncio.sleep(pause)
        advice = "Wait a few seconds and send it again. If this goes on, tell the user."
        raise _Unanswered(answer(Status.UNAVAILABLE, why, advice, retry_after_seconds=2))

    def _headers(self, message: Message) -> dict[str, str]:
        routing = {}
        if version := body.string(message.meta, PROTOCOL_VERSION_META_KEY):
            routing = {
                inbound.MCP_PROTOCOL_VERSION_HEADER: version,
                inbound.MCP_METHOD_HEADER: message.method,
            }
            if subject := inbound.NAME_BEARING_METHODS.get(message.method):
                routing[inbound.MCP_NAME_HEADER] = body.string(message.document, "params", subject)
        elif self._negotiated:
            routing = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._negotiated}
        headers = {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
        }
        # No header can hold a lone surrogate, which the gateway will refuse by name.
        with suppress(UnicodeEncodeError):
            headers |= {name: inbound.encode_header_value(value) for name, value in routing.items()}
            mirrored = self._mirrored.get(message.tool, {})
            headers |= inbound.mcp_param_headers(mirrored, message.arguments)
        return headers

    async def _learn_mirrored_arguments(self, call: Message) -> None:
        """Over HTTP, an argument marked `x-mcp-header` must also be sent as a header."""
        params: dict[str, Any] = {"_meta": call.meta}
        while True:
            ask = {"jsonrpc": "2.0", "id": 0, "method": "tools/list", "params": params}
            _, reply = await self._ask(json.dumps(ask).encode(), Message(ask))
            for tool in body.items(reply.document, "result", "tools"):
                self._mirrored[tool["name"]] = inbound.x_mcp_header_map(tool["inputSchema"])
            if not (cursor := body.string(reply.document, "result", "nextCursor")):
                return
            params["cursor"] = cursor


async def _messages(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
    if response.content_type != "text/event-stream":
        yield await response.read()
        return
    # The gateway puts each message on one line.
    while line := await response.content.readline(max_line_length=_MAX_EVENT_BYTES):
        if line.startswith(b"data:"):
            yield line.removeprefix(b"data:").strip()
