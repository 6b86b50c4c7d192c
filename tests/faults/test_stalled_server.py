"""A write that timed out in a stdio server's pipe is not over until that server has shown so."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from tests.support.gateway import Gateway, eventually
from tests.support.project import SPEND, Project

COMMAND = [sys.executable, str(Path(__file__).parents[1] / "support" / "serial_server.py")]
PAYMENT = {"amount": 5}


@pytest.fixture
async def project(postgres, http, upstream, tmp_path):
    where = {"upstream": {"kind": "mcp", "command": COMMAND, "cwd": str(tmp_path)}}
    brief = {"policy": {"timeout_seconds": 2, "max_attempts": 1}}
    tools = [
        {"name": "pid", "tier": "read_only", **where},
        {"name": "stall", "tier": "read_only", **where, **brief},
        {"name": "pay", "tier": "financial", "spend": SPEND, **where, **brief},
        {
            "name": "pay_later",
            "tier": "financial",
            "spend": SPEND,
            **where,
            "policy": {"timeout_seconds": 5},
        },
    ]
    (config := tmp_path / "tools.json").write_text(json.dumps({"tools": tools}))
    url = await postgres.create_database()
    async with Gateway(url, "--config", config, "--project", "stdio", drain_seconds=1) as gateway:
        project = Project(http, [gateway], upstream, name="stdio")
        project.gateway, project.first_pid = gateway, await pid_of(project)
        yield project


async def pid_of(project):
    return (await project.call("pid", run=None))["result"]["content"][0]["text"]


@pytest.fixture
async def unknown(project, tmp_path):
    stalling = asyncio.create_task(project.call("stall"))
    await eventually(lambda: asyncio.to_thread((tmp_path / "stalled").exists))
    unknown = await project.call("pay", PAYMENT)
    await stalling
    assert unknown["status"] == "outcome_unknown"
    assert (await project.decide(unknown, "resolve", executed=False)).code == 409
    return unknown


async def test_a_server_that_wakes_has_its_late_answer_recorded(project, unknown, tmp_path):
    (tmp_path / "wake").touch()

    await project.becomes(unknown["call_id"], "ok")

    assert (await project.call("pay", PAYMENT))["status"] == "duplicate"
    assert (await project.escalations(), (tmp_path / "paid").read_text()) == ([], "paid\n")
    assert await pid_of(project) == project.first_pid


async def test_a_server_that_stays_hung_is_replaced_before_anyone_may_say_no(
    project, unknown, tmp_path
):
    unsent = await project.call("pay", {"amount": 6})

    async def resolved():
        return (await project.decide(unknown, "resolve", executed=False)).code == 200

    await eventually(resolved)
    (tmp_path / "wake").touch()

    assert (unsent["status"], unsent["executed"]) == ("unavailable", "no")
    assert (await project.call("pay", PAYMENT))["status"] == "ok"
    assert await pid_of(project) != project.first_pid
    assert (tmp_path / "paid").read_text() == "paid\n"


async def test_a_servers_word_that_it_has_cancelled_a_write_is_not_taken(project, tmp_path):
    paying = asyncio.create_task(project.call("pay_later", PAYMENT))
    await eventually(lambda: asyncio.to_thread((tmp_path / "stalled").exists))
    await project.post("/v1/runs/run-1/kill", project.host)
    unknown = await paying

    async def resolved():
        return (await project.decide(unknown, "resolve", executed=False)).code == 200

    await eventually(resolved)
    (tmp_path / "wake").touch()

    assert await pid_of(project) != project.first_pid
    assert not (tmp_path / "paid").exists()


async def test_a_gateway_that_stops_a_stalled_server_as_it_leaves_says_so(project, unknown):
    await project.gateway.stop()
    await project.gateway.start()

    async def resolved():
        return (await project.decide(unknown, "resolve", executed=False)).code == 200

    await eventually(resolved)
