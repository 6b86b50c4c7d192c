"""MCP servers over Streamable HTTP, in both generations."""

import asyncio
from functools import partial

import msgspec
from cachetools import LRUCache

from gateway.upstreams.deadline import NOT_READY, Deadline
from gateway.upstreams.http_request import HttpRequest
from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.messages import MODERN, McpRequest, Outgoing
from gateway.upstreams.mcp.negotiation import SESSION_HEADER, Agreement, negotiate
from gateway.upstreams.oauth import AuthorizedSender
from gateway.upstreams.scrubbing import secrets_in
from policies.replies.mcp import is_stale, may_send_again
from policies.replies.reply import Fault, Reply
from tool_registry.mcp_upstream import McpUpstream
from tool_registry.urls import parse_url

# A project, an agent, and whom it acts for.
Caller = tuple[str, str, str | None]
Negotiation = asyncio.Task[Agreement | Reply]

_HANDSHAKE_SECONDS = 10
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class HttpServers:
    def __init__(self, sender: AuthorizedSender) -> None:
        self._sender = sender
        # A session may hold state, so each caller has its own, for all the server's tools.
        self._sessions: LRUCache[tuple[Caller, bytes], Negotiation] = LRUCache(maxsize=10_000)
        self._asides: set[asyncio.Task[Reply]] = set()

    async def call(
        self, request: McpRequest, caller: Caller, *, timeout_seconds: float, safe: bool
    ) -> Reply:
        upstream, deadline = request.upstream, Deadline(timeout_seconds)
        key = (caller, msgspec.json.encode((upstream.url, upstream.headers, upstream.oauth)))
        for last_try in (False, True):
            negotiation = self._negotiation(key, upstream, timeout_seconds)
            was_kept = negotiation.done()
            if not await deadline.waited_for(negotiation):
                return NOT_READY
            if isinstance(agreement := negotiation.result(), Reply):
                return agreement
            # A lost session's answer looks like that of a server which acted and then failed.
            # So a write asks first, with a request that is harmless.
            asks_first = request.writes and was_kept and agreement.session_id and not last_try
            if asks_first and await self._is_forgotten(upstream, agreement, timeout_seconds / 4):
                self._forget(key, negotiation)
                continue
            if (seconds := deadline.seconds_to_send()) is None:
                return NOT_READY
            message = messages.tool_call(request, agreement.revision)
            try:
                reply = await self._post(upstream, message, agreement, seconds, safe=safe)
            except asyncio.CancelledError:
                self._withdraw(upstream, message, agreement)
                raise
            if reply.fault is Fault.TIMED_OUT:
                self._withdraw(upstream, message, agreement)
            if not is_stale(reply, message.id):
                break
            self._forget(key, negotiation)
            if not may_send_again(reply, writes=request.writes):
                break
        return msgspec.structs.replace(reply, request_id=message.id)

    async def _is_forgotten(
        self, upstream: McpUpstream, agreement: Agreement, seconds: float
    ) -> bool:
        ping = messages.ping(agreement.revision)
        return is_stale(await self._post(upstream, ping, agreement, seconds), ping.id)

    def _forget(self, key: tuple[Caller, bytes], negotiation: Negotiation) -> None:
        if self._sessions.get(key) is negotiation:
            del self._sessions[key]

    def _negotiation(
        self, key: tuple[Caller, bytes], upstream: McpUpstream, timeout_seconds: float
    ) -> Negotiation:
        known = self._sessions.get(key)
        if known is None or (known.done() and isinstance(known.result(), Reply)):
            seconds = min(timeout_seconds, _HANDSHAKE_SECONDS)
            exchange = partial(self._post, upstream, timeout_seconds=seconds)
            known = self._sessions[key] = asyncio.create_task(
                negotiate(exchange, modern_first=True)
            )
        return known

    async def _post(
        self,
        upstream: McpUpstream,
        message: Outgoing,
        agreement: Agreement | None,
        timeout_seconds: float,
        *,
        safe: bool = False,
    ) -> Reply:
        def is_answer(data: bytes) -> bool:
            incoming = messages.read(data)
            if incoming.method is None:
                return incoming.id in (message.id, None)
            if incoming.id is not None:
                self._aside(upstream, messages.answer_to(incoming), agreement)
            elif message.on_progress and (step := messages.progress_in(incoming)):
                message.on_progress(step.progress, step.total, step.message)
            return False

        headers = upstream.headers | _HEADERS | message.headers
        if agreement is not None:
            headers["MCP-Protocol-Version"] = agreement.revision
            if agreement.session_id is not None:
                headers[SESSION_HEADER] = agreement.session_id
        request = HttpRequest(
            method="POST",
            url=parse_url(upstream.url or "").start,
            headers=headers,
            body=message.body,
            idempotency_header=None,
            secrets=secrets_in(tuple(upstream.headers.items())),
        )
        return await self._sender.send(
            request,
            upstream.oauth,
            timeout_seconds=timeout_seconds,
            safe=safe,
            is_answer=is_answer,
        )

    def _withdraw(self, upstream: McpUpstream, message: Outgoing, agreement: Agreement) -> None:
        # To the newer revision, hanging up has said this already.
        if agreement.revision != MODERN:
            cancel = messages.notification("notifications/cancelled", requestId=message.id)
            self._aside(upstream, cancel, agreement)

    def _aside(self, upstream: McpUpstream, message: Outgoing, agreement: Agreement | None) -> None:
        task = asyncio.create_task(self._post(upstream, message, agreement, _HANDSHAKE_SECONDS))
        self._asides.add(task)
        task.add_done_callback(self._asides.discard)
