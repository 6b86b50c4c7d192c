"""Tiergate against the others, on the same calls."""

from tests.bench.speed.contenders import own_runs
from tests.bench.speed.doors import Mcp
from tests.bench.speed.report import at_least, at_most, table
from tests.bench.speed.rounds import CONNECTIONS, alternate
from tests.bench.speed.workload import KINDS
from tests.mcp.wire import HANDSHAKE, STATELESS, Wire

_COLUMNS = ("", "Calls/s", "CPU-ms", "Postgres CPU-ms", "Added p50 ms", "Added p99 ms", "MB")


async def http_upstream(field, plan):
    ours, bare = await field.rest(await field.tiergate()), await field.pass_through()
    fastmcp = _on_both_revisions("FastMCP", await field.fastmcp("http"))
    doors = [ours, bare, await field.contextforge(), *fastmcp]
    for kind, tool in KINDS.items():
        rates, added = await compare(field, plan, doors, tool, f"An HTTP upstream, {kind}")
        rate, bare_rate, contextforge_rate, *fastmcp_rates = rates
        yield at_least(f"REST {kind}, calls/s over the pass-through's", rate / bare_rate, 0.35)
        yield at_least(f"REST {kind}, calls/s over FastMCP's", rate / max(fastmcp_rates), 3)
        yield at_least(f"REST {kind}, calls/s over ContextForge's", rate / contextforge_rate, 15)
        yield at_most(f"REST {kind}, added p50 over FastMCP's", added[0] / min(added[3:]), 1)


async def mcp_upstream(field, plan):
    gateway = await field.tiergate()
    project = await field.project(gateway, "mcp")
    doors = [
        *_on_both_revisions("Tiergate", gateway, identity=own_runs(project)),
        *_on_both_revisions("FastMCP", await field.fastmcp("mcp")),
    ]
    # As any client does first. It loads the SDK, which counts in the gateway's memory.
    await Wire(project, STATELESS).tools()
    for kind, tool in KINDS.items():
        rates, added = await compare(field, plan, doors, tool, f"MCP to MCP, {kind}")
        # Our slower revision, against their faster.
        yield at_least(f"MCP {kind}, calls/s over FastMCP's", min(rates[:2]) / max(rates[2:]), 2)
        yield at_most(f"MCP {kind}, added p50 over FastMCP's", max(added[:2]) / min(added[2:]), 1)
    yield at_most("MB, with the MCP SDK loaded", gateway.megabytes(), 150)


def _on_both_revisions(name, program, **options):
    return [
        Mcp(name=f"{name}, {revision}", programs=[program], revision=revision, **options)
        for revision in (STATELESS, HANDSHAKE)
    ]


async def compare(field, plan, doors, tool, title):
    crowded = await alternate(field, doors, tool, plan)
    direct, *alone = await alternate(field, [field.direct, *doors], tool, plan.brief(), callers=1)
    rows = [
        (
            *(door.name, many.rate, many.cpu_ms, many.postgres_cpu_ms),
            *(one.ms(50) - direct.ms(50), one.ms(99) - direct.ms(99), door.programs[0].megabytes()),
        )
        for door, many, one in zip(doors, crowded, alone, strict=True)
    ]
    table(f"{title}: {CONNECTIONS} connections, but one for added time", _COLUMNS, rows)
    return [row[1] for row in rows], [row[4] for row in rows]
