"""One request, served by an SDK server of its own: nothing is shared between callers, or kept."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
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
from gateway.ledger.errors import OUTAGES
from gateway.ledger.reads.reader import Reader
from gateway.mcp.asking import Resumption, call_or_ask, resumption_in
from gateway.mcp.calling import call_tool
from gateway.mcp.listing import tools_page
from gateway.mcp.messages import Message
from gateway.mcp.offers import Offered, as_list
from gateway.mcp.progress import relaying
from gateway.mcp.reading import as_call, result_of_read
from gateway.mcp.refusals import CHALLENGE, envelope_for, rpc_error
from gateway.mcp.revisions import HANDSHAKES
from gateway.mcp.shortcut import SERVER
from gateway.mcp.subscriptions import subscribe, unsubscribe
from gateway.services import Services
from policies.values.errors import Malformed, Refused, Unauthenticated
from tool_registry.catalog import Catalog

_INSTRUCTIONS = (
    "A refusal, a failure or a warning from these tools is a JSON object. Follow its "
    "`next_action`. `executed` says whether the call took effect. Send a call again only if it "
    "is `retryable`, and stop calling tools once `terminate` is true."
)

_Context = ServerRequestContext[Any]
_Handler = Callable[[_Context], Awaitable[Any]]

# Or the SDK's streams would be cut at SIGTERM, while the gateway finishes their calls.
AppStatus.enable_automatic_graceful_drain = False


class _Server(Server[Any]):
    def get_capabilities(self, *given: Any, **named: Any) -> types.ServerCapabilities:
        capabilities = super().get_capabilities(*given, **named)
        if capabilities.resources is not None:
            capabilities.resources.subscribe = True
        return capabilities


@dataclass
class Exchange:
    services: Services
    credential: Credential
    catalog: Catalog
    # As read from `body`, with its numbers exact, and what it asks for if it is a `tools/call`.
    message: Message
    body: bytes
    asked: CallRequest
    streams: bool
    original_schemas: bool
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

        server = _Server(
            SERVER["name"],
            version=SERVER["version"],
            instructions=await self._instructions(),
            get_tool_input_schema=self._input_schema,
            **{name: self._guarded(handle) for name, handle in self._handlers().items()},
        )
        manager = StreamableHTTPSessionManager(
            server,
            stateless=True,
            json_response=not self.streams,
            max_request_body_size=self.services.settings.max_call_bytes + 1,
        )
        async with manager.run():
            await manager.handle_request(dict(scope), replay, answer)

    @cached_property
    def _offered(self) -> Offered:
        run_id, modes = self.asked.run_id, self.asked.question_modes
        return Offered(self.services, self.credential, self.catalog, run_id, modes)

    def _handlers(self) -> dict[str, _Handler]:
        """The SDK declares a capability for each that it is given."""
        handlers: dict[str, _Handler] = {
            "on_list_tools": self._list_tools,
            "on_call_tool": self._call_tool,
        }
        if self.catalog.readers["resources"]:
            handlers |= dict.fromkeys(
                ("on_list_resources", "on_list_resource_templates"), self._list
            )
            handlers |= dict.fromkeys(("on_read_resource", "on_completion"), self._read)
            handlers |= dict.fromkeys(
                ("on_subscribe_resource", "on_unsubscribe_resource"), self._subscribe
            )
        if self.catalog.readers["prompts"]:
            handlers |= {"on_list_prompts": self._list}
            handlers |= dict.fromkeys(("on_get_prompt", "on_completion"), self._read)
        return handlers

    def _guarded(self, handle: _Handler) -> Any:
        async def guarded(context: _Context, _: object) -> Any:
            try:
                return await handle(context)
            except MCPError:
                raise
            except Malformed as error:
                raise MCPError(types.INVALID_PARAMS, str(error)) from None
            except Exception as error:
                self._revoked = isinstance(error, Unauthenticated)
                raise MCPError(**rpc_error(envelope_for(error))) from None

        return guarded

    async def _instructions(self) -> str:
        of_servers: list[str] = []
        if self.message.method in ("initialize", "server/discover"):
            with suppress(Refused, *OUTAGES):
                of_servers = await self._offered.instructions()
        return "\n\n".join([_INSTRUCTIONS, *of_servers])

    def _input_schema(self, name: str) -> Mapping[str, Any] | None:
        tool = self.catalog.tools.get(name)
        usable = tool and self.credential.principal.may_use(tool.rules)
        return tool.rules.schema.document if tool and usable else None

    async def _list_tools(self, context: _Context) -> Any:
        caller = self.credential.principal
        async with AsyncSession(self.services.engine) as session:
            quarantined = await Reader(session, caller.project, self.services.ledger.key).disabled(
                "tool"
            )
        usable = self.catalog.usable_by(caller)
        return tools_page(
            [tool for tool in usable if not tool.rules.local and tool.name not in quarantined],
            self.message.params.get("cursor"),
            handshake=context.protocol_version in HANDSHAKES,
            original=self.original_schemas,
        )

    async def _call_tool(self, context: _Context) -> Any:
        tool, revision = self.catalog.tools.get(self.asked.tool), context.protocol_version
        resumed = self._resumed(self.asked)
        hearing = relaying(context.session.report_progress) if self.streams else nullcontext()
        async with hearing as hear:
            asked = replace(self.asked, on_progress=hear)
            return await call_tool(self.services, self.credential, asked, tool, revision, resumed)

    async def _list(self, _: _Context) -> Any:
        return as_list(self.message.method, await self._offered.listed(self.message.method))

    async def _read(self, context: _Context) -> Any:
        revision, message = context.protocol_version, self.message
        asked = as_call(self.catalog, message, self.asked, revision)
        if message.method == "completion/complete":
            asked = replace(asked, question_modes=())
        found = await call_or_ask(self.services, self.credential, asked, self._resumed(asked))
        if isinstance(found, dict):
            return found
        return result_of_read(self.catalog, message, asked.tool, found, revision)

    async def _subscribe(self, _: _Context) -> Any:
        begins = self.message.method == "resources/subscribe"
        await (subscribe if begins else unsubscribe)(self._offered, self.message.params["uri"])
        return {}

    def _resumed(self, asked: CallRequest) -> Resumption | None:
        state = self.message.params.get("requestState")
        return resumption_in(self.services, self.credential, asked, str(state)) if state else None
