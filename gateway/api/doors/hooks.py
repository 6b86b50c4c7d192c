"""The routes to the door for coding agents' hooks."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from litestar import get, post
from litestar.params import FromPath
from litestar.types import ASGIApp
from msgspec import Struct

from gateway.api.guards import Visiting, allow, bearer
from gateway.api.requests import (
    MAX_DOCUMENT_BYTES,
    AnyRequest,
    preferred_wait,
    read_bytes,
    services_of,
)
from gateway.auth.tokens import Credential
from gateway.hooks import door
from gateway.hooks.programs import PROGRAMS
from gateway.hooks.session import Options
from gateway.wire.incoming import has_hung_up
from gateway.wire.outgoing import json_response
from policies.access.principals import Role
from policies.values.errors import NotFound, Refused
from policies.values.names import quoted

# Well within the shortest time that an agent gives a hook by default, which is a minute.
_USUAL_WAIT_SECONDS = 25
_MOST_BYTES_WITH_NO_TOKEN = 2**20


class HookEvent(Struct):
    """The other fields are the agent's own."""

    hook_event_name: str
    session_id: str


class HooksView(Struct):
    agent: str
    last_event_at: datetime | None


@post(
    "/v1/hooks/{program:str}",
    status_code=200,
    body=HookEvent,
    answers=dict[str, Any],
    reads_headers=("Prefer",),
)
async def take_hook_event(request: AnyRequest, program: FromPath[str]) -> ASGIApp:
    """An event from the hooks of `claude-code`, `codex` or `gemini-cli`.

    The answer is always 200, in that agent's own format. With `?fail=open`, a tool may run while
    the database is down. `?mcp=NAME` is what the agent calls this gateway's MCP server.
    """
    services, query = services_of(request), request.query_params
    _require_known(program)
    credential: Credential | Refused
    try:
        credential, limit = await bearer(request.headers, services), MAX_DOCUMENT_BYTES
        too_large = f"It is too large; the limit is {limit} bytes"
    except Refused as error:
        # Its event is read only to word the answer.
        credential, limit, too_large = error, _MOST_BYTES_WITH_NO_TOKEN, str(error)
    try:
        body = await read_bytes(request, limit, too_large)
    except Refused as error:
        return json_response(door.unreadable(error))
    options = Options(
        wait_seconds=preferred_wait(request, _USUAL_WAIT_SECONDS),
        fails_open=query.get("fail") == "open",
        mcp_server=query.get("mcp"),
        has_hung_up=partial(has_hung_up, request.receive),
    )
    return json_response(await door.answer(services, program, body, credential, options))


@get("/v1/hooks/{program:str}", guards=allow(Role.AGENT))
async def get_hooks(visit: Visiting, program: FromPath[str]) -> HooksView:
    """When that coding agent's hooks last sent an event under this token's subject."""
    _require_known(program)
    async with visit.reading() as reader:
        at = (await reader.usage(visit.caller.sub)).hooks.get(program)
    return HooksView(visit.caller.sub, None if at is None else datetime.fromtimestamp(at, UTC))


def _require_known(program: str) -> None:
    if program not in PROGRAMS:
        raise NotFound(f"There are no hooks for {quoted(program)}, only for {', '.join(PROGRAMS)}")


routes = [take_hook_event, get_hooks]
