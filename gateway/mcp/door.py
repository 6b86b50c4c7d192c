"""From an authenticated POST to whatever answers it."""

import asyncio
import re
from codecs import BOM_UTF8
from functools import partial
from importlib import import_module
from typing import Any

from litestar import Request
from litestar.types import ASGIApp

from gateway.auth.authorization import authorize
from gateway.auth.tokens import Credential
from gateway.calls.preparation import CallRequest
from gateway.incoming import has_hung_up
from gateway.mcp import shortcut
from gateway.mcp.calling import call_tool, is_mcp
from gateway.mcp.messages import Message
from gateway.mcp.refusals import refuse
from gateway.services import Services
from gateway.settings import Settings
from policies.access.principals import Role
from policies.values.errors import Refused, Unauthenticated
from tool_registry.catalog import Catalog
from tool_registry.registry import Registry

_LOOPBACK = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)


def welcomes(origin: str | None, settings: Settings) -> bool:
    if origin is None or _LOOPBACK.fullmatch(origin):
        return True
    return origin.lower() in (known.lower().rstrip("/") for known in settings.mcp_allowed_origins)


async def answer(
    services: Services,
    credential: Credential,
    request: Request[Any, Any, Any],
    body: bytes,
    wait_seconds: float,
) -> ASGIApp:
    body, asked = body.removeprefix(BOM_UTF8), None
    try:
        try:
            message = Message.exactly(body, services.settings)
        except Refused:
            # A token that may not call hears only that.
            await authorize(services.registry, credential, Role.AGENT)
            raise
        catalog = await _catalog(services.registry, credential.principal.project, message)
        credential.check_not_revoked(catalog.revocations)
        credential.principal.require(Role.AGENT)
        if message.is_call:
            asked = CallRequest(
                tool=message.tool,
                arguments=message.arguments,
                sources=(body,),
                run_id=message.run_id(request.headers, request.query_params),
                key=message.key(),
                wait_seconds=wait_seconds,
                trace=message.trace(request.headers),
                over_mcp=True,
                has_hung_up=partial(has_hung_up, request.receive),
            )
    except Exception as error:
        return refuse(error, Message.roughly(body))

    tool = catalog.tools.get(asked.tool) if asked else None
    # A stream costs more than the rest of a call, and only MCP upstreams report progress.
    streams = (
        is_mcp(tool)
        and message.meta("progressToken") is not None
        and "text/event-stream" in request.headers.get("accept", "")
    )
    if asked and not streams and (revision := shortcut.revision_of(message, request.headers, tool)):
        try:
            result = await call_tool(services, credential, asked, tool, revision)
        except Unauthenticated as error:
            return refuse(error, message)
        return shortcut.respond(message, result, revision)

    # The SDK takes a second to import, which a gateway with no MCP client never has to spend.
    # On the event loop, that second would hold up every call and its open transaction.
    await asyncio.to_thread(import_module, "gateway.mcp.exchange")
    from gateway.mcp.exchange import Exchange

    return Exchange(services, credential, catalog, body, asked, streams)


async def _catalog(registry: Registry, project: str, message: Message) -> Catalog:
    # Admission checks for itself that a call's catalog is current.
    return await (registry.cached if message.is_call else registry.current)(project)
