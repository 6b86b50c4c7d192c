"""MCP servers that the gateway starts, on their first call and again after they end.

A process lives in one worker. Where it is a run's or an agent's, the database says which process
that is, so a call that lands elsewhere starts a new one, is told so, and the old one is stopped.
"""

import asyncio
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from gateway.ledger.errors import LedgerUnavailable
from gateway.upstreams.callers import Caller
from gateway.upstreams.deadline import NO_DATABASE, NOT_READY, Deadline
from gateway.upstreams.mcp.conversation import Conversation
from gateway.upstreams.mcp.negotiation import Agreement
from gateway.upstreams.mcp.over_http import OnChange
from gateway.upstreams.mcp.process import OnUnanswered, ServerProcess
from gateway.upstreams.mcp.sessions import Place, Sessions, modes_to_declare, place_of
from policies.replies.questions import SESSION_LOST
from policies.replies.reply import Fault, Reply
from tool_registry.upstreams.mcp_upstream import McpUpstream

# A launcher such as npx may have to fetch the server first.
_START_SECONDS = 120


@dataclass(slots=True)
class _Slot:
    starting: "asyncio.Task[ServerProcess | Reply]" = field(init=False)
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    # It took the place of another, and no agent has heard of that yet.
    is_untold: bool = False

    @property
    def process(self) -> ServerProcess | None:
        """Once it has started."""
        started = self.starting.result() if self.starting.done() else None
        return started if isinstance(started, ServerProcess) else None

    @property
    def is_spent(self) -> bool:
        return self.starting.done() and not (self.process and self.process.takes_calls)


class StdioServers:
    def __init__(
        self,
        declared: Collection[str],
        sessions: Sessions,
        on_change: OnChange,
        *,
        max_result_bytes: int,
        max_processes: int,
    ) -> None:
        """`declared` holds the origin of each command in this gateway's own `--config` files."""
        self.declared, self._sessions, self._on_change = declared, sessions, on_change
        self._max_bytes, self._max_processes = max_result_bytes, max_processes
        self._slots: dict[Place, _Slot] = {}
        self._processes: set[ServerProcess] = set()

    async def agreement(
        self, upstream: McpUpstream, caller: Caller, seconds: float
    ) -> Agreement | Reply:
        slot = await self._started(upstream, caller, Deadline(seconds), only_looks=True)
        return slot if isinstance(slot, Reply) else slot[1].agreement

    async def call(
        self, talk: Conversation, timeout_seconds: float, on_unanswered: OnUnanswered | None
    ) -> Reply:
        request, deadline = talk.request, Deadline(timeout_seconds)
        for _ in range(2):
            found = await self._started(
                request.upstream, talk.caller, deadline, only_looks=not request.is_heard
            )
            if isinstance(found, Reply):
                return found
            slot, process = found
            if process.sign_of_life and not await deadline.waited_for(process.sign_of_life):
                return Reply(fault=Fault.NEVER_LEFT, cause="its server has stopped answering")
            if process.takes_calls and (seconds := deadline.seconds_to_send()) is not None:
                if slot.is_untold and request.is_heard:
                    slot.is_untold = False
                    talk.notices.append(SESSION_LOST)
                process.has_seen_arguments |= request.is_heard or request.method == "tools/call"
                message = talk.message(process.agreement.revision)
                return await process.exchange(message, seconds, on_unanswered)
        return NOT_READY

    async def stop_ended(self) -> None:
        """Those whose session has ended, or has moved to another worker."""
        own = {p: slot for p, slot in self._slots.items() if p.agent and slot.starting.done()}
        standing = await self._sessions.standing(list(own)) if own else set()
        for place, slot in own.items():
            if (slot.is_spent or slot.id not in standing) and self._slots.get(place) is slot:
                del self._slots[place]
                if slot.process:
                    slot.process.retire()

    async def close(self) -> None:
        for slot in self._slots.values():
            slot.starting.cancel()
        await asyncio.gather(*(process.stop() for process in self._processes))

    async def _started(
        self, upstream: McpUpstream, caller: Caller, deadline: Deadline, *, only_looks: bool
    ) -> tuple[_Slot, ServerProcess] | Reply:
        if upstream.origin not in self.declared:
            cause = "its command is not in a --config file that this gateway was started with"
            return Reply(fault=Fault.NEVER_LEFT, cause=cause)
        place = place_of(upstream, caller)
        known = self._slots.get(place)
        if place.agent and known and known.process:
            try:
                if (await self._sessions.use(place)).session != known.id:
                    known.process.retire()
            except LedgerUnavailable:
                return NO_DATABASE
        if (slot := self._slots.get(place)) is None or slot.is_spent:
            if place.agent and only_looks:
                # A process started for a listing would end the one that the run has elsewhere.
                shared = replace(upstream, session="shared")
                return await self._started(shared, caller, deadline, only_looks=False)
            if place.agent and self._count_own() >= self._max_processes:
                cause = f"the gateway runs {self._max_processes} servers for runs, which is its cap"
                return Reply(fault=Fault.NO_ROOM, cause=cause)
            had_state = slot is not None and (slot.is_untold or slot.process is not None)
            slot = self._slots[place] = _Slot(is_untold=had_state)
            slot.starting = asyncio.create_task(self._start(slot, place, upstream, caller))
        if not await deadline.waited_for(slot.starting):
            return Reply(fault=Fault.NEVER_LEFT, cause="its server is still starting")
        started = slot.starting.result()
        return started if isinstance(started, Reply) else (slot, started)

    def _count_own(self) -> int:
        return sum(1 for place, slot in self._slots.items() if place.agent and not slot.is_spent)

    async def _start(
        self, slot: _Slot, place: Place, upstream: McpUpstream, caller: Caller
    ) -> ServerProcess | Reply:
        for ended in [process for process in self._processes if not process.alive]:
            self._processes.discard(ended)
            await ended.stop()
        on_change = partial(self._on_change, upstream, caller)
        if isinstance(
            process := await ServerProcess.start(upstream, self._max_bytes, on_change), Reply
        ):
            return process
        self._processes.add(process)
        failure = await process.agree(modes_to_declare(upstream, caller), _START_SECONDS)
        try:
            if failure is None and place.agent:
                slot.is_untold = (await self._sessions.open(place, slot.id, replace=True)).is_untold
        except LedgerUnavailable:
            failure = NO_DATABASE
        if failure is not None:
            await process.stop()
        return failure or process
