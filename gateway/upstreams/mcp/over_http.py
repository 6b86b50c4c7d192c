"""Calls to MCP servers at a URL, each in the session that it belongs to."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import msgspec
from cachetools import TTLCache

from gateway.ledger.errors import LedgerUnavailable
from gateway.upstreams.callers import Caller
from gateway.upstreams.deadline import NO_DATABASE, NOT_READY, Deadline
from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.conversation import Conversation
from gateway.upstreams.mcp.endpoint import HANDSHAKE_SECONDS, Endpoint
from gateway.upstreams.mcp.negotiation import Agreement
from gateway.upstreams.mcp.sessions import Place, Sessions, modes_to_declare, place_of
from gateway.upstreams.oauth.sender import AuthorizedSender
from policies.replies.mcp import is_session_lost, is_stale, may_send_again
from policies.replies.questions import SESSION_LOST
from policies.replies.reply import Fault, Reply
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import is_personal

OnChange = Callable[[McpUpstream, Caller], None]
# After this a session is looked up again, which also records that it is in use.
_REMEMBERED_SECONDS = 60
_AGREED_SECONDS = 300


class _Stored(msgspec.Struct):
    agreement: Agreement
    # Whose account ends it.
    person: str | None


@dataclass(slots=True)
class _Link:
    agreement: Agreement
    # As the database has it. None where the server keeps no sessions.
    stored: str | None = None
    is_new: bool = True
    is_untold: bool = False


class HttpServers:
    def __init__(self, sender: AuthorizedSender, sessions: Sessions, on_change: OnChange) -> None:
        self._sender, self._sessions, self._on_change = sender, sessions, on_change
        self._links: TTLCache[Place, asyncio.Task[_Link | Reply]]
        self._links = TTLCache(10_000, _REMEMBERED_SECONDS)
        # One agreement serves every caller of a server without sessions, and needs no database.
        self._sessionless: TTLCache[Place, _Link] = TTLCache(10_000, _AGREED_SECONDS)

    def endpoint(self, upstream: McpUpstream, caller: Caller) -> Endpoint:
        return Endpoint(self._sender, upstream, caller, partial(self._on_change, upstream, caller))

    async def agreement(
        self, upstream: McpUpstream, caller: Caller, seconds: float
    ) -> Agreement | Reply:
        endpoint = self.endpoint(upstream, caller)
        link = await self._link(endpoint, place_of(upstream, caller), Deadline(seconds))
        return link if isinstance(link, Reply) else link.agreement

    async def call(self, talk: Conversation, timeout_seconds: float, *, safe: bool) -> Reply:
        request, deadline = talk.request, Deadline(timeout_seconds)
        endpoint = self.endpoint(request.upstream, talk.caller)
        place = place_of(request.upstream, talk.caller)
        for last_try in (False, True):
            if isinstance(link := await self._link(endpoint, place, deadline), Reply):
                return link
            agreement, was_new, link.is_new = link.agreement, link.is_new, False
            # A lost session's answer looks like that of a server which acted and then failed.
            # So a write asks first, with a request that is harmless.
            asks_first = request.writes and link.stored and not (was_new or last_try)
            if asks_first and await self._is_lost(endpoint, agreement, timeout_seconds / 4):
                await self._forget(endpoint, place, link)
                continue
            if link.is_untold and request.is_heard:
                link.is_untold = False
                talk.notices += [SESSION_LOST] * await self._sessions.is_first_to_tell(place)
            if (seconds := deadline.seconds_to_send()) is None:
                return NOT_READY
            message = talk.message(agreement.revision)
            try:
                reply = await endpoint.send(message, agreement, seconds, safe=safe)
            except asyncio.CancelledError:
                endpoint.withdraw(message, agreement)
                raise
            if reply.fault is Fault.TIMED_OUT:
                endpoint.withdraw(message, agreement)
            if reply.status not in (400, 404):
                break
            # A tool's own error can have either status too, and must not cost its session.
            if link.stored and not await self._is_lost(endpoint, agreement, timeout_seconds / 4):
                break
            if not (link.stored or is_stale(reply, message.id)):
                break
            await self._forget(endpoint, place, link)
            if not may_send_again(reply, writes=request.writes):
                break
        return msgspec.structs.replace(reply, request_id=message.id)

    async def end(self, upstream: McpUpstream, project: str, session: str) -> None:
        """Tell its server of a session that the database has ended."""
        if stored := self._read(session):
            await self.endpoint(upstream, Caller(project, person=stored.person)).end(
                stored.agreement
            )

    async def _is_lost(self, endpoint: Endpoint, agreement: Agreement, seconds: float) -> bool:
        return is_session_lost(
            await endpoint.send(messages.ping(agreement.revision), agreement, seconds)
        )

    async def _forget(self, endpoint: Endpoint, place: Place, link: _Link) -> None:
        if link.stored is None:
            self._sessionless.pop(_whole_server(endpoint, place), None)
        else:
            # First, or another call could find it there again.
            await self._sessions.lose(place, link.stored)
        opening = self._links.get(place)
        if opening is not None and opening.done() and opening.result() is link:
            self._links.pop(place, None)

    async def _link(self, endpoint: Endpoint, place: Place, deadline: Deadline) -> _Link | Reply:
        if link := self._sessionless.get(_whole_server(endpoint, place)):
            return link
        opening = self._links.get(place)
        if opening is None or (opening.done() and not getattr(opening.result(), "stored", None)):
            seconds = min(deadline.seconds, HANDSHAKE_SECONDS)
            opening = self._links[place] = asyncio.create_task(self._open(endpoint, place, seconds))
        return opening.result() if await deadline.waited_for(opening) else NOT_READY

    async def _open(self, endpoint: Endpoint, place: Place, seconds: float) -> _Link | Reply:
        try:
            found = await self._sessions.use(place)
            if found.session and (stored := self._read(found.session)):
                return _Link(stored.agreement, found.session, False, found.is_untold)
            modes = modes_to_declare(endpoint.upstream, endpoint.caller)
            if isinstance(agreement := await endpoint.agree(modes, seconds), Reply):
                return agreement
            if agreement.session_id is None:
                link = self._sessionless[_whole_server(endpoint, place)] = _Link(agreement)
                return link
            # They can be long, and are only ever taken from a shared session.
            kept = msgspec.structs.replace(agreement, instructions="") if place.agent else agreement
            own = self._sessions.key.seal(msgspec.json.encode(_Stored(kept, place.person)).decode())
            # One that is there already could not be read, for its key is lost.
            standing = await self._sessions.open(place, own, replace=found.session is not None)
        except LedgerUnavailable:
            return NO_DATABASE
        if standing.session != own and (stored := self._read(standing.session or "")):
            await endpoint.end(agreement)
            return _Link(stored.agreement, standing.session, is_untold=standing.is_untold)
        return _Link(agreement, own, is_untold=standing.is_untold)

    def _read(self, session: str) -> _Stored | None:
        try:
            return msgspec.json.decode(self._sessions.key.open(session), type=_Stored)
        except msgspec.DecodeError:
            return None


def _whole_server(endpoint: Endpoint, place: Place) -> Place:
    person = place.person if is_personal(endpoint.upstream) else None
    return Place(place.project, place.server, person)
