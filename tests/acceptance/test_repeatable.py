"""A repeatable tool runs again, and is no safer to resend."""

import asyncio

import pytest

from tests.support.upstream import reply

NEXT = {"ref": "e3"}


@pytest.mark.parametrize(
    ("name", "tier", "fields", "repeatable"),
    [
        ("click", "mutation", {}, True),
        ("act", "mutation", {"input_schema": {"properties": {"command": {}}}}, True),
        ("act", "mutation", {"repeatable": True}, True),
        ("click", "mutation", {"repeatable": False}, False),
        ("click", "mutation", {"policy": {"dedupe": "consecutive"}}, False),
        ("click", "communication", {}, False),
        ("append_row", "mutation", {}, False),
    ],
)
async def test_what_is_in_force_is_shown_and_holds(project, name, tier, fields, repeatable):
    await project.tool(name, tier, **fields)

    statuses = [(await project.call(name, NEXT))["status"] for _ in range(2)]

    assert statuses == ["ok", "ok" if repeatable else "duplicate"]
    for token in (project.admin, project.agent):
        assert (await project.get(f"/v1/tools/{name}", token))["repeatable"] is repeatable


async def test_a_guess_that_is_fetched_and_sent_back_stays_a_guess(project):
    fetched = await project.tool("click", "mutation")

    async def put(**changes):
        return await project.request("PUT", "/v1/tools/click", project.admin, fetched | changes)

    assert (await put())["version"] == 1
    assert (await put(tier="financial"))["repeatable"] is False
    assert (await put(repeatable=False))["repeatable"] is False


async def test_an_invited_resend_does_not_click_twice(project, upstream):
    await project.tool("click", "mutation")
    upstream.script("/click", reply(json="page 2", until=(release := asyncio.Event())))
    first = asyncio.create_task(project.call("click", NEXT))
    await upstream.wait_for("/click")
    assert (await project.call("click", NEXT))["status"] == "in_progress"
    release.set()
    await first

    statuses = [(await project.call("click", NEXT))["status"] for _ in range(2)]

    assert (statuses, len(upstream.requests)) == (["duplicate", "ok"], 2)


async def test_a_click_whose_outcome_is_unknown_holds_its_twin(project, upstream):
    await project.tool("click", "mutation")
    upstream.script("/click", reply(502))

    statuses = [(await project.call("click", NEXT))["status"] for _ in range(2)]

    assert statuses == ["outcome_unknown", "pending_approval"]
