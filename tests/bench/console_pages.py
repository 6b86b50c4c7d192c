"""Times every page of the console over a large ledger, in a scratch embedded Postgres.

python -m tests.bench.console_pages [--calls 1000000] [--pending 10000]

Half of the calls are in runs of 25, and half in one implicit run. Each has a customer as its
label. Exits 1 if any request takes 300 ms or more. Then it erases a customer of 10,000 calls, and
times live calls before and meanwhile.
"""

import argparse
import asyncio
import statistics
import sys
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from hashlib import md5
from itertools import count, islice, product

import aiohttp

from gateway.database.connection import connect
from gateway.ledger.documents import dump, dump_call
from policies.config.tiers import Tier
from policies.state.calls import CallRecord, CallState, Reservation
from policies.state.escalations import Escalation, EscalationKind, EscalationState
from policies.state.runs import Progress, new_run
from policies.state.tags import tags_of
from policies.state.tallies import TallyKind
from policies.values.envelope import Executed, Status, answer
from tests.support.gateway import Gateway
from tests.support.postgres import PostgresServer
from tests.support.project import Project

TARGET_MS, REPEATS, RUN_LENGTH, AUDIT_ENTRIES, DAYS = 300, 20, 25, 100_000, 30
PROJECT, HUGE, NOW = "bench", "implicit:bot-0", time.time()
AGENTS = [f"bot-{n}" for n in range(50)]
TOOLS = {f"{tier}_{n}": tier for n, tier in product(range(5), Tier)}
NAMES = list(TOOLS)
OK = answer(Status.OK, None, None, executed=Executed.YES)
HELD = answer(Status.PENDING_APPROVAL, "Held for a person.", "Wait.")


def moment(at):
    return datetime.fromtimestamp(at, UTC)


class Ledger:
    """Rows as the gateway writes them, made from the same structs."""

    def __init__(self, calls, pending):
        self.run_count, self.pending = calls // 2 // RUN_LENGTH, pending
        self.huge_length = calls - self.run_count * RUN_LENGTH
        self.runs, self.escalations, self.tags = [], [], []

    def calls(self):
        for number in range(self.run_count):
            start = NOW - DAYS * 86400 * (1 - number / self.run_count)
            agent, held = AGENTS[number % len(AGENTS)], self.run_count - number < self.pending
            yield from self._run(f"run-{number}", agent, start, RUN_LENGTH, held=held)
        yield from self._run(HUGE, AGENTS[0], NOW - self.huge_length, self.huge_length, held=True)

    def _run(self, run_id, agent, start, length, *, held):
        run, tools = new_run(PROJECT, run_id, agent, start), set()
        for index in range(length):
            name = f"{run_id}-{index}"
            tool = NAMES[(len(self.runs) + index % 6) % len(NAMES)]
            tools.add(tool)
            # One customer has a hundredth of the calls, and each of the others has about ten.
            number = len(self.tags)
            labels = {"customer": f"cus_{number % 100_003}" if number % 100 else "cus_large"}
            arguments = (
                f'{{"customer":"{labels["customer"]}","amount":{index},"text":"{"word " * 30}"}}'
            )
            call = CallRecord(
                id=f"call_{name}",
                project=PROJECT,
                run_id=run_id,
                index=index,
                agent=agent,
                tool=tool,
                tool_version=1,
                tier=TOOLS[tool],
                fingerprint=md5(name.encode()).hexdigest(),
                created_at=start + index,
                updated_at=start + index,
                state=CallState.DONE,
                verdict=OK,
                attempts=1,
                labels=labels,
                reservation=Reservation(start + index, [TOOLS[tool]], None, Decimal("0.002")),
            )
            self.tags += [
                {"project": PROJECT, "tag": tag, "call_id": call.id} for tag in tags_of(call)
            ]
            if index == length - 1:
                self._escalate(call, pending=held)
            yield {
                **{key: getattr(call, key) for key in ("id", "project", "run_id", "index")},
                **{key: getattr(call, key) for key in ("agent", "tool", "fingerprint", "state")},
                "standing": call.twin_kind,
                "exclusive": False,
                "document": dump_call(call),
                "updated_at": moment(call.updated_at),
                "arguments": arguments,
                "result": f'{{"id":"{name}","text":"{"word " * 40}"}}',
            }
        run.calls = run.counted = length
        run.cost_usd, run.last_call_at = Decimal("0.002") * length, start + length
        run.last_progress = Progress(start + length - 5, length - 5, tool)
        row = {"project": PROJECT, "id": run_id, "agent": agent, "state": run.state}
        row |= {"severity": None if len(self.runs) % 50 else "high", "tools": sorted(tools)}
        self.runs.append(row | {"created_at": moment(start), "document": dump(run)})

    def _escalate(self, call, *, pending):
        call.escalation = found = Escalation(
            id=f"esc_{call.run_id}",
            number=1,
            kind=EscalationKind.APPROVAL,
            state=EscalationState.PENDING if pending else EscalationState.APPROVED,
            reason="Every call to this tool needs approval.",
            created_at=call.created_at,
            decided_by=None if pending else "oncall",
            decided_at=None if pending else call.created_at,
        )
        if pending:
            call.state, call.verdict = CallState.HELD, HELD
        row = {"id": found.id, "project": PROJECT, "run_id": call.run_id, "call_id": call.id}
        row |= {"kind": found.kind, "state": found.state, "risk": call.risk(found.kind)}
        self.escalations.append(
            row | {"created_at": moment(call.created_at), "document": dump(found)}
        )


def tallies():
    for ago, (number, agent), what in product(range(DAYS), enumerate(AGENTS), TallyKind):
        for tool in [""] if what.startswith("run_") else (NAMES * 2)[number % 30 :][:6]:
            row = {"project": PROJECT, "day": moment(NOW).date() - timedelta(ago), "agent": agent}
            yield row | {"tool": tool, "what": what, "count": 3, "cost_usd": 1, "amount": 20}


def audit_log():
    for n in range(AUDIT_ENTRIES):
        row = {"project": PROJECT, "actor": "oncall", "action": "escalation.denied"}
        detail = f'{{"call_id":"call_{n:032}","tool":"refund","reason":"Refunded by hand."}}'
        yield row | {"target": f"esc_{n:032}_1", "detail": detail}


async def load(url, ledger):
    connection = await connect(url)
    for table, rows in (
        ("calls", ledger.calls()),
        ("runs", ledger.runs),
        ("call_tags", ledger.tags),
        ("escalations", ledger.escalations),
        ("tallies", tallies()),
        ("audit_log", audit_log()),
    ):
        remaining = iter(rows)
        while batch := list(islice(remaining, 20_000)):
            records = [tuple(row.values()) for row in batch]
            await connection.copy_records_to_table(table, records=records, columns=list(batch[0]))
    await connection.execute("VACUUM ANALYZE")
    await connection.execute("CHECKPOINT")
    for counted in ("calls", "runs", "escalations WHERE state = 'pending'", "tallies", "audit_log"):
        print(f"{await connection.fetchval(f'SELECT count(*) FROM {counted}'):,} {counted}")
    await connection.close()


def pages(ledger):
    last = f"run-{ledger.run_count - 1}"
    return [
        *("", "?all=true", "/grants"),
        *(f"?skip={ledger.pending - 50}", "?tool=admin_0", "?agent=nobody"),
        *("?decided=true", "?decided=true&agent=nobody"),
        *(f"/escalations/esc_{last}", f"/escalations/esc_{HUGE}"),
        *("/runs", "/runs?severity=high&state=active", "/runs?tool=nothing"),
        *(f"/runs/{last}", f"/runs/{HUGE}", f"/runs/{HUGE}?until=1000", f"/calls/call_{last}-0"),
        *("/calls", "/calls?label=customer:cus_7", "/calls?label=customer:cus_large"),
        *("/calls?label=customer:nobody", "/calls?label=customer:cus_large&status=denied"),
        *("/calls?tool=admin_0", "/calls?rule=nothing"),
        *("/overview", "/overview?days=30", "/tools", "/tools/admin_0", "/policy"),
        *("/audit", "/audit?q=refund", "/audit?q=nothing"),
    ]


async def time_page(http, url):
    start = time.perf_counter()
    async with http.get(url, allow_redirects=False) as response:
        await response.read()
    assert response.status == 200, (url, response.status)
    return (time.perf_counter() - start) * 1000


async def time_live_calls(project, numbers, until):
    """Four agents' calls, in milliseconds."""
    times = []

    async def agent():
        while not until.done():
            start, n = time.perf_counter(), next(numbers)
            answer = await project.call("live", {"id": f"cus_{n}"}, run=f"live-{n // 20}")
            assert answer["status"] == "proceed", answer
            times.append((time.perf_counter() - start) * 1000)
            await project.post(
                f"/v1/calls/{answer['call_id']}/result", project.agent, {"result": n}
            )
            await asyncio.sleep(0.02)

    await asyncio.gather(*(agent() for _ in range(4)))
    return times


async def erase(project):
    erasure = await project.post("/v1/erasures", project.admin, {"label": "customer:cus_large"})
    while erasure["state"] != "done":
        erasure = await project.get(f"/v1/erasures/{erasure['id']}", headers={"Prefer": "wait=20"})
    return erasure


async def time_erasure(project):
    roomy = {"max_calls_per_minute": 10**6, "max_calls_per_day": 10**9}
    fields = {"upstream": {"kind": "local"}, "labels": {"customer": "args.id"}, "policy": roomy}
    await project.tool("live", "read_only", **fields)
    numbers = count()
    print("\n| Live calls | Seconds | Count | Median, ms | 99th | Slowest |\n" + "|---" * 6)
    for name, work in (("Before", asyncio.sleep(30)), ("While erasing", erase(project))):
        start, task = time.perf_counter(), asyncio.create_task(work)
        times = sorted(await time_live_calls(project, numbers, task))
        figures = (time.perf_counter() - start, len(times), statistics.median(times))
        figures += (times[len(times) * 99 // 100], times[-1])
        print(f"| {name} | {' | '.join(f'{figure:.0f}' for figure in figures)} |")
    print(task.result().text)


async def main(ledger):
    slowest = 0
    with PostgresServer() as postgres:
        url = await postgres.create_database()
        cookies = aiohttp.CookieJar(unsafe=True)
        async with Gateway(url) as gateway, aiohttp.ClientSession(cookie_jar=cookies) as http:
            project = Project(http, [gateway], None, PROJECT)
            for name, tier in TOOLS.items():
                await project.tool(name, tier, upstream={"kind": "local"})
            await load(url, ledger)
            token = project.token("oncall", "approver", "admin")
            form = {"data": {"token": token}, "allow_redirects": False}
            (await http.post(f"{gateway.url}/console/sign-in", **form)).release()
            print("\n| Page | First, ms | Median | Slowest |\n|---|---|---|---|")
            for page in pages(ledger):
                address = f"{gateway.url}/console{page}"
                first, *rest = [await time_page(http, address) for _ in range(REPEATS + 1)]
                figures = (f"{ms:.0f}" for ms in (first, statistics.median(rest), max(rest)))
                print(f"| `/console{page}` | {' | '.join(figures)} |")
                slowest = max(slowest, first, *rest)
            ms = await time_page(http, f"{gateway.url}/console/calls?status=denied")
            print(f"\nA search that no index serves, and that finds nothing: {ms:.0f} ms")
            await time_erasure(project)
    return slowest < TARGET_MS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--pending", type=int, default=10_000)
    asked = parser.parse_args()
    sys.exit(0 if asyncio.run(main(Ledger(asked.calls, asked.pending))) else 1)
