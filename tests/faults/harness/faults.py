"""The faults, spread evenly over the writes. They may overlap."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from random import Random

from gateway.ledger.connections import PATIENCE_SECONDS
from tests.faults.harness.records import Fault
from tests.faults.harness.rules import LEASE_SECONDS, TIMEOUT_SECONDS
from tests.faults.harness.upstream import MISBEHAVIOURS
from tests.support.gateway import eventually

# How long a load balancer takes to notice.
_NOTICED_AFTER = 0.2


async def _kill(replica, random):
    replica.kill()
    await asyncio.sleep(_NOTICED_AFTER)
    replica.in_rotation = False
    # A replica that finds no database at its start exits, and is started again.
    for _ in range(5):
        with suppress(AssertionError):
            await replica.start()
            return


async def _freeze(least, most, replica, random):
    replica.freeze()
    try:
        await asyncio.sleep(_NOTICED_AFTER)
        replica.in_rotation = False
        await asyncio.sleep(random.uniform(least, most))
    finally:
        replica.thaw()


async def _cut_connections(replica, random):
    for _ in range(3):
        replica.proxy.cut()
        await asyncio.sleep(random.uniform(0.1, 0.4))


async def _stall_connections(replica, random):
    replica.proxy.flowing.clear()
    await asyncio.sleep(_NOTICED_AFTER)
    replica.in_rotation = False
    await asyncio.sleep(random.uniform(0.5, PATIENCE_SECONDS + 2))
    replica.proxy.flowing.set()


async def _lose_commits(replica, random):
    for _ in range(5):
        await _lose_next_commits(replica.proxy, random.choice((1, 1, 2)))
        await asyncio.sleep(random.uniform(0, 0.3))


async def _lose_commit_and_database(replica, random):
    """Often for so long that the replica has to answer without knowing what it committed."""
    replica.proxy.refuse_after_loss = True
    await _lose_next_commits(replica.proxy, 1)
    replica.in_rotation = False
    await asyncio.sleep(random.uniform(LEASE_SECONDS, PATIENCE_SECONDS + 3))
    replica.proxy.refusing = replica.proxy.refuse_after_loss = False


async def _lose_next_commits(proxy, count):
    async def are_lost():
        return not proxy.commits_to_lose

    proxy.commits_to_lose = count
    await eventually(are_lost, 60)


_OF_A_REPLICA = {
    "kill": _kill,
    "freeze_within_lease": partial(_freeze, 0, LEASE_SECONDS / 2),
    # Up to well past the moment from which a person may say that its calls had no effect.
    "freeze_past_lease": partial(_freeze, LEASE_SECONDS, LEASE_SECONDS + TIMEOUT_SECONDS + 4),
    "cut_connections": _cut_connections,
    "stall_connections": _stall_connections,
    "lose_commits": _lose_commits,
    "lose_commit_and_database": _lose_commit_and_database,
}
KINDS = (*_OF_A_REPLICA, "crash_postgres", "fail_over", *MISBEHAVIOURS)
# One of each kind comes first, so that a short run has them all.
_LATER_KINDS = (*KINDS, *_OF_A_REPLICA, "kill", "freeze_past_lease")


class Faults:
    def __init__(self, cluster, upstream, faults, seed, kinds):
        self._kinds = kinds
        self._cluster, self._upstream, self._faults, self._seed = cluster, upstream, faults, seed
        self._crashing = asyncio.Lock()

    async def inflict(self, count, progress):
        """`progress()` goes from 0 to 1."""
        random = Random(f"{self._seed}/faults")
        kinds = random.sample(self._kinds, len(self._kinds))
        while len(kinds) < count:
            later = [kind for kind in _LATER_KINDS if kind in self._kinds]
            kinds += random.sample(later, len(later))
        async with asyncio.TaskGroup() as under_way:
            for index, kind in enumerate(kinds[:count]):
                while progress() < (index + 1) / (count + 1):
                    await asyncio.sleep(0.02)
                under_way.create_task(self._one(kind, Random(f"{self._seed}/fault/{index}")))

    async def _one(self, kind, random):
        if kind in _OF_A_REPLICA:
            replicas = random.sample(self._cluster.replicas, len(self._cluster.replicas))
            replica = min(replicas, key=lambda replica: replica.troubled.locked())
            async with replica.troubled:
                await self._record(kind, replica.number, _OF_A_REPLICA[kind](replica, random))
                replica.in_rotation = True
        elif kind == "crash_postgres":
            async with self._crashing:
                await self._record(kind, None, self._crash_postgres(random))
                await self._cluster.postgres.come_into_step()
        elif kind == "fail_over":
            async with self._crashing:
                await self._record(kind, None, self._cluster.postgres.fail_over())
                await self._cluster.postgres.add_standby()
        else:
            await self._record(kind, None, self._storm(kind, random))

    async def _record(self, kind, replica, fault):
        began = time.time()
        await fault
        self._faults.append(Fault(kind, replica, began, time.time()))

    async def _crash_postgres(self, random):
        await asyncio.to_thread(self._cluster.postgres.primary.crash)
        await asyncio.sleep(random.choice((0, 0, LEASE_SECONDS, PATIENCE_SECONDS)))
        await self._cluster.postgres.primary.start()

    async def _storm(self, misbehaviour, random):
        self._upstream.storms.append(misbehaviour)
        await asyncio.sleep(random.uniform(0.5, 1.5))
        self._upstream.storms.remove(misbehaviour)
