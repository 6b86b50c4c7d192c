"""The leases on this process's calls in flight.

A lease is timed from before the statement that granted it, so by this process's clock it always
ends sooner than by the database's.
"""

import time
from dataclasses import dataclass

from gateway.ledger.ledger import Ledger


@dataclass(slots=True)
class Lease:
    call_id: str
    sender: str
    granted_at: float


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
