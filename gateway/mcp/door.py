"""From an authenticated POST to whatever answers it."""

import asyncio
import re
from codecs import BOM_UTF8
from collections.abc import Awaitable
from functools import partial
from importlib import import_module
from typing import Any

from litestar import Request
from litestar.types import ASGIApp
from msgspec.structs import replace

from gateway.auth.authorization import authorize
from gateway.auth.tokens import Credential
from gateway.calls.preparation import CallRequest
from gateway.mcp import batches, shortcut, subscriptions
from gateway.mcp.calling import call_tool, is_mcp
from gateway.mcp.messages import Message
from gateway.mcp.offers import Offered
from gateway.mcp.refusals import refuse, refuse_method
from gateway.mcp.revisions import MODERN
from gateway.services import Services
from gateway.settings import Settings
from gateway.wire.incoming import has_hung_up
from policies.access.principals import Role
from policies.values.errors import Refused, Unauthenticated
from tool_registry.catalog import Catalog
from tool_registry.registry import Registry

_LOOPBACK = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)


def welcomes(origin: str | None, settings: Settings) -> bool:
    if origin is None or _LOOPBACK.fullmatch(origin):
        return True
    return origin.lower() in (known.lower().rstrip("/") for known in settings.mcp_allowed_origins)


def answer(
    services: Services,
    credential: Credential,
    request: Request[Any, Any, Any],
    body: bytes,
    wait_seconds: float,
) -> Awaitable[ASGIApp]:
    body = body.removeprefix(BOM_UTF8)
    respond = _answer_batch if batches.is_batch(request, body) else _answer_one
    return respond(services, credential, request, wait_seconds, body)


async def _answer_batch(
    services: Services,
    credential: Credential,
    request: Request[Any, Any, Any],
    wait_seconds: float,
    body: bytes,
) -> ASGIApp:
    try:
        await authorize(services.registry, credential, Role.AGENT)
    except Exception as error:
        return refuse(error)
    answer_one = partial(_answer_one, services, credential, request, wait_seconds, may_stream=False)
    return await batches.answer_each(request, body, answer_one)


async def _answer_one(
    services: Services,
    credential: Credential,
    request: Request[Any, Any, Any],
    wait_seconds: float,
    body: bytes,
    *,
    may_stream: bool = True,
) -> ASGIApp:
    try:
        try:
            message = Message.exactly(body, services.settings)
        except Refused:
            # A token that may not call hears only that.
            await authorize(services.registry, credential, Role.AGENT)
            raise
        catalog = await _catalog(services.registry, credential.principal.project, message)
        # The last part of a batch may have its turn much later than the first.
        credential.unexpired().check_not_revoked(catalog.revocations)
        credential.principal.require(Role.AGENT)
        tool = catalog.tools.get(message.tool) if message.is_call else None
        may_ask = (is_mcp(tool) or not message.is_call) and request.headers.get(
            "mcp-protocol-version"
        ) == MODERN
        # Any request may come to be a call, as a read of a resource does.
        asked = CallRequest(
            tool=message.tool,
            arguments=message.arguments,
            sources=(body,),
            run_id=message.run_id(request.headers, request.query_params)
            if message.has_run
            else None,
            key=message.key() if message.is_call else None,
            wait_seconds=wait_seconds,
            trace=message.trace(request.headers),
            over_mcp=True,
            question_modes=message.question_modes if may_ask else (),
            answers=message.params.get("inputResponses"),
            has_hung_up=partial(has_hung_up, request.receive),
        )
    except Exception as error:
        return refuse(error, Message.roughly(body))

    # A stream costs more than the rest of a call, and only MCP upstreams report progress.
    streams = (
        may_stream
        and is_mcp(tool)
        and message.meta.get("progressToken") is not None
        and "text/event-stream" in request.headers.get("accept", "")
    )
    if not streams and (revision := shortcut.revision_of(message, request.headers, tool)):
        try:
            # While a question is open, the call goes on without its request.
            asked = replace(asked, outlives_a_hang_up=not asked.question_modes)
            result = await call_tool(services, credential, asked, tool, revision)
        except Unauthenticated as error:
            return refuse(error, message)
        return shortcut.respond(message, result, revision)

    if (listening := subscriptions.asked_for(message, request.headers)) and catalog.readers[
        "resources"
    ]:
        return subscriptions.listen(
            Offered(services, credential, catalog, asked.run_id), message, listening
        )

    # The SDK takes a second to import, which a gateway with no MCP client never has to spend.
    # On the event loop, that second would hold up every call and its open transaction.
    await asyncio.to_thread(import_module, "gateway.mcp.exchange")
    from gateway.mcp.exchange import Exchange

    original = request.query_params.get("schemas") == "original"
    return Exchange(services, credential, catalog, message, body, asked, streams, original)


async def stream(
    services: Services, credential: Credential, request: Request[Any, Any, Any]
) -> ASGIApp:
    """A GET, by which a client on the handshake hears of changes to its resources."""
    try:
        catalog = await services.registry.current(credential.principal.project)
        run_id = Message().run_id(request.headers, request.query_params)
        offered = Offered(services, credential, catalog, run_id)
        if "text/event-stream" in request.headers.get("accept", "") and offered.readers(
            "resources"
        ):
            credential.check_not_revoked(catalog.revocations)
            return subscriptions.of_the_handshake(offered)
    except Exception as error:
        return refuse(error)
    return refuse_method()


async def _catalog(registry: Registry, project: str, message: Message) -> Catalog:
    # Admission checks for itself that a call's catalog is current.
    return await (registry.cached if message.is_call else registry.current)(project)
