"""Telling a client that a resource has changed.

While the client listens, the gateway reads each of its resources every few seconds. So this works
with any server and on any replica, and only the news of a change is passed on.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from litestar.datastructures import Headers
from litestar.response.streaming import ASGIStreamingResponse
from litestar.types import ASGIApp

from gateway.ledger.errors import OUTAGES
from gateway.mcp.messages import Message
from gateway.mcp.names import route
from gateway.mcp.offers import Offered
from gateway.mcp.revisions import MODERN
from policies.replies.body import items
from policies.values.errors import Malformed, Unauthenticated
from policies.values.fingerprints import fingerprint
from policies.values.names import quoted

MOST, _EVERY_SECONDS = 20, 3


async def subscribe(offered: Offered, uri: str) -> None:
    """A client on the handshake asks apart from its stream, which may be on another replica."""
    if not _is_offered(offered, uri):
        raise Malformed(f"There is no such resource as {quoted(uri)}")
    ledger = offered.services.ledger
    if not await ledger.fetch("subscribe", *_names(offered, uri), ledger.key.seal(uri), MOST):
        raise Malformed(f"A client can subscribe to at most {MOST} resources")


async def unsubscribe(offered: Offered, uri: str) -> None:
    await offered.services.ledger.fetch("unsubscribe", *_names(offered, uri))


def of_the_handshake(offered: Offered) -> ASGIApp:
    ledger, (client, _) = offered.services.ledger, _names(offered, "")

    async def subscribed() -> list[str]:
        return [ledger.key.open(uri) for (uri,) in await ledger.fetch("use_subscriptions", client)]

    return _stream(_updates(offered, subscribed, {}))


def asked_for(message: Message, headers: Headers) -> dict[str, Any] | None:
    """The notifications that a well-formed `subscriptions/listen` asks for."""
    routed = (headers.get("mcp-protocol-version"), headers.get("mcp-method"), message.method)
    wanted = message.params.get("notifications")
    is_sound = routed == (MODERN, *["subscriptions/listen"] * 2) and message.id is not None
    return (
        {"resourceSubscriptions": [], **wanted} if is_sound and isinstance(wanted, dict) else None
    )


def listen(offered: Offered, message: Message, wanted: dict[str, Any]) -> ASGIApp:
    meta = {"_meta": {"io.modelcontextprotocol/subscriptionId": message.id}}
    named = items(wanted, "resourceSubscriptions")
    uris = [uri for uri in named if isinstance(uri, str) and _is_offered(offered, uri)][:MOST]

    async def subscribed() -> list[str]:
        return uris

    async def events() -> AsyncIterator[str]:
        agreed = {"notifications": {"resourceSubscriptions": uris} if uris else {}}
        yield _event(method="notifications/subscriptions/acknowledged", params=agreed | meta)
        async for event in _updates(offered, subscribed, meta):
            yield event
        yield _event(id=message.id, result={"resultType": "complete", **meta})

    return _stream(events())


async def _updates(
    offered: Offered, subscribed: Callable[[], Awaitable[list[str]]], meta: dict[str, Any]
) -> AsyncIterator[str]:
    """Until its token is no longer good, or the gateway stops."""
    services, seen = offered.services, dict[str, str]()
    with suppress(Unauthenticated):
        while not services.shutdown.begun:
            yield ":\n\n"  # A comment, so that no proxy takes the stream for dead.
            with suppress(*OUTAGES):
                catalog = await services.registry.current(offered.caller.project)
                offered.credential.unexpired().check_not_revoked(catalog.revocations)
                offered, uris = replace(offered, catalog=catalog), await subscribed()
                seen = {uri: seen[uri] for uri in uris if uri in seen}
                for uri in uris:
                    found = route(catalog, "resources", uri)
                    result = found and await offered.read(*found)
                    now = result and fingerprint(result.get("contents"))
                    if now and seen.setdefault(uri, now) != now:
                        seen[uri] = now
                        yield _event(
                            method="notifications/resources/updated", params={"uri": uri} | meta
                        )
            await asyncio.sleep(_EVERY_SECONDS)


def _is_offered(offered: Offered, uri: str) -> bool:
    found = route(offered.catalog, "resources", uri)
    return found is not None and found[0] in offered.readers("resources")


def _names(offered: Offered, uri: str) -> tuple[str, str]:
    key = offered.services.ledger.key.for_digests
    return fingerprint(offered.caller[:4], key=key), fingerprint(uri, key=key)


def _event(**members: Any) -> str:
    return f"event: message\ndata: {json.dumps({'jsonrpc': '2.0', **members})}\n\n"


def _stream(events: AsyncIterator[str]) -> ASGIApp:
    headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return ASGIStreamingResponse(iterator=events, media_type="text/event-stream", headers=headers)
