"""The one way out to every kind of upstream: send this once, and report the raw facts."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gateway.telemetry import traces
from gateway.upstreams.hosts import HostRules
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest, build_request
from gateway.upstreams.mcp.messages import McpRequest, OnProgress
from gateway.upstreams.mcp.over_http import Caller, HttpServers
from gateway.upstreams.mcp.over_stdio import StdioServers
from gateway.upstreams.mcp.process import OnUnanswered
from gateway.upstreams.oauth import AuthorizedSender
from policies.replies.reply import Reply
from tool_registry.catalog import RegisteredTool
from tool_registry.http_upstream import HttpUpstream
from tool_registry.oauth_client import OAuthClient


class _PlainRequest(Struct, frozen=True):
    http: HttpRequest
    oauth: OAuthClient | None
    origin: str


Request = _PlainRequest | McpRequest


def request_for(
    tool: RegisteredTool,
    arguments: dict[str, Any],
    *,
    writes: bool,
    on_progress: OnProgress | None = None,
) -> Request | None:
    """None for a local tool, and for one whose credentials cannot be read."""
    upstream = tool.unsealed.remote if tool.unsealed else None
    if upstream is None:
        return None
    if isinstance(upstream, HttpUpstream):
        return _PlainRequest(build_request(upstream, arguments), upstream.oauth, upstream.origin)
    return McpRequest(
        upstream=upstream,
        tool=upstream.tool or tool.name,
        arguments=arguments,
        input_schema=tool.definition.input_schema,
        writes=writes,
        on_progress=on_progress,
    )


@dataclass(frozen=True)
class Upstreams:
    _http: AuthorizedSender
    _mcp_over_http: HttpServers
    _mcp_over_stdio: StdioServers

    async def send(
        self,
        request: Request,
        caller: Caller,
        *,
        key: str,
        timeout_seconds: float,
        safe: bool,
        on_unanswered: OnUnanswered,
    ) -> Reply:
        with traces.attempt_span(*_described(request)) as span:
            reply = await self._send(request, caller, key, timeout_seconds, safe, on_unanswered)
            if span.is_recording():
                if reply.status and not reply.mcp:
                    span.set_attribute("http.response.status_code", reply.status)
                if reply.fault or reply.status >= 400:
                    traces.mark_failed(span, reply.fault.name if reply.fault else str(reply.status))
            return reply

    async def _send(
        self,
        request: Request,
        caller: Caller,
        key: str,
        timeout_seconds: float,
        safe: bool,
        on_unanswered: OnUnanswered,
    ) -> Reply:
        trace = traces.carried()
        if isinstance(request, _PlainRequest):
            http = request.http
            return await self._http.send(
                replace(http, headers=trace | http.headers) if trace else http,
                request.oauth,
                key=key,
                timeout_seconds=timeout_seconds,
                safe=safe,
            )
        request = replace(request, trace=trace)
        if request.upstream.command:
            sending = self._mcp_over_stdio.call(
                request, caller[0], timeout_seconds, None if safe else on_unanswered
            )
        else:
            sending = self._mcp_over_http.call(
                request, caller, timeout_seconds=timeout_seconds, safe=safe
            )
        return replace(await sending, mcp=True)


def _described(request: Request) -> tuple[str, dict[str, str]]:
    """A span's name and attributes. The URL stays out, since arguments go into it."""
    if isinstance(request, McpRequest):
        attributes = {"mcp.method.name": "tools/call", "gen_ai.tool.name": request.tool}
        return f"tools/call {request.tool}", attributes
    method, origin = request.http.method, request.origin
    return method, {"http.request.method": method, "tiergate.upstream": origin}


@asynccontextmanager
async def open_upstreams(
    hosts: HostRules, commands: Collection[str], *, max_result_bytes: int
) -> AsyncIterator[Upstreams]:
    async with HttpSender(hosts, max_result_bytes=max_result_bytes) as sender:
        http, stdio = AuthorizedSender(sender), StdioServers(commands, max_result_bytes)
        try:
            yield Upstreams(http, HttpServers(http), stdio)
        finally:
            await stdio.close()
