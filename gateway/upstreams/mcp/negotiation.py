"""Finding out which revision a server speaks, whatever carries the messages."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.messages import HANDSHAKES, MODERN, Outgoing
from policies.replies.body import Body, field, items
from policies.replies.reply import Fault, Reply

SESSION_HEADER = "mcp-session-id"
# These say the same of the tool's call as of the handshake: it was turned away.
_TELLING = (401, 403, 429)


class Agreement(Struct, frozen=True):
    revision: str
    session_id: str | None = None


Exchange = Callable[[Outgoing, Agreement | None], Awaitable[Reply]]


async def negotiate(exchange: Exchange, *, modern_first: bool) -> Agreement | Reply:
    """On failure, a reply that stands for the tool's call, which was never sent."""
    status = 0
    for attempt in (_discover, _shake_hands) if modern_first else (_shake_hands, _discover):
        found = await attempt(exchange)
        if isinstance(found, Agreement):
            return found
        if found.status in _TELLING or found.fault in (Fault.HOST_DENIED, Fault.NO_CREDENTIALS):
            return found
        if found.fault is not None:
            return Reply(fault=Fault.NEVER_LEFT, cause=found.cause)
        status = found.status
    cause = f"its server answered {status}, and agreed on no revision of MCP"
    return Reply(fault=Fault.NEVER_LEFT, cause=cause)


async def _discover(exchange: Exchange) -> Agreement | Reply:
    reply = await exchange(messages.discover(), Agreement(MODERN))
    return Agreement(MODERN) if MODERN in items(_result(reply), "supportedVersions") else reply


async def _shake_hands(exchange: Exchange) -> Agreement | Reply:
    reply = await exchange(messages.initialize(), None)
    revision = field(_result(reply), "protocolVersion")
    if revision not in HANDSHAKES:
        return reply
    agreement = Agreement(revision, reply.headers.get(SESSION_HEADER))
    reply = await exchange(messages.notification("notifications/initialized"), agreement)
    return agreement if reply.fault is None else reply


def _result(reply: Reply) -> Any:
    return field(Body(reply.body).document, "result")
