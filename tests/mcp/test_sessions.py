"""Whose calls share a session on an MCP server, and what becomes of it."""

import asyncio
import json
import os

import pytest

from tests.mcp.wire import HANDSHAKE, Wire
from tests.support.asking_server import COMMAND
from tests.support.gateway import Gateway, eventually
from tests.support.project import Project
from tests.support.scripted_mcp import Fault

GONE = "is gone"


async def register(project, server, tier="mutation", **upstream):
    where = {"kind": "mcp", "url": server.url, **upstream}
    await project.tool("act", tier, upstream=where, repeatable=True)


async def session_of(project, n=0, **options):
    answer = await project.call("act", {"n": n}, **options)
    assert answer["status"] == "ok", answer
    return answer["result"]["content"][0]["text"]


async def test_a_run_has_one_session_on_whichever_replica(project, old_server):
    await register(project, old_server)

    found = await asyncio.gather(*(session_of(project, n, run=f"run-{n // 6}") for n in range(12)))

    assert [len(set(found[:6])), len(set(found[6:])), len(set(found))] == [1, 1, 2]
    assert old_server.sessions == set(found)


@pytest.mark.parametrize(("scope", "sessions"), [("run", 4), ("agent", 3), ("shared", 1)])
async def test_its_scope_says_who_shares_it(project, old_server, scope, sessions):
    await register(project, old_server, session=scope)
    await project.open_run(agents=["agent-1", "agent-2"])
    callers = [
        {},
        {"run": "run-2"},
        {"token": project.token("agent-2", "agent")},
        {"token": project.token("agent-1", "agent", on_behalf_of="someone")},
    ]

    found = {await session_of(project, n, **caller) for n, caller in enumerate(callers * 2)}

    assert len(found) == sessions


@pytest.mark.parametrize("end", ["close", "kill"])
async def test_it_is_ended_with_its_run(project, old_server, end):
    await register(project, old_server)
    ending, other = await session_of(project), await session_of(project, run="run-2")

    assert (await project.post(f"/v1/runs/run-1/{end}", project.host, {})).code == 200

    async def ended():
        return old_server.ended

    assert await eventually(ended) == [ending]
    assert await session_of(project, 1, run="run-2") == other


@pytest.mark.parametrize("tier", ["read_only", "mutation"])
async def test_a_lost_one_is_replaced_and_the_model_told_once(project, old_server, tier):
    """This server's 404 carries the request's id."""
    await register(project, old_server, tier)
    await session_of(project, 1), await session_of(project, 2)
    old_server.sessions.clear()

    first, second = [await project.call("act", {"n": n}) for n in (3, 4)]

    assert (first["status"], GONE in first["message"]) == ("ok", True)
    assert (second["message"], second["result"]) == (None, first["result"])
    assert len(old_server.seen()) == 4


async def test_an_idle_one_is_ended_and_its_run_told_when_it_returns(project, old_server, clock):
    await register(project, old_server)
    idle = await session_of(project)
    await clock.advance(3700)

    async def ended():
        return idle in old_server.ended

    await eventually(ended)
    assert GONE in (await project.call("act", {"n": 1}))["message"]


async def test_a_tools_own_404_costs_no_session(project, old_server):
    def missing(_):
        raise Fault(-32602, "No such row", status=404)

    await register(project, old_server, "read_only")
    before = await session_of(project)
    old_server.handlers["act"] = missing
    failed = await project.call("act", {"n": 1})
    del old_server.handlers["act"]

    assert failed["status"] == "invalid_arguments"
    assert await session_of(project, 2) == before


@pytest.fixture(scope="module")
async def two(gateway, tmp_path_factory):
    """Two replicas that start a process for each run, and at most two each."""
    folder = tmp_path_factory.mktemp("config")
    servers = {"servers": {"own": {"command": COMMAND, "session": "run"}}}
    tools = {"tools": [{"name": "act", "tier": "read_only", "upstream": {"server": "own"}}]}
    options = ["--project", "processes"]
    for name, manifest in (("a.json", servers), ("b.json", tools)):
        (folder / name).write_text(json.dumps(manifest))
        options += ["--config", folder / name]
    first, second = (Gateway(gateway.database_url, *options, mcp_max_processes=2) for _ in "ab")
    async with first, second:
        yield first, second


async def has_stopped(pid):
    async def probe():
        try:
            os.kill(int(pid), 0)
        except ProcessLookupError:
            return True

    return await eventually(probe)


async def test_a_command_gets_a_process_for_each_run_up_to_the_cap(http, two, upstream):
    project = Project(http, two[:1], upstream, name="processes")
    first, again, second = [await session_of(project, n, run=run) for n, run in enumerate("aab")]
    refused = [await project.call("act", run=run) for run in "cdefgh"]

    assert first == again != second
    assert {(each["status"], each["executed"]) for each in refused} == {("unavailable", "no")}
    assert "2 servers for runs" in refused[-1]["message"]
    assert await session_of(project, 9, run="a") == first

    await project.post("/v1/runs/a/close", project.host, {})
    await has_stopped(first)
    assert await session_of(project, 1, run="c") not in (first, second)

    moved = await project.call("act", {"n": 5}, run="b", via=two[1])
    assert GONE in moved["message"]
    await has_stopped(second)


async def test_a_loss_that_a_listing_found_is_told_on_another_replica(
    project, old_server, replicas
):
    old_server.resources = {"doc://a": "A"}
    tool = {"name": "act", "tier": "mutation", "repeatable": True, "upstream": {"server": "docs"}}
    await project.apply(servers={"docs": {"url": old_server.url, "resources": True}}, tools=[tool])
    wire, (one, other) = Wire(project, HANDSHAKE), replicas
    await wire.call("act", {"n": 1}, via=other)
    old_server.sessions.clear()
    await wire.send("resources/list", via=one)

    told = [await wire.call("act", {"n": n}, via=via) for n, via in ((2, other), (3, one))]

    assert [GONE in json.dumps(each) for each in told] == [True, False]


async def test_a_listing_elsewhere_leaves_a_run_its_process(http, gateway, upstream, tmp_path):
    own = {"command": COMMAND, "session": "run", "prompts": True}
    tool = {"name": "act", "tier": "read_only", "upstream": {"server": "own"}}
    (config := tmp_path / "tools.json").write_text(
        json.dumps({"servers": {"own": own}, "tools": [tool]})
    )
    start = (gateway.database_url, "--config", config, "--project", "listing")
    async with Gateway(*start) as one, Gateway(*start) as other:
        wire = Wire(Project(http, [one], upstream, name="listing"), HANDSHAKE)
        before = await wire.call("act", {"n": 1})
        await wire.send("prompts/list", via=other)

        assert (await wire.call("act", {"n": 2}))["content"] == before["content"]
