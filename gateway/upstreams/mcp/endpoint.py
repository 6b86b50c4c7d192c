"""One MCP server's URL, spoken to over Streamable HTTP in either generation."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from gateway.upstreams.callers import Caller
from gateway.upstreams.http_request import HttpRequest
from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.messages import LIST_CHANGED, MODERN, Outgoing
from gateway.upstreams.mcp.negotiation import SESSION_HEADER, Agreement, negotiate
from gateway.upstreams.oauth.sender import AuthorizedSender
from gateway.upstreams.scrubbing import secrets_in
from policies.replies.reply import Reply
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.urls import parse_url

HANDSHAKE_SECONDS = 10
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_NOTHING = Outgoing(None, b"")
_asides: set[asyncio.Future[Reply]] = set()


class Endpoint:
    def __init__(
        self,
        sender: AuthorizedSender,
        upstream: McpUpstream,
        caller: Caller,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_change` hears the server say that its tools have changed."""
        self._sender, self.upstream, self.caller = sender, upstream, caller
        self._on_change = on_change

    async def agree(self, modes: tuple[str, ...], seconds: float) -> Agreement | Reply:
        return await negotiate(partial(self.send, seconds=seconds), modes, modern_first=True)

    def send(
        self,
        message: Outgoing,
        agreement: Agreement | None,
        seconds: float,
        *,
        safe: bool = False,
        method: str = "POST",
    ) -> Awaitable[Reply]:
        listener = message.listener

        def is_answer(data: bytes) -> bool:
            incoming = messages.read(data)
            if incoming.method is None:
                return incoming.id in (message.id, None)
            if incoming.method == LIST_CHANGED:
                self._on_change()
            elif incoming.id is not None and listener and incoming.method != "ping":
                listener.question(incoming, partial(self.aside, agreement=agreement))
            elif incoming.id is not None:
                self.aside(messages.answer_to(incoming), agreement)
            elif listener and (step := messages.progress_in(incoming)):
                listener.progress(step)
            return False

        upstream = self.upstream
        headers = upstream.headers | _HEADERS | message.headers
        if agreement is not None:
            headers["MCP-Protocol-Version"] = agreement.revision
            if agreement.session_id is not None:
                headers[SESSION_HEADER] = agreement.session_id
        request = HttpRequest(
            method=method,
            url=parse_url(upstream.url or "").start,
            headers=headers,
            body=message.body or None,
            tls=upstream.tls,
            secrets=secrets_in(tuple(upstream.headers.items())),
        )
        return self._sender.send(
            request,
            upstream,
            self.caller,
            timeout_seconds=seconds,
            safe=safe,
            is_answer=is_answer,
            time_limit=listener.time_limit if listener else asyncio.timeout,
        )

    def aside(self, message: Outgoing, agreement: Agreement | None) -> None:
        """Send it, and wait for nothing."""
        task = asyncio.ensure_future(self.send(message, agreement, HANDSHAKE_SECONDS))
        _asides.add(task)
        task.add_done_callback(_asides.discard)

    def withdraw(self, message: Outgoing, agreement: Agreement) -> None:
        # To the newer revision, hanging up has said this already.
        if agreement.revision != MODERN:
            cancel = messages.notification("notifications/cancelled", requestId=message.id)
            self.aside(cancel, agreement)

    async def listen(self, agreement: Agreement, seconds: float) -> None:
        """Hold open the stream that a server announces its changes on."""
        if agreement.revision == MODERN:
            await self.send(messages.listen(), agreement, seconds)
        else:
            await self.send(_NOTHING, agreement, seconds, method="GET")

    async def end(self, agreement: Agreement) -> None:
        if agreement.session_id is not None:
            await self.send(_NOTHING, agreement, HANDSHAKE_SECONDS, method="DELETE")
