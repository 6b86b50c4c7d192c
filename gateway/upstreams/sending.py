"""The one way out to every kind of upstream: send this once, and report the raw facts."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gateway.ledger.ledger import Ledger
from gateway.settings import Settings
from gateway.tasks import Tasks
from gateway.telemetry import traces
from gateway.upstreams.aws import send_signed
from gateway.upstreams.callers import Caller
from gateway.upstreams.hosts import HostRules
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest, build_request
from gateway.upstreams.mcp.conversation import Ask
from gateway.upstreams.mcp.messages import McpRequest
from gateway.upstreams.mcp.process import OnUnanswered
from gateway.upstreams.mcp.servers import McpServers
from gateway.upstreams.oauth.accounts import Accounts
from gateway.upstreams.oauth.sender import AuthorizedSender
from gateway.upstreams.oauth.tokens import FETCH_SECONDS
from policies.replies.reply import Reply
from tool_registry.catalog import RegisteredTool
from tool_registry.servers import method_for
from tool_registry.upstreams.http_upstream import HttpUpstream


class _PlainRequest(Struct, frozen=True):
    http: HttpRequest
    upstream: HttpUpstream


Request = _PlainRequest | McpRequest


def request_for(
    tool: RegisteredTool, arguments: dict[str, Any], *, writes: bool, **for_mcp: Any
) -> Request | None:
    """None for a local tool, and for one whose credentials cannot be read."""
    if (upstream := tool.remote) is None:
        return None
    if isinstance(upstream, HttpUpstream):
        return _PlainRequest(build_request(upstream, arguments), upstream)
    if tool.reads:
        method = method_for(tool.reads, arguments)
        return McpRequest(upstream=upstream, method=method, params=arguments, **for_mcp)
    return McpRequest(
        upstream=upstream,
        method="tools/call",
        params={"name": upstream.tool or tool.name, "arguments": arguments},
        input_schema=tool.definition.input_schema if tool.mirrors_arguments else {},
        writes=writes,
        **for_mcp,
    )


@dataclass(frozen=True)
class Upstreams:
    _http: AuthorizedSender
    _send_to_aws: Callable[..., Awaitable[Reply]]
    mcp: McpServers
    accounts: Accounts

    async def send(
        self,
        request: Request,
        caller: Caller,
        *,
        key: str,
        timeout_seconds: float,
        safe: bool,
        ask: Ask,
        on_unanswered: OnUnanswered,
    ) -> Reply:
        with traces.attempt_span(*_described(request)) as span:
            trace = traces.carried()
            if isinstance(request, McpRequest):
                reply = await self.mcp.send(
                    replace(request, trace=trace) if trace else request,
                    caller,
                    timeout_seconds,
                    safe=safe,
                    ask=ask,
                    on_unanswered=on_unanswered,
                )
            else:
                http, upstream = request.http, request.upstream
                http = replace(http, headers=trace | http.headers) if trace else http
                options: dict[str, Any] = {
                    "key": key,
                    "timeout_seconds": timeout_seconds,
                    "safe": safe,
                }
                if upstream.sigv4 is None:
                    reply = await self._http.send(http, upstream, caller, **options)
                else:
                    reply = await self._send_to_aws(http, upstream.sigv4, **options)
            if span.is_recording():
                if reply.status and not reply.mcp:
                    span.set_attribute("http.response.status_code", reply.status)
                if reply.fault or reply.status >= 400:
                    traces.mark_failed(span, reply.fault.name if reply.fault else str(reply.status))
            return reply


def _described(request: Request) -> tuple[str, dict[str, str]]:
    """A span's name and attributes. The URL stays out, since arguments go into it."""
    if not isinstance(request, McpRequest):
        method, origin = request.http.method, request.upstream.origin
        return method, {"http.request.method": method, "tiergate.upstream": origin}
    if request.method != "tools/call":
        return request.method, {"mcp.method.name": request.method}
    tool = request.params["name"]
    return f"tools/call {tool}", {"mcp.method.name": "tools/call", "gen_ai.tool.name": tool}


@asynccontextmanager
async def open_upstreams(
    settings: Settings, hosts: HostRules, commands: Collection[str], ledger: Ledger, base_url: str
) -> AsyncIterator[Upstreams]:
    most_bytes, refreshes = settings.max_result_bytes, Tasks()
    async with HttpSender(hosts, settings.network, max_result_bytes=most_bytes) as sender:
        accounts = Accounts(ledger, sender, refreshes, base_url)
        http = AuthorizedSender(sender, accounts)
        limits = {"max_result_bytes": most_bytes, "max_processes": settings.mcp_max_processes}
        mcp = McpServers(http, ledger, commands, settings.mcp_drift_seconds, **limits)
        to_aws = partial(send_signed, sender, may_sign_as_itself=settings.aws_own_identity)
        try:
            yield Upstreams(http, to_aws, mcp, accounts)
        finally:
            await mcp.close()
            await refreshes.finish(FETCH_SECONDS)
