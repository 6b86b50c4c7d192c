"""Finding out which revision a server speaks, whatever carries the messages."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec import Struct

from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.messages import HANDSHAKES, MODERN, Outgoing
from policies.replies.body import Body, field, items, string
from policies.replies.questions import MODES
from policies.replies.reply import Fault, Reply

SESSION_HEADER = "mcp-session-id"
# These say the same of the tool's call as of the handshake: it was turned away.
_TELLING = (401, 403, 429)
_TURNED_AWAY = (Fault.HOST_DENIED, Fault.BARRED, Fault.NO_CREDENTIALS, Fault.NO_ACCOUNT)


class Agreement(Struct, frozen=True):
    revision: str
    session_id: str | None = None
    instructions: str = ""
    capabilities: tuple[str, ...] = ()
    announces_changes: bool = False
    # A server may have tools that it shows only to a client that takes questions.
    takes_questions: bool = True


Exchange = Callable[[Outgoing, Agreement | None], Awaitable[Reply]]


async def negotiate(
    exchange: Exchange, modes: tuple[str, ...], *, modern_first: bool
) -> Agreement | Reply:
    """On failure, a reply that stands for the tool's call, which was never sent."""
    status = 0
    attempts = [partial(_discover, exchange), partial(_shake_hands, exchange, modes)]
    for attempt in attempts if modern_first else reversed(attempts):
        found = await attempt()
        if isinstance(found, Agreement):
            return found
        if found.status in _TELLING or found.fault in _TURNED_AWAY:
            return found
        if found.fault is not None:
            return Reply(fault=Fault.NEVER_LEFT, cause=found.cause)
        status = found.status
    cause = f"its server answered HTTP {status}, and agreed on no revision of MCP"
    return Reply(fault=Fault.NEVER_LEFT, cause=cause)


async def _discover(exchange: Exchange) -> Agreement | Reply:
    reply = await exchange(messages.discover(), Agreement(MODERN))
    result = _result(reply)
    return _agreed(MODERN, result) if MODERN in items(result, "supportedVersions") else reply


async def _shake_hands(exchange: Exchange, modes: tuple[str, ...]) -> Agreement | Reply:
    reply = await exchange(messages.initialize(modes), None)
    revision = field(_result(reply), "protocolVersion")
    if revision not in HANDSHAKES:
        return reply
    own = {"session_id": reply.headers.get(SESSION_HEADER), "takes_questions": modes == MODES}
    agreement = _agreed(revision, _result(reply), **own)
    reply = await exchange(messages.notification("notifications/initialized"), agreement)
    return agreement if reply.fault is None else reply


def _agreed(revision: str, result: Any, **more: Any) -> Agreement:
    offered = field(result, "capabilities")
    return Agreement(
        revision,
        instructions=string(result, "instructions"),
        capabilities=tuple(offered) if isinstance(offered, dict) else (),
        announces_changes=field(offered, "tools", "listChanged") is True,
        **more,
    )


def _result(reply: Reply) -> Any:
    return field(Body(reply.body).document, "result")
