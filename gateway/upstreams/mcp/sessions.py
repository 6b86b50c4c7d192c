"""Whose calls share a session on a server, and the record of it that every replica goes by."""

from contextlib import suppress
from typing import NamedTuple

from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.ledger import Ledger
from gateway.upstreams.callers import Caller
from policies.replies.questions import MODES
from policies.values.fingerprints import fingerprint
from policies.values.json_values import encode_json
from tool_registry.servers import ServerUpstream
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import is_personal


class Place(NamedTuple):
    """One session. What does not tell it from others is None."""

    project: str
    server: bytes
    person: str | None = None
    agent: str | None = None
    run_id: str | None = None


def server_of(upstream: McpUpstream) -> bytes:
    """The same for all of a server's tools, if they come with the same credentials."""
    u = upstream
    return encode_json((u.url, u.headers, u.oauth, u.tls, u.command, u.env, u.cwd))


def place_of(upstream: McpUpstream, caller: Caller) -> Place:
    server, scope = server_of(upstream), upstream.scope
    if scope == "shared":
        return Place(caller.project, server, caller.person if is_personal(upstream) else None)
    run_id = caller.run_id if scope == "run" else None
    return Place(caller.project, server, caller.person, caller.agent, run_id)


def modes_to_declare(upstream: McpUpstream, caller: Caller) -> tuple[str, ...]:
    """A handshake says once whether questions are taken, so it goes by whoever opens the session.

    A named server's shared one will have other callers, who may take them.
    """
    is_for_all = upstream.scope == "shared" and isinstance(upstream, ServerUpstream)
    return MODES if is_for_all else caller.question_modes


class Found(NamedTuple):
    # Sealed.
    session: str | None
    # It took the place of another, and no agent has heard of that yet.
    is_untold: bool


class Sessions:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self.key = ledger, ledger.key

    def digest(self, value: Place | bytes) -> str:
        """Keyed, since a server's credentials are part of it."""
        return fingerprint(value, key=self.key.for_digests)

    async def use(self, place: Place) -> Found:
        rows = await self._ledger.fetch("use_session", self.digest(place))
        return Found(rows[0][0], bool(rows[0][1])) if rows else Found(None, is_untold=False)

    async def open(self, place: Place, session: str, *, replace: bool) -> Found:
        """The one that stands, which is another replica's if that came first."""
        digests = self.digest(place), self.digest(place.server)
        rows = await self._ledger.fetch(
            "open_session", *digests, place.project, place.run_id, session, replace
        )
        return Found(rows[0][0], bool(rows[0][1]))

    async def is_first_to_tell(self, place: Place) -> bool:
        """Of the loss of the session before. In doubt it is better said twice."""
        with suppress(LedgerUnavailable):
            return bool(await self._ledger.fetch("tell_of_lost_session", self.digest(place)))
        return True

    async def lose(self, place: Place, session: str) -> None:
        with suppress(LedgerUnavailable):
            await self._ledger.fetch("lose_session", self.digest(place), session)

    async def standing(self, places: list[Place]) -> set[str]:
        rows = await self._ledger.fetch("standing_sessions", [*map(self.digest, places)])
        return {session for (session,) in rows}

    async def end_due(self, idle_seconds: float) -> list[tuple[str, str, str]]:
        """The project, the server's digest and the session, of each that has just been ended."""
        return await self._ledger.fetch("end_sessions", idle_seconds)
