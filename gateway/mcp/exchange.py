"""One request, served by an SDK server of its own: nothing is shared between callers, or kept."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from litestar.types import Receive, Scope, Send
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.methods import serialize_server_result
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from msgspec.structs import replace
from sqlmodel.ext.asyncio.session import AsyncSession
from sse_starlette.sse import AppStatus

from gateway.auth.tokens import Credential
from gateway.calls.preparation import CallRequest
from gateway.ledger.reading import Reader
from gateway.ledger.steps import OUTAGES
from gateway.mcp.listing import promised_output, tools_page
from gateway.mcp.progress import relaying
from gateway.mcp.refusals import CHALLENGE, envelope_for, rpc_error
from gateway.mcp.results import failure, result_of
from gateway.services import Services
from policies.errors import Malformed, Unauthenticated
from tool_registry.catalog import Catalog, RegisteredTool
from tool_registry.mcp_upstream import McpUpstream

_VERSION = version("tiergate")
_INSTRUCTIONS = (
    "A refusal, a failure or a warning from these tools is a JSON object. Follow its "
    "`next_action`. `executed` says whether the call took effect. Send a call again only if it "
    "is `retryable`, and stop calling tools once `terminate` is true."
)

# Or the SDK's streams would be cut at SIGTERM, while the gateway finishes their calls.
AppStatus.enable_automatic_graceful_drain = False


@dataclass
class Exchange:
    services: Services
    credential: Credential
    catalog: Catalog
    body: bytes
    # What a `tools/call` asks for, as read from `body` with its numbers exact.
    asked: CallRequest | None
    wants_progress: bool
    _revoked: bool = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = [{"type": "http.request", "body": self.body}]

        async def replay() -> Any:
            return unread.pop() if unread else await receive()

        async def answer(event: Any) -> None:
            if self._revoked and event["type"] == "http.response.start":
                challenge = [(name.encode(), value.encode()) for name, value in CHALLENGE.items()]
                event = {**event, "status": 401, "headers": [*event["headers"], *challenge]}
            await send(event)

        server = Server(
            "tiergate",
            version=_VERSION,
            instructions=_INSTRUCTIONS,
            get_tool_input_schema=self._input_schema,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        manager = StreamableHTTPSessionManager(
            server,
            stateless=True,
            json_response=not self._streams,
            max_request_body_size=len(self.body) + 1,
        )
        async with manager.run():
            await manager.handle_request(dict(scope), replay, answer)

    @property
    def _streams(self) -> bool:
        """A stream costs more than the rest of a call, and only MCP upstreams report progress."""
        tool = self.catalog.tools.get(self.asked.tool) if self.asked else None
        return self.wants_progress and _is_mcp(tool)

    def _input_schema(self, name: str) -> Mapping[str, Any] | None:
        tool = self.catalog.tools.get(name)
        usable = tool and self.credential.principal.may_use(tool.rules)
        return tool.definition.input_schema if tool and usable else None

    def _served(self) -> list[RegisteredTool]:
        usable = self.catalog.usable_by(self.credential.principal)
        return [tool for tool in usable if not tool.rules.local]

    async def _list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> Any:
        try:
            async with AsyncSession(self.services.engine) as session:
                reader = Reader(session, self.credential.principal.project)
                quarantined = await reader.disabled("tool")
            tools = [tool for tool in self._served() if tool.name not in quarantined]
            cursor = params.cursor if params else None
            return tools_page(tools, cursor, handshake=_shook_hands(context))
        except Malformed as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except Exception as error:
            raise MCPError(**rpc_error(envelope_for(error))) from None

    async def _call_tool(self, context: ServerRequestContext[Any], _: object) -> Any:
        try:
            return await self._call(context)
        except Unauthenticated as error:
            # Revoked since this replica last looked.
            self._revoked = True
            raise MCPError(**rpc_error(envelope_for(error))) from None
        except Exception as error:
            return failure(envelope_for(error))

    async def _call(self, context: ServerRequestContext[Any]) -> dict[str, Any]:
        assert self.asked is not None
        name = self.asked.tool
        tool = self.catalog.tools.get(name)
        async with (
            relaying(context.session.report_progress) if self._streams else nullcontext()
        ) as hear:
            asked = replace(self.asked, on_progress=hear)
            envelope = await self.services.calls.call(self.credential, asked)
        # Admission has brought the cache up to date. An outage now must not read as "not sent".
        with suppress(*OUTAGES):
            catalog = await self.services.registry.cached(self.credential.principal.project)
            tool = catalog.tools.get(name, tool)
        return result_of(
            envelope,
            from_mcp=_is_mcp(tool),
            promised=promised_output(tool, handshake=_shook_hands(context)) if tool else None,
            sieve=partial(serialize_server_result, "tools/call", context.protocol_version),
        )


def _is_mcp(tool: RegisteredTool | None) -> bool:
    return tool is not None and isinstance(tool.definition.upstream, McpUpstream)


def _shook_hands(context: ServerRequestContext[Any]) -> bool:
    return context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
