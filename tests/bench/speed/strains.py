"""Tiergate under strain, against itself at ease."""

import asyncio
from statistics import median

from gateway.database.connection import connect
from tests.bench.speed.contenders import SLOW, own_runs
from tests.bench.speed.doors import Rest
from tests.bench.speed.load import Caller, drive
from tests.bench.speed.report import at_least, at_most, table
from tests.bench.speed.rounds import CONNECTIONS, alternate, sample
from tests.bench.speed.workload import KINDS, READ, WRITE
from tests.support.gateway import eventually

# Copies of calls that the gateway really stored, spread over every index as real ones are.
_MULTIPLY = """
WITH copies AS (
    SELECT c.*, 'call_0' || md5(c.id || n) AS new_id, c.run_id || '-' || n AS new_run_id,
           md5(c.fingerprint || n) AS new_fingerprint, md5(c.likeness || n) AS new_likeness
    FROM calls c, generate_series(1, $1::int / (SELECT count(*) FROM calls) + 1) n
    LIMIT $1
), stored AS (
    INSERT INTO calls (id, run_id, fingerprint, project, index, agent, tool, state, standing,
                       exclusive, sender, updated_at, document, arguments, result, likeness)
    SELECT new_id, new_run_id, new_fingerprint, project, index, agent, tool, state, standing,
           exclusive, sender, updated_at, document, arguments, result, new_likeness
    FROM copies
), keyed AS (
    INSERT INTO idempotency_keys (project, agent, key, call_id, expires_at)
    SELECT project, agent, 'item-' || new_fingerprint, new_id, now() + interval '30 days'
    FROM copies WHERE exclusive
)
INSERT INTO runs (project, id, agent, state, document, history)
SELECT r.project, c.new_run_id, r.agent, r.state, r.document, r.history
FROM (SELECT DISTINCT project, run_id, new_run_id FROM copies) c
JOIN runs r ON (r.project, r.id) = (c.project, c.run_id)
"""


async def sharing(field, plan):
    gateway = await field.tiergate()
    second = await field.tiergate(gateway.database)
    project = await field.project(gateway)
    await project.open_run("shared")
    one_run = own_runs(project, run="shared")
    doors = [
        await field.rest(gateway, name="A run each"),
        Rest(name="One run shared by all", programs=[gateway], identity=one_run),
        await field.rest(gateway, second, name="Two replicas in rotation"),
        Rest(name="One run, two replicas", programs=[gateway, second], identity=one_run),
    ]
    async for target in _against_the_first(field, plan, doors, 0.7):
        yield target


async def a_full_ledger(field, plan):
    empty = await field.rest(await field.tiergate(), name="An empty database")
    gateway = await field.tiergate()
    full = await field.rest(gateway, name=f"{plan.stored:,} calls stored")
    for tool in KINDS.values():
        await drive(full, tool, CONNECTIONS, 1)
    await fill(gateway.database, plan.stored)
    async for target in _against_the_first(field, plan, [empty, full], 0.9):
        yield target


async def fill(database, calls):
    connection = await connect(database)
    await connection.execute(_MULTIPLY, calls)
    for chore in ("VACUUM ANALYZE", "CHECKPOINT"):
        await connection.execute(chore)
    assert await connection.fetchval("SELECT count(*) FROM calls") >= calls
    await connection.close()


async def _against_the_first(field, plan, doors, least):
    for kind, tool in KINDS.items():
        figures = await alternate(field, doors, tool, plan)
        rows = [
            (door.name, own.rate, own.cpu_ms, own.postgres_cpu_ms, own.ms(50), own.ms(99))
            for door, own in zip(doors, figures, strict=True)
        ]
        columns = ("", "Calls/s", "CPU-ms", "Postgres CPU-ms", "p50 ms", "p99 ms")
        table(f"Tiergate over REST, {kind}: {CONNECTIONS} connections", columns, rows)
        for name, rate, *_ in rows[1:]:
            yield at_least(f"{name}, {kind}, calls/s over plain", rate / rows[0][1], least)


async def a_slow_tool(field, plan):
    gateway = await field.tiergate()
    door = await field.rest(gateway)
    await drive(door, READ, 1, 1)
    calm, crowded = [], []
    for _ in range(3):
        calm += [(await sample(field, door, READ, 1, plan.seconds)).load for _ in range(2)]
        callers = [await Caller(door, number).connect() for number in range(plan.waiting)]
        waiting = asyncio.gather(*(caller.call(SLOW) for caller in callers))

        async def all_arrived():
            return (await field.upstream_says("/counts"))["waiting"] == plan.waiting

        await eventually(all_arrived)
        # Long enough for their leases to be renewed while it is measured.
        crowded += [(await sample(field, door, READ, 1, 2 * plan.seconds)).load for _ in range(3)]
        megabytes = gateway.megabytes()
        await field.upstream_says("/release")
        assert len(await waiting) == plan.waiting
        for caller in callers:
            caller.close()
    rows = [
        (name, *(median(each.ms(percentile) for each in rounds) for percentile in (50, 99)))
        for name, rounds in (("None waiting", calm), (f"{plan.waiting:,} waiting", crowded))
    ]
    title = f"Another tool, one caller. All that waited were answered, at {megabytes:.0f} MB"
    table(title, ("", "p50 ms", "p99 ms"), rows)
    yield at_most(f"p50 with {plan.waiting:,} waiting, over none", rows[1][1] / rows[0][1], 2)


async def a_long_day(field, plan):
    gateway = await field.tiergate()
    project = await field.project(gateway)
    calls, sizes = 0, []
    while len(sizes) < 10:
        # New runs and tokens all day, as there would be.
        door = await field.rest(gateway, project=project)
        for tool in (READ, WRITE):
            calls += (await drive(door, tool, CONNECTIONS, 1)).calls
        if calls >= plan.day * (len(sizes) + 1) / 10:
            sizes.append((f"After {calls:,} calls", gateway.megabytes()))
    table("Memory", ("", "MB"), sizes)
    # Not the last, since a host may take idle pages away.
    most = max(megabytes for _, megabytes in sizes)
    yield at_most(f"Most MB over {calls:,} calls", most, 150)
    yield at_most("The same, over MB after a tenth of them", most / sizes[0][1], 1.05)
