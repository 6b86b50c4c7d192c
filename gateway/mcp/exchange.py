"""One request, served by an SDK server of its own: nothing is shared between callers, or kept."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from litestar.types import Receive, Scope, Send
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from msgspec.structs import replace
from sqlmodel.ext.asyncio.session import AsyncSession
from sse_starlette.sse import AppStatus

from gateway.auth.tokens import Credential
from gateway.calls.preparation import CallRequest
from gateway.ledger.reads.reader import Reader
from gateway.mcp.calling import call_tool
from gateway.mcp.listing import tools_page
from gateway.mcp.progress import relaying
from gateway.mcp.refusals import CHALLENGE, envelope_for, rpc_error
from gateway.mcp.revisions import HANDSHAKES
from gateway.mcp.shortcut import SERVER
from gateway.services import Services
from policies.values.errors import Malformed, Unauthenticated
from tool_registry.catalog import Catalog, RegisteredTool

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
    streams: bool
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
            SERVER["name"],
            version=SERVER["version"],
            instructions=_INSTRUCTIONS,
            get_tool_input_schema=self._input_schema,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        manager = StreamableHTTPSessionManager(
            server,
            stateless=True,
            json_response=not self.streams,
            max_request_body_size=len(self.body) + 1,
        )
        async with manager.run():
            await manager.handle_request(dict(scope), replay, answer)

    def _input_schema(self, name: str) -> Mapping[str, Any] | None:
        tool = self.catalog.tools.get(name)
        usable = tool and self.credential.principal.may_use(tool.rules)
        return tool.rules.schema.document if tool and usable else None

    def _served(self) -> list[RegisteredTool]:
        usable = self.catalog.usable_by(self.credential.principal)
        return [tool for tool in usable if not tool.rules.local]

    async def _list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> Any:
        try:
            async with AsyncSession(self.services.engine) as session:
                project = self.credential.principal.project
                reader = Reader(session, project, self.services.ledger.key)
                quarantined = await reader.disabled("tool")
            tools = [tool for tool in self._served() if tool.name not in quarantined]
            cursor = params.cursor if params else None
            return tools_page(tools, cursor, handshake=context.protocol_version in HANDSHAKES)
        except Malformed as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except Exception as error:
            raise MCPError(**rpc_error(envelope_for(error))) from None

    async def _call_tool(self, context: ServerRequestContext[Any], _: object) -> Any:
        assert self.asked is not None
        tool, revision = self.catalog.tools.get(self.asked.tool), context.protocol_version
        hearing = relaying(context.session.report_progress) if self.streams else nullcontext()
        try:
            async with hearing as hear:
                asked = replace(self.asked, on_progress=hear)
                return await call_tool(self.services, self.credential, asked, tool, revision)
        except Unauthenticated as error:
            self._revoked = True
            raise MCPError(**rpc_error(envelope_for(error))) from None
