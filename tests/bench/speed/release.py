"""Today's code against release 0.1.0: at full speed, with a large manifest, and large results."""

import asyncio
import secrets
import time
from collections import Counter
from operator import truediv
from statistics import median

from gateway.database.connection import connect
from tests.bench.speed.contenders import own_runs
from tests.bench.speed.doors import Mcp, Rest
from tests.bench.speed.load import Caller
from tests.bench.speed.peers import compare
from tests.bench.speed.programs import ROOT
from tests.bench.speed.report import at_least, at_most, table
from tests.bench.speed.rounds import alternate
from tests.bench.speed.workload import KINDS, READ
from tests.support.project import SPEND
from tests.support.releases import source_of
from tests.support.upstream import Upstream, reply

NAMES = ("Tiergate", "0.1.0")


def sources(field):
    return dict(zip(NAMES, (ROOT, field.enter_context(source_of("0.1.0"))), strict=True))


async def both(field):
    return [await field.tiergate(source=source) for source in sources(field).values()]


async def speed(field, plan):
    gateways = dict(zip(NAMES, await both(field), strict=True))
    rest = [await field.rest(gateway, name=name) for name, gateway in gateways.items()]
    mcp = [
        Mcp(name=name, programs=[gateway], identity=own_runs(await field.project(gateway, "mcp")))
        for name, gateway in gateways.items()
    ]
    for door, doors in (("REST", rest), ("MCP", mcp)):
        for kind, tool in KINDS.items():
            rates, added = await compare(field, plan, doors, tool, f"{door}, {kind}")
            yield at_least(f"{door} {kind}, calls/s over 0.1.0's", rates[0] / rates[1], 1.2)
            yield at_most(f"{door} {kind}, added p50 over 0.1.0's", added[0] / added[1], 0.7)
    yield at_most("MB, over 0.1.0's", truediv(*(g.megabytes() for g in gateways.values())), 1.1)


async def a_far_database(field, plan):
    doors = [
        await field.rest(await field.tiergate(await field.far_database(), source), name=name)
        for name, source in sources(field).items()
    ]
    for kind, tool in KINDS.items():
        direct, *alone = await alternate(
            field, [field.direct, *doors], tool, plan.brief(), callers=1
        )
        added = [each.ms(50) - direct.ms(50) for each in alone]
        table(
            f"1 ms on the database's link, {kind}",
            ("", "Added p50 ms"),
            zip(NAMES, added, strict=True),
        )
        yield at_most(
            f"With 1 ms on the link, {kind}, added p50 over 0.1.0's", truediv(*added), 0.5
        )


async def wal(field, _):
    """Both make the same calls, in runs whose loop history is already full."""
    gateways, connection = await both(field), await connect(field.postgres.url)
    totals = (
        "SELECT pg_current_wal_insert_lsn() - '0/0', sum(pg_database_size(oid)) FROM pg_database"
    )

    async def bytes_a_call(gateway, tool):
        door = await field.rest(gateway)
        callers = [await Caller(door, number).connect() for number in range(4)]
        for _ in ("to fill the history", "to measure"):
            before = await connection.fetchrow(totals)
            for _ in range(400):
                await asyncio.gather(*(caller.call(tool) for caller in callers))
        after = await connection.fetchrow(totals)
        return [float(now - then) / 1600 for now, then in zip(after, before, strict=True)]

    for kind, tool in KINDS.items():
        rows = [
            (name, *await bytes_a_call(each, tool))
            for name, each in zip(NAMES, gateways, strict=True)
        ]
        table(f"Bytes a call, {kind}", ("", "WAL", "Stored"), rows)
        yield at_most(f"WAL, {kind}, over 0.1.0's", rows[0][1] / rows[1][1], 0.7)
    await connection.close()


async def one_busy_agent(field, plan):
    doors = []
    for name, source in sources(field).items():
        first = await field.tiergate(source=source)
        pair, identity = (
            [first, await field.tiergate(first.database, source)],
            own_runs(await field.project(first)),
        )
        doors.append(Rest(name=name, programs=pair, identity=lambda _, own=identity: own(0)))
    for kind, tool in KINDS.items():
        rates = [each.rate for each in await alternate(field, doors, tool, plan)]
        table(f"One agent on two replicas, {kind}", ("", "Calls/s"), zip(NAMES, rates, strict=True))
        yield at_least(f"One agent on two replicas, {kind}, over 0.1.0's", truediv(*rates), 1)


async def starting(field, plan):
    """On a database that each has migrated before, as at every start but the first."""
    places = [(await field.postgres.create_database(), each) for each in sources(field).values()]
    seconds = [[], []]
    for _ in range(plan.rounds + 1):
        for place, own in zip(places, seconds, strict=True):
            gateway = await field.tiergate(*place)
            own.append(gateway.seconds_to_ready)
            gateway.process.terminate()
            await asyncio.to_thread(gateway.process.wait)
    rows = [(name, own[0], median(own[1:])) for name, own in zip(NAMES, seconds, strict=True)]
    table("Seconds to ready", ("", "First", "Later"), rows)
    yield at_most("Time to ready, over 0.1.0's", rows[0][2] / rows[1][2], 1.1)


async def an_ordinary_call(field, plan):
    """What sessions, questions and pins cost a `tools/call` that uses none of them."""
    before = await field.tiergate(source=field.enter_context(source_of("before-servers")))
    gateways = {"Tiergate": await field.tiergate(), "Before servers": before}
    for upstream_kind in ("mcp", "http"):
        doors = [
            Mcp(
                name=name,
                programs=[each],
                identity=own_runs(await field.project(each, upstream_kind)),
            )
            for name, each in gateways.items()
        ]
        for kind, tool in KINDS.items():
            now, then = await alternate(field, doors, tool, plan)
            title = f"tools/call to {upstream_kind.upper()}, {kind}"
            rows = [
                (door.name, each.rate, each.cpu_ms)
                for door, each in zip(doors, (now, then), strict=True)
            ]
            table(title, ("", "Calls/s", "CPU-ms"), rows)
            yield at_most(f"{title}, CPU over before servers", now.cpu_ms / then.cpu_ms, 1.05)


async def timed(request):
    began = time.perf_counter()
    return await request, time.perf_counter() - began


async def a_large_manifest(field, _):
    schema = {"type": "object", "properties": {f"field_{n}": {"type": "string"} for n in range(8)}}
    where = {"url": field.upstream.url, "headers": {"Key": "a-secret"}}
    tool = {"tier": "mutation", "upstream": where, "input_schema": schema}
    manifest, rows = {"tools": [{"name": f"t{n}", **tool} for n in range(2000)]}, []
    for name, gateway in zip(NAMES, await both(field), strict=True):
        project = await field.project(gateway)
        applying = asyncio.create_task(
            timed(project.post("/v1/manifests", project.admin, manifest))
        )
        await asyncio.sleep(0.3)
        switched, waited = await timed(project.post("/v1/project/disable", project.admin))
        applied, seconds = await applying
        assert applied.code == 200, applied
        _, after = await timed(project.post("/v1/project/enable", project.admin))
        rows.append((name, seconds, waited, str(switched.code), after))
    columns = ("", "Apply, s", "A switch meanwhile, s", "Its answer", "One just after, s")
    table("A manifest of 2,000 tools", columns, rows)
    yield at_most("Applying 2,000 tools, over 0.1.0's time", rows[0][1] / rows[1][1], 0.5)
    yield at_most("A switch meanwhile, over 0.1.0's time", rows[0][2] / rows[1][2], 0.1)


async def large_results(field, _):
    rows, result = [], secrets.token_hex(int(3.9 * 2**20))
    for name, gateway in zip(NAMES, await both(field), strict=True):
        async with Upstream() as upstream:
            rows.append((name, *await _flood(await field.project(gateway), upstream, result)))
    table(
        "32 payments at once, each answering 7.8 MiB", ("", "ok", "A neighbour's slowest, s"), rows
    )
    yield at_most("A neighbour's slowest call, over 0.1.0's", rows[0][2] / rows[1][2], 0.5)


async def _flood(project, upstream, result):
    await project.tool("pay", "financial", spend=SPEND, upstream={"url": f"{upstream.url}/pay"})
    upstream.script("/pay", reply(json=result, until=(release := asyncio.Event())))
    neighbour, waits = project.token("neighbour", "agent"), []

    async def pay(n):
        return (await project.call("pay", {"amount": 1, "n": n}))["status"]

    paying = asyncio.gather(*map(pay, range(32)))
    await upstream.wait_for("/pay", 32)
    release.set()
    while not paying.done():
        reading = project.call(READ, {"id": f"i{len(waits)}"}, run="own", token=neighbour)
        waits.append((await timed(reading))[1])
    return str(Counter(await paying)["ok"]), max(waits)
