"""The leases on this process's calls in flight.

A lease is timed from before the statement that granted it, so by this process's clock it always
ends sooner than by the database's.
"""

import asyncio
import time
from collections.abc import Callable
from math import inf

from msgspec import Struct

from gateway.calls.questions import Question
from gateway.ledger.documents import load_run
from gateway.ledger.ledger import Ledger
from policies.checks.stops import refuse_inactive, refuse_switched_off
from policies.replies.reply import Reply
from policies.values.envelope import Envelope
from policies.values.json_values import decode_stored

_ORDER = ("run", "project", "agent", "tool")


class Lease(Struct):
    call_id: str
    sender: str
    granted_at: float
    # The run that resumed it. That run's kill cuts it, as does the kill of the run that began it.
    resumed_in: str | None = None
    # Hears its tool's question, for a request that is waiting on this replica.
    on_question: Callable[[Question], None] | None = None
    # Set once a kill switch has caught the call. Expiring `sending` cuts it off.
    stop: Envelope | None = None
    sending: asyncio.Timeout | None = None
    # After this, by this process's clock, the upstream may have forgotten the call's key.
    resend_until: float = inf
    # The answer of a server that has the request, and was no longer waited for.
    late_reply: asyncio.Future[Reply] | None = None


class Leases:
    def __init__(self, ledger: Ledger, seconds: float) -> None:
        self._ledger = ledger
        self.seconds = seconds
        self._held: dict[str, Lease] = {}

    def hold(self, lease: Lease) -> None:
        self._held[lease.sender] = lease

    def drop(self, lease: Lease) -> None:
        self._held.pop(lease.sender, None)

    def is_good(self, lease: Lease) -> bool:
        """With enough left to put a request on the wire."""
        return time.monotonic() - lease.granted_at < self.seconds * 0.75

    async def cut_stopped(self) -> None:
        """Cut off the calls whose run has been killed, or whose switch has been thrown."""
        sending = {lease.call_id: lease for lease in self._held.values() if lease.sending}
        if not sending:
            return
        resumed_in = [lease.resumed_in for lease in sending.values()]
        rows = await self._ledger.fetch("stops_of_calls", list(sending), resumed_in)
        # A run's end comes first, since it ends the agent's turn too.
        for call_id, tool, kind, detail in sorted(rows, key=lambda row: _ORDER.index(row[2])):
            lease = sending[call_id]
            if lease.sending is not None and lease.stop is None:
                lease.stop = (
                    refuse_inactive(load_run(detail))
                    if kind == "run"
                    else refuse_switched_off({kind: decode_stored(detail)}, tool)
                )
                lease.sending.reschedule(0)

    async def renew_ageing(self) -> None:
        threshold = time.monotonic() - self.seconds / 4
        await self.renew([lease for lease in self._held.values() if lease.granted_at < threshold])

    async def renew(self, leases: list[Lease]) -> None:
        if not leases:
            return
        asked_at = time.monotonic()
        rows = await self._ledger.fetch(
            "renew_leases",
            [lease.call_id for lease in leases],
            [lease.sender for lease in leases],
            self.seconds,
        )
        renewed = {sender for (sender,) in rows}
        for lease in leases:
            if lease.sender in renewed:
                lease.granted_at = asked_at
