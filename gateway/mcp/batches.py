"""Several messages in one POST, which only revision 2025-03-26 has."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import msgspec
from litestar import MediaType, Request
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Receive, Scope, Send

from gateway.mcp.refusals import CHALLENGE, refuse
from gateway.wire.incoming import has_hung_up
from policies.values.errors import Malformed

Answer = Callable[[bytes], Awaitable[ASGIApp]]
_REVISION = "2025-03-26"
_MOST = 100


def is_batch(request: Request[Any, Any, Any], body: bytes) -> bool:
    """A client of that revision names none, since the header came later."""
    revision = request.headers.get("mcp-protocol-version", _REVISION)
    return revision == _REVISION and body[:64].lstrip().startswith(b"[")


async def answer_each(request: Request[Any, Any, Any], body: bytes, answer: Answer) -> ASGIApp:
    """In order, and each as if it had come alone."""
    try:
        parts = msgspec.json.decode(body, type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        return refuse(Malformed("The request is not valid JSON"))
    if not 0 < len(parts) <= _MOST:
        return refuse(Malformed(f"A batch holds from 1 to {_MOST} messages"))
    answers = _answers(request, parts, answer)
    if (first := await anext(answers, None)) is None:
        return ASGIResponse(status_code=202)
    status, said = first
    if status == 401:
        # No call has been made yet, and only this status makes a client get a new token.
        return ASGIResponse(
            body=said, status_code=401, headers=CHALLENGE, media_type=MediaType.JSON
        )
    if not said.startswith(b"{"):
        # The SDK's refusal of the request's headers, which are the same for every part.
        return ASGIResponse(body=said, status_code=status, media_type="text/plain")

    async def respond(_scope: Scope, _receive: Receive, send: Send) -> None:
        """Each answer leaves as it is ready, since together they could fill the memory."""
        head = [(b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": head})
        await send({"type": "http.response.body", "body": b"[" + said, "more_body": True})
        async for _, more in answers:
            if not more.startswith(b"{"):
                _, more = await _heard(request, refuse(Malformed(more.decode())))
            await send({"type": "http.response.body", "body": b"," + more, "more_body": True})
        await send({"type": "http.response.body", "body": b"]", "more_body": False})

    return respond


async def _answers(
    request: Request[Any, Any, Any], parts: list[msgspec.Raw], answer: Answer
) -> AsyncIterator[tuple[int, bytes]]:
    for part in map(bytes, parts):
        if await has_hung_up(request.receive):
            break
        status, said = await _heard(request, await answer(part))
        if said:
            yield status, said


async def _heard(request: Request[Any, Any, Any], response: ASGIApp) -> tuple[int, bytes]:
    events: list[Any] = []

    async def keep(event: Any) -> None:
        events.append(event)

    await response(request.scope, request.receive, keep)
    return events[0]["status"], b"".join(event.get("body", b"") for event in events)
