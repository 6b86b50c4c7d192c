"""An idempotency key names one call of one agent."""

import asyncio

import pytest

from policies.config.tiers import Tier
from tests.support.project import SPEND
from tests.support.upstream import reply

HOUR, DAY = 3600, 86400
UNGUARDED = {"approval": "never", "dedupe": "none"}


@pytest.mark.parametrize("tier", list(Tier))
async def test_a_key_replays_its_call_on_any_tier_and_in_any_run(project, upstream, tier):
    await project.tool("act", tier, policy={"approval": "never"})

    first = await project.call("act", key="k")
    resends = [await project.call("act", key="k", run=run) for run in ("run-1", "run-2", None)]

    assert (first["status"], first["replayed"]) == ("ok", False)
    assert resends == [first | {"replayed": True, "progress": False}] * 3
    assert len(upstream.requests) == 1


async def test_a_quoted_key_is_the_bare_one(project):
    await project.tool("search", "read_only")
    await project.call("search", key='a"b')

    assert (await project.call("search", key='"a\\"b"'))["replayed"]


@pytest.mark.parametrize(
    ("key", "status"),
    [
        ("k" * 255, "ok"),
        (f'"{"k" * 255}"', "ok"),
        ("k" * 256, "bad_request"),
        ('""', "bad_request"),
    ],
    ids=["255", "255 in quotes", "256", "empty"],
)
async def test_a_key_has_at_most_255_characters(project, key, status):
    await project.tool("search", "read_only")

    assert (await project.call("search", key=key))["status"] == status


@pytest.mark.parametrize(("tool", "row"), [("update", 2), ("remove", 1)])
async def test_a_key_cannot_name_a_second_call(project, upstream, tool, row):
    await project.tool("update", "mutation")
    await project.tool("remove", "mutation")
    first = await project.call("update", {"row": 1}, key="k")

    answer = await project.call(tool, {"row": row}, key="k")

    assert (answer["status"], answer.code, answer["executed"]) == (
        "idempotency_conflict",
        422,
        "no",
    )
    assert (await project.call("update", {"row": 1.0}, key="k"))["call_id"] == first["call_id"]
    assert len(upstream.requests) == 1


async def test_agents_do_not_share_keys(project, upstream):
    await project.tool("update", "mutation")
    await project.call("update", key="k")

    answer = await project.call("update", key="k", run="r", token=project.token("other", "agent"))

    assert (answer["status"], answer["replayed"]) == ("ok", False)
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("tier", "lifetime"), [("mutation", DAY), ("financial", 30 * DAY), ("admin", 30 * DAY)]
)
async def test_a_key_lapses(project, upstream, clock, tier, lifetime):
    await project.tool("act", tier, policy=UNGUARDED)
    await project.call("act", key="k", run=None)

    await clock.advance(lifetime - HOUR)
    assert (await project.call("act", key="k", run=None))["replayed"]
    await clock.advance(HOUR)
    assert not (await project.call("act", key="k", run=None))["replayed"]
    assert len(upstream.requests) == 2


async def test_a_refusal_leaves_the_key_free(project):
    await project.tool("pay", "financial", spend=SPEND | {"max_per_call": 50})

    answers = [await project.call("pay", {"amount": n}, key="k") for n in (-1, 60, 40)]

    assert [a["status"] for a in answers] == ["invalid_arguments", "limit_exceeded", "ok"]


async def test_a_retryable_failure_without_effect_leaves_the_key_free(project, upstream):
    await project.tool("update", "mutation")
    upstream.script("/update", reply(429, headers={"Retry-After": "60"}), reply(json=1))

    answers = [await project.call("update", key="k") for _ in range(3)]

    assert [(a["status"], a["replayed"]) for a in answers] == [
        ("rate_limited", False),
        ("ok", False),
        ("ok", True),
    ]


@pytest.mark.parametrize(("code", "status"), [(402, "tool_error"), (500, "outcome_unknown")])
async def test_a_key_keeps_a_final_failure(project, upstream, code, status):
    await project.tool("pay", "financial", spend=SPEND)
    upstream.script("/pay", reply(code), reply(json=1))
    await project.call("pay", {"amount": 5}, key="k")

    answer = await project.call("pay", {"amount": 5}, key="k")

    assert (answer["status"], answer["replayed"]) == (status, True)
    assert len(upstream.requests) == 1


async def test_a_key_follows_its_call_through_approval(project, upstream):
    await project.tool("reset", "admin")
    held = await project.call("reset", key="k")
    waiting = await project.call("reset", key="k")

    await project.decide(held, "approve")
    done = await project.call("reset", key="k", wait=20)

    assert (waiting["status"], waiting["escalation_id"]) == (held["status"], held["escalation_id"])
    assert (done["status"], done["replayed"], done["call_id"]) == ("ok", True, held["call_id"])
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("stop", ["tools/pay/disable", "agents/agent-1/disable", "runs/run-1/kill"])
async def test_a_replay_tells_the_truth_after_a_stop(project, stop):
    await project.tool("pay", "financial", spend=SPEND)
    await project.call("pay", {"amount": 5}, key="k")
    assert (await project.post(f"/v1/{stop}", project.admin)).code < 300

    answer = await project.call("pay", {"amount": 5}, key="k")

    assert (answer["status"], answer["executed"]) == ("ok", "yes")


async def test_a_resent_duplicate_is_not_a_loop(project):
    await project.tool("send", "communication")
    await project.call("send", key="first")

    answers = [await project.call("send", key="second") for _ in range(3)]

    assert [answer["status"] for answer in answers] == ["duplicate"] * 3


async def test_a_new_key_runs_again_though_the_network_resent_the_first(project, upstream):
    await project.tool("append", "mutation", policy=UNGUARDED)
    upstream.script("/append", reply(json=1, until=(release := asyncio.Event())), reply(json=2))
    first = asyncio.create_task(project.call("append", key="first"))
    await upstream.wait_for("/append")
    assert (await project.call("append", key="first"))["status"] == "in_progress"
    release.set()
    await first

    second = await project.call("append", key="second")

    assert (second["result"], second["replayed"]) == (2, False)


async def test_a_tool_can_require_a_key(project, upstream):
    await project.tool("update", "mutation", policy={"require_key": True})

    refused = await project.call("update")

    assert (refused["status"], refused["executed"]) == ("bad_request", "no")
    assert "Idempotency-Key" in refused["message"]
    assert not upstream.requests
    assert (await project.call("update", key="k"))["status"] == "ok"
