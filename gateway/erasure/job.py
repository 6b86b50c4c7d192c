"""Carrying erasures out. Any replica claims one, and takes it over if that replica dies."""

import asyncio
from dataclasses import dataclass
from functools import partial

from gateway.database.connection import connect
from gateway.erasure import calls, places
from gateway.erasure.work import Work
from gateway.ledger.documents import load_grant
from gateway.ledger.keys import SEALED
from gateway.ledger.ledger import Ledger
from gateway.tasks import repeat
from policies.access.principals import Principal, Role
from policies.decisions.grants import revoking
from policies.lifecycle.erasing import Eraser
from policies.state.tags import read_label, tags_for

_MOST_LISTED = 1000


@dataclass(frozen=True)
class Erasures:
    database_url: str
    ledger: Ledger
    lease_seconds: float

    async def sweep(self) -> None:
        while claimed := await self.ledger.fetch("claim_erasure", self.lease_seconds):
            erasure_id, project, sealed_label, by = claimed[0]
            if (label := self.ledger.key.open(sealed_label)).startswith(SEALED):
                return  # It is left for a replica that has the key.
            keep = partial(self.ledger.fetch, "keep_erasure", erasure_id, self.lease_seconds)
            keeping = asyncio.create_task(repeat(keep, self.lease_seconds / 4))
            try:
                await self._carry_out(erasure_id, project, label, by)
            finally:
                keeping.cancel()

    async def _carry_out(self, erasure_id: str, project: str, label: str, by: str) -> None:
        key, connection = self.ledger.key, await connect(self.database_url)
        eraser = Eraser(read_label(label)[1], key.for_digests)
        work = Work(erasure_id, project, connection, key, eraser, tags_for(label, key.for_digests))
        try:
            await self._revoke_grants(work, Principal(sub=by, roles=frozenset({Role.ADMIN})))
            await calls.erase_labelled(work)
            if eraser.searches:
                await calls.erase_mentions(work)
                await places.erase_mentions(work)
            kept = await places.kept_in(work) if eraser.searches else []
            unsettled = sorted(work.unsettled)[:_MOST_LISTED]
            await work.run("finish_erasure", erasure_id, unsettled, kept)
        finally:
            connection.terminate()

    async def _revoke_grants(self, work: Work, by: Principal) -> None:
        """Less the value, a grant's condition or its person could cover more than was agreed."""
        for (document,) in await work.run("live_grants", work.project):
            grant = load_grant(document)
            if any(map(work.eraser.mentions, (grant.terms.when, grant.on_behalf_of))):
                await self.ledger.submit(revoking(grant, by))
