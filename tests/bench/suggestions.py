"""Times suggestions over a large ledger, and live calls meanwhile.

python -m tests.bench.suggestions [CALLS]
"""

import asyncio
import statistics
import sys
import time
from itertools import count
from pathlib import Path

import aiohttp

from tests.bench.console_pages import PROJECT, TOOLS, Ledger, load
from tests.support.gateway import Gateway
from tests.support.postgres import PostgresServer
from tests.support.project import Project
from tests.support.upstream import Upstream

ASKERS = 4
_numbers = count()


async def timed(doing):
    start = time.perf_counter()
    answer = await doing
    assert answer.code == 200, answer
    return (time.perf_counter() - start) * 1000


async def live_calls(project, meanwhile):
    other, times = asyncio.ensure_future(meanwhile), []
    while not other.done():
        times.append(await timed(project.call("live", run=f"live-{next(_numbers)}")))
    await other
    return f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"


def peak_memory(gateway):
    status = Path(f"/proc/{gateway.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


async def main(calls):
    with PostgresServer() as postgres:
        url = await postgres.create_database()
        async with Gateway(url) as gateway, aiohttp.ClientSession() as http, Upstream() as upstream:
            project = Project(http, [gateway], upstream, PROJECT)
            for name, tier in TOOLS.items():
                await project.tool(name, tier, upstream={"kind": "local"})
            live = Project(http, [gateway], upstream)
            await live.tool("live", "read_only", policy={"max_calls_per_minute": 10**6})
            await load(url, Ledger(calls, pending=0))

            print(f"Live calls alone: {await live_calls(live, asyncio.sleep(5))}")
            before = peak_memory(gateway)
            times = [await timed(project.get("/v1/suggestions")) for _ in range(3)]
            print(f"Suggesting: {', '.join(f'{ms:.0f}' for ms in times)} ms")
            asking = asyncio.gather(*(timed(project.get("/v1/suggestions")) for _ in range(ASKERS)))
            print(f"Live calls while {ASKERS} ask: {await live_calls(live, asking)}")
            print(f"Peak memory: {before} MB before, {peak_memory(gateway)} MB after")
            print((await project.get("/v1/suggestions"))["basis"])


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
