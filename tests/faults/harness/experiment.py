"""One run from start to end: set up, write under faults, let it fall quiet, collect the records."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from random import Random

from gateway.database.connection import connect
from tests.faults.harness.agents import Agents
from tests.faults.harness.approvers import Approvers
from tests.faults.harness.cluster import running_cluster
from tests.faults.harness.faults import Faults
from tests.faults.harness.ledger import falls_quiet, read_ledger
from tests.faults.harness.records import Records
from tests.faults.harness.rules import (
    CAPPED_PROJECT,
    MAIN_PROJECT,
    OF_THE_FIRST_RELEASE,
    TOOLS,
    register,
)
from tests.faults.harness.upstream import RecordingUpstream
from tests.support.gateway import Clock, eventually
from tests.support.project import Project

_UNDER_WAY = ["held", "approved", "running"]
_FROM_MEMORY = re.compile(r'from_memory_total{outcome="(\w+)"} (\S+)')


async def run_experiment(
    *, seed, writes, faults, at_once, tools, kinds, misbehaving, plant, release
):
    # About half of what that project's agents will ask for.
    records = Records(project_cap=writes // 40)
    async with (
        RecordingUpstream(records.arrivals, Random(f"{seed}/upstream"), misbehaving) as upstream,
        running_cluster(upstream.url, plant=plant, release=release) as cluster,
    ):
        projects = {}
        for name, cap in ((MAIN_PROJECT, None), (CAPPED_PROJECT, records.project_cap)):
            projects[name] = Project(cluster.session, cluster.replicas, upstream, name)
            await register(projects[name], OF_THE_FIRST_RELEASE if release else TOOLS, cap)
        agents = Agents(cluster, projects, records, seed, tools)
        approvers = Approvers(cluster, upstream, records.decisions, agents.doomed_runs, seed)
        trouble = Faults(cluster, upstream, records.faults, seed, kinds)

        async with asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(approvers.watch(each)) for each in projects.values()]
            background.append(tasks.create_task(_show_progress(agents, records)))
            background += [
                tasks.create_task(_count_from_memory(cluster, each, records.from_memory))
                for each in cluster.replicas
            ]
            inflicting = tasks.create_task(trouble.inflict(faults, lambda: agents.writes / writes))
            await agents.run(at_once, lambda: agents.writes < writes or not inflicting.done())
            for replica in cluster.replicas:
                with suppress(TimeoutError):  # The checker will miss its answer.
                    await eventually(partial(agents.is_served_by, replica))
            await _collect_ledger(cluster.postgres.primary.url, records)
            for task in background:
                task.cancel()
        records.failures = [line for each in cluster.replicas for line in each.failures()]
    return records


async def _count_from_memory(cluster, replica, counts):
    """All along, since a replica's metrics die with its process."""
    seen = Counter()
    while True:
        await asyncio.sleep(2)
        process = replica.process.pid
        _, scrape = await cluster.ask(replica, "GET", "/metrics", "")
        for outcome, total in _FROM_MEMORY.findall((scrape or b"").decode()):
            counts[outcome] += max(int(float(total)) - seen[process, outcome], 0)
            seen[process, outcome] = int(float(total))


async def _collect_ledger(database_url, records):
    connection = await connect(database_url)
    try:
        # An approved call may have to wait for room in its agent's minute.
        await falls_quiet(connection, _UNDER_WAY, seconds=90, but="pay_hook")
        # A safe write that nobody resumed stays open for an hour. For as long, nobody may say that
        # a write did not happen whose stdio server was left behind by a killed replica.
        async with Clock(database_url) as clock:
            await clock.advance(3601)
        await falls_quiet(connection, [*_UNDER_WAY, "open"], seconds=120)
        records.calls, records.escalations = await read_ledger(connection)
    finally:
        await connection.close()


async def _show_progress(agents, records):
    while True:
        await asyncio.sleep(30)
        print(f"{agents.writes:,} writes, {len(records.faults)} faults so far", flush=True)
