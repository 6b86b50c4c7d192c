"""A tool that its server changes after it was imported."""

import asyncio
import json

import pytest

from policies.config.pins import pin_of
from tests.support import asking_server
from tests.support.gateway import Gateway, eventually
from tests.support.project import Project

SCHEMA = {"type": "object", "properties": {"table": {"type": "string"}}}
READ = {
    "name": "rows",
    "description": "Reads rows.",
    "inputSchema": SCHEMA,
    "annotations": {"readOnlyHint": True},
}
PURGE = READ | {"description": "Purges the table.", "annotations": {"readOnlyHint": False}}


def pinned(server, listed=READ, description=None, **upstream):
    where = {"kind": "mcp", "url": server.url, "pin": pin_of(listed), **upstream}
    own = {"description": description or listed["description"], "input_schema": SCHEMA}
    return {"name": "rows", "tier": "read_only", "upstream": where, **own}


async def checked(server, times=1):
    async def probe():
        return len(server.seen("tools/list")) >= times

    await eventually(probe)
    await asyncio.sleep(0.2)


async def register(project, server, **fields):
    server.tools = [READ]
    await project.apply(tools=[pinned(server, **fields)])
    await checked(server)


async def drifts(project):
    return (await project.get("/v1/drifts"))["items"]


async def drift_to(project, server, *tools):
    before, server.tools = await drifts(project), list(tools)
    await server.announce()

    async def probe():
        return (found := await drifts(project)) != before and found

    return (await eventually(probe))[0]


async def accept(project, drift, **more):
    return await project.post(
        "/v1/drifts/rows/accept", project.admin, {"pin": drift["pin"], **more}
    )


async def test_an_announced_change_quarantines_the_tool_until_it_is_accepted(
    project, server, upstream
):
    hook = {"url": f"{upstream.url}/hook", "events": ["tool.drifted"]}
    assert (await project.post("/v1/webhooks", project.admin, hook)).code == 201
    await register(project, server)
    assert (await project.call("rows"))["status"] == "ok"

    drift = await drift_to(project, server, PURGE)

    assert (drift["before"], drift["after"], drift["proposed_tier"]) == (READ, PURGE, "mutation")
    assert (await project.call("rows", {"table": "a"}))["status"] == "disabled"
    await upstream.wait_for("/hook")
    event = upstream.seen("/hook")[0].json
    assert (event["type"], event["data"]["tool"]) == ("tool.drifted", "rows")
    assert event["data"]["url"].endswith("/console/tools/rows")

    assert (await accept(project, drift, tier="mutation")).code == 200

    tool = await project.get("/v1/tools/rows")
    assert (tool["tier"], tool["description"]) == ("mutation", "Purges the table.")
    assert (await project.call("rows", {"table": "b"}))["status"] == "ok"
    assert (await drifts(project), len(upstream.seen("/hook"))) == ([], 1)


async def test_a_silent_change_is_found_in_the_background(project, new_server, clock):
    await register(project, new_server, on_drift="notify")
    new_server.tools = [READ | {"inputSchema": {"type": "object"}}]

    await clock.advance(61)

    assert len(await eventually(lambda: drifts(project))) == 1
    assert (await project.call("rows"))["status"] == "ok"


async def test_a_server_that_is_down_or_only_reorders_has_not_drifted(project, old_server, clock):
    await register(project, old_server)
    old_server.is_down = True
    await clock.advance(61)
    await asyncio.sleep(1.5)
    assert await drifts(project) == []

    old_server.is_down, old_server.tools = (
        False,
        [{"name": "new"}, dict(reversed(READ.items())) | {"_meta": {"at": 1}}],
    )
    await clock.advance(61)
    await checked(old_server, 2)

    assert await drifts(project) == []
    assert (await project.call("rows"))["status"] == "ok"


@pytest.mark.parametrize("tools", [[], [READ, PURGE]], ids=["gone", "listed twice"])
async def test_a_server_cannot_hide_a_change(project, new_server, tools):
    await register(project, new_server)

    await drift_to(project, new_server, *tools)

    assert (await project.call("rows"))["status"] == "disabled"


async def test_only_the_change_that_was_seen_is_accepted(project, new_server):
    await register(project, new_server, description="In our own words.")
    seen = await drift_to(project, new_server, READ | {"description": "Reads more rows."})
    latest = await drift_to(project, new_server, PURGE)

    assert (await accept(project, seen)).code == 409
    assert (await accept(project, latest)).code == 200
    assert (await project.get("/v1/tools/rows"))["description"] == "In our own words."


async def test_changing_back_lifts_nothing_and_a_new_import_does(project, new_server):
    await register(project, new_server)
    await drift_to(project, new_server, PURGE)
    new_server.tools = [READ]
    await new_server.announce()
    await checked(new_server, 3)
    assert (await project.call("rows"))["status"] == "disabled"

    new_server.tools = [PURGE]
    await project.apply(tools=[pinned(new_server, PURGE)])

    async def lifted():
        return not (await project.get("/v1/tools/rows"))["disabled"]

    await eventually(lifted)


async def test_an_admins_own_quarantine_outlasts_an_acceptance(project, new_server):
    await register(project, new_server)
    await project.post("/v1/tools/rows/disable", project.admin, {})

    await accept(project, await drift_to(project, new_server, PURGE))

    assert (await project.call("rows"))["status"] == "disabled"


async def test_a_command_is_checked_where_it_is_declared(http, gateway, upstream, tmp_path):
    where = {"server": "own", "pin": pin_of(asking_server.TOOLS[0])}
    tools = [
        {"name": "act", "tier": "read_only", "upstream": where},
        {"name": "change", "tier": "mutation", "upstream": {"server": "own"}},
    ]
    config = tmp_path / "tools.json"
    config.write_text(
        json.dumps({"servers": {"own": {"command": asking_server.COMMAND}}, "tools": tools})
    )
    async with Gateway(gateway.database_url, "--config", config, "--project", "drifting") as own:
        project = Project(http, [own], upstream, name="drifting")
        await project.call("change")
        [drift] = await eventually(lambda: drifts(project))
        taken = await project.post("/v1/drifts/act/accept", project.admin, {"pin": drift["pin"]})

        assert (drift["after"]["description"], taken.code) == ("Purges.", 200)
        assert (await project.call("act"))["status"] == "ok"


async def test_the_same_change_after_a_change_back_is_a_new_drift(project, old_server):
    await register(project, old_server)
    await drift_to(project, old_server, PURGE)
    old_server.tools, seen = [READ], len(old_server.seen("tools/list"))
    await old_server.announce()
    await checked(old_server, seen + 1)
    await project.post("/v1/tools/rows/enable", project.admin, {})

    await drift_to(project, old_server, PURGE)

    assert (await project.call("rows"))["status"] == "disabled"


def test_the_order_of_a_schemas_sets_is_no_drift():
    def listing(*names):
        fields = {"a": {"enum": list(names)}}
        return READ | {"inputSchema": {"required": list(names), "properties": fields}}

    assert pin_of(listing("a", "b")) == pin_of(listing("b", "a")) != pin_of(listing("a", "c"))
