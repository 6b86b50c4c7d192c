"""An agent whose calls the gateway keeps refusing is warned, and then told to stop."""

import asyncio

import pytest

STRICT = {"type": "object", "required": ["id"]}


@pytest.fixture(autouse=True)
async def tools(project):
    await project.tool("find", "read_only", input_schema=STRICT)
    await project.tool("spent", "read_only", policy={"max_calls_per_day": 0})
    await project.tool("slow", "read_only", policy={"max_calls_per_minute": 1})
    await project.tool("off", "read_only")
    await project.post("/v1/tools/off/disable", project.admin)


@pytest.mark.parametrize("run", ["run-1", None])
@pytest.mark.parametrize(
    ("tool", "varied", "status"),
    [
        ("find", False, "invalid_arguments"),
        ("find", True, "invalid_arguments"),
        ("nope", True, "unknown_tool"),
        ("spent", True, "limit_exceeded"),
        ("off", False, "disabled"),
        ("slow", False, "rate_limited"),
    ],
)
async def test_ten_refusals_end_the_turn_and_a_sound_call_still_runs(
    project, run, tool, varied, status
):
    await project.call("slow", {"first": 1}, run=run)

    answers = [await project.call(tool, {"n": n * varied}, run=run) for n in range(11)]

    assert {answer["status"] for answer in answers} == {status}
    severities = [answer["loop"] and answer["loop"]["severity"] for answer in answers]
    assert severities == [None] * 4 + ["moderate"] * 5 + ["high"] * 2
    assert [answer["terminate"] for answer in answers] == [False] * 9 + [True] * 2
    assert not answers[-1]["retryable"]
    assert (await project.call("find", {"id": 1}, run=run))["status"] == "ok"


async def test_three_mistakes_before_each_good_call_are_honest(project):
    answers = []
    for n in range(6):
        answers += [await project.call("find", arguments) for arguments in ({}, {}, {}, {"id": n})]

    assert {(answer["loop"], answer["terminate"]) for answer in answers} == {(None, False)}


async def test_many_calls_may_meet_a_full_minute_together(project):
    answers = await asyncio.gather(*(project.call("slow", {"n": n}) for n in range(15)))

    assert sorted(answer["retryable"] for answer in answers) == [False] + [True] * 14


@pytest.mark.parametrize("patch", [{"mode": "shadow"}, {"loops": {"max_refused_calls": 0}}])
async def test_policy_can_let_them_go_on(project, patch):
    await project.policy(**patch)

    assert not any([(await project.call("nope"))["terminate"] for _ in range(11)])
