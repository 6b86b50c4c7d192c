"""What rules and limits by label cost: unused, in use, and on a full ledger."""

from contextlib import asynccontextmanager

from gateway.database.connection import connect
from tests.bench.speed.load import drive
from tests.bench.speed.report import at_most, table
from tests.bench.speed.rounds import CONNECTIONS, alternate
from tests.bench.speed.strains import fill
from tests.bench.speed.workload import READ, WRITE
from tests.support.releases import source_of

# None of them matches the workload.
_RULES = {
    "test_items": {"when": "args.id.startsWith('test-')", "then": "refuse"},
    "fraud": {"when": "has(args.reason) && args.reason == 'fraud'", "then": "hold"},
    "large": {"when": "money.amount > 1000", "then": "hold"},
    "trainees": {"when": "'trainees' in caller.groups && money.amount > 10", "then": "hold"},
    "frozen": {"when": "labels.account in ['acct-1', 'acct-2', 'acct-3']", "then": "refuse"},
}
_LIMITS = {"account_day": {"per": ["account"], "seconds": 86400, "max_amount": 10**12}}
_OWN_TOTAL, _ONE_TOTAL = "args.id", "tool.name"

# Shares of the one total so far, and as many other totals with a share each. All of them leave
# their windows in the course of the day, but not while they are measured.
_ADD_SHARES = """
WITH shares AS (
    SELECT key, md5(key || n) AS other_key,
           date_part('epoch', now()) + 7200 + 72000.0 * n / $1::int AS due_at
    FROM limit_totals, generate_series(1, $1::int) n
), raised AS (
    UPDATE limit_totals SET used = used + 20 * $1::int
), others AS (
    INSERT INTO limit_totals (key, used) SELECT other_key, 20 FROM shares
)
INSERT INTO limit_changes (key, due_at, change)
SELECT unnest(ARRAY[key, other_key]), due_at, -20 FROM shares
"""


async def cost(field, plan):
    source = field.enter_context(source_of("before-rules"))
    before = await field.rest(await field.tiergate(source=source), name="Before rules")
    plain = await field.rest(await field.tiergate(), name="No rules")
    own = await _ruled(field, "Five rules and a limit, a total each", _OWN_TOTAL)
    shared = await _ruled(field, "Five rules and a limit, one total", _ONE_TOTAL)

    (reads,) = await _costs(field, plan, [before, plain], READ, "Reads")
    writes, *ruled = await _costs(field, plan, [before, plain, own, shared], WRITE, "Writes")
    assert await _totals(own) > await _totals(shared) == 1
    yield at_most("No rules, reads, CPU over before rules", reads, 1.03)
    yield at_most("No rules, writes, CPU over before rules", writes, 1.03)
    for door, ratio in zip((own, shared), ruled, strict=True):
        yield at_most(f"{door.name}, CPU over before rules", ratio, 1.2)


async def a_full_ledger(field, plan):
    empty = await _ruled(field, "An empty database", _ONE_TOTAL)
    full = await _ruled(field, f"{plan.stored:,} calls, shares and other totals", _ONE_TOTAL)
    await drive(full, WRITE, CONNECTIONS, min(1, plan.seconds))
    async with _database_of(full) as connection:
        await connection.execute(_ADD_SHARES, plan.stored)
    await fill(full.programs[0].database, plan.stored)

    (ratio,) = await _costs(field, plan, [empty, full], WRITE, "Writes that share one total")
    assert (await _totals(empty), await _totals(full)) == (1, 1 + plan.stored)
    yield at_most(f"A limit with {plan.stored:,} calls stored, CPU over none", ratio, 1.1)


async def _ruled(field, name, label):
    gateway = await field.tiergate()
    project = await field.project(gateway, labels={"account": label}, rules=_RULES, limits=_LIMITS)
    return await field.rest(gateway, name=name, project=project)


async def _costs(field, plan, doors, tool, title):
    """The CPU of a call, in the gateway and Postgres, at each later door over that at the first."""
    figures = await alternate(field, doors, tool, plan)
    costs = [own.cpu_ms + own.postgres_cpu_ms for own in figures]
    rows = [
        (door.name, own.rate, own.cpu_ms, own.postgres_cpu_ms, both, f"{both / costs[0]:.3f}")
        for door, own, both in zip(doors, figures, costs, strict=True)
    ]
    columns = ("", "Calls/s", "CPU-ms", "Postgres CPU-ms", "Both", "Over the first")
    table(f"{title}, over REST: {CONNECTIONS} connections", columns, rows)
    return [both / costs[0] for both in costs[1:]]


async def _totals(door):
    async with _database_of(door) as connection:
        return await connection.fetchval("SELECT count(*) FROM limit_totals WHERE used > 0")


@asynccontextmanager
async def _database_of(door):
    connection = await connect(door.programs[0].database)
    try:
        yield connection
    finally:
        await connection.close()
