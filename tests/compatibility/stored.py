"""A database with one of everything in it, as a release writes it."""

from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp

from gateway.database.connection import connect
from tests.support.gateway import Gateway
from tests.support.postgres import run_program
from tests.support.project import SPEND, Project
from tests.support.upstream import Upstream, reply, reset

PROJECT = "released"
# The stored tools name it, so it cannot be picked afresh. It is below the ephemeral ports.
UPSTREAM_PORT = 18417
PAID, HELD, UNKNOWN = ({"charge": "ch_é", "amount": amount} for amount in (20.5, 500, 30))
_CENTURY = 100 * 365 * 86400


@asynccontextmanager
async def project_on(database_url):
    async with AsyncExitStack() as stack:
        upstream = await stack.enter_async_context(Upstream(UPSTREAM_PORT))
        gateway = await stack.enter_async_context(Gateway(database_url))
        http = await stack.enter_async_context(aiohttp.ClientSession())
        yield Project(http, [gateway], upstream, PROJECT)


async def write_database(database_url):
    """Its dump, and what the release answered about it."""
    async with project_on(database_url) as project:
        tokens = {
            name: project.token(name, "agent", tiers=["read_only"], ttl=_CENTURY)
            for name in ("kept", "revoked")
        }
        calls = await _use(project, tokens["revoked"])
        paths = [f"/v1/calls/{envelope['call_id']}" for envelope in calls.values()]
        paths += [f"/v1/{name}" for name in ("tools", "policy", "runs", "escalations", "audit")]
        paths += [f"/v1/{name}" for name in ("revocations", "switches", "tools/pay/versions")]
        paths += [f"/v1/{name}" for name in ("grants", "servers", "calls?label=charge:ch_1")]
        paths += [f"/v1/runs/{run}/calls" for run in ("run-1", "looping", "closed")]
        answers = {path: await project.get(path) for path in paths}
        assert all(answer.code == 200 for answer in answers.values()), answers
    connection = await connect(database_url)
    written_at = await connection.fetchval("SELECT date_part('epoch', tiergate_now())")
    await connection.close()
    dump = run_program("pg_dump", "--inserts", "--no-owner", database_url).decode()
    # Less its comments, and its commands for psql.
    lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]
    record = {"written_at": written_at, "tokens": tokens, "calls": calls, "answers": answers}
    return "\n".join(lines) + "\n", record


async def _use(project, revoked):
    upstream = project.upstream
    upstream.script("/pay", reply(json={"refund": "re_1"}), reset())
    upstream.script("/find", reply(json={"found": []}))
    await project.policy(tiers={"communication": {"max_calls_per_run": 7}})
    await project.tool("pay", "financial")
    await project.tool("pay", "financial", spend=SPEND, upstream={"headers": {"Key": "s3cret"}})
    await project.tool("find", "read_only", input_schema={"required": ["query"]})
    await project.tool("shell", "compute", upstream={"kind": "local"})
    await project.tool("draw", "mutation", upstream={"kind": "mcp", "url": f"{upstream.url}/mcp"})
    await project.open_run(goal="Refund", budget={"max_calls": 50})
    calls = {
        "paid": await project.call("pay", PAID, key="key-1"),
        "held": await project.call("pay", HELD),
        "unknown": await project.call("pay", UNKNOWN),
        "invalid": await project.call("find", run="closed"),
    }
    while not (warned := await project.call("find", {"query": "x"}, run="looping"))["loop"]:
        pass
    calls["warned"] = warned
    calls |= await _use_rules(project)
    for path, token, body in (
        ("/v1/runs/closed/close", project.agent, {"outcome": "done", "artifacts": {"plan": "A"}}),
        ("/v1/tools/draw/disable", project.admin, {"reason": "Broken"}),
        ("/v1/revocations", project.admin, {"token": revoked}),
        ("/v1/webhooks", project.admin, {"url": f"{upstream.url}/hook"}),
    ):
        answer = await project.post(path, token, body)
        assert answer.code < 300, answer
    return calls


async def _use_rules(project):
    """What 0.2.0 added: labels, limits, votes, grants, sealed values, servers and erasure."""
    await project.apply(servers={"docs": {"url": f"{project.upstream.url}/mcp", "prompts": True}})
    await project.tool(
        "refund",
        "financial",
        spend=SPEND,
        redact=["/card"],
        labels={"charge": "args.charge"},
        limits={"once": {"per": ["charge"], "max_calls": 1}},
        rules={"large": {"when": "args.amount > 1000", "then": "hold", "approvers": {"count": 2}}},
    )
    amounts = {"refunded": 5, "erased": 6, "granted": 200, "voted": 2000}
    calls = {
        name: await project.call(
            "refund", {"charge": f"ch_{n}", "amount": amount, "card": "4242"}, run="rules"
        )
        for n, (name, amount) in enumerate(amounts.items(), 1)
    }
    await project.decide(calls["granted"], "approve", grant={"scope": "run", "seconds": 3600})
    await project.post(
        f"/v1/escalations/{calls['voted']['escalation_id']}/approve", project.approver
    )
    wait = {"Prefer": "wait=20"}
    erasure = await project.post(
        "/v1/erasures", project.admin, {"label": "charge:ch_2"}, headers=wait
    )
    assert erasure["erased_calls"] == 1, erasure
    return calls
