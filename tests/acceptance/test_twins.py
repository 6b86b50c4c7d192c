"""A call that the model sends anew is known by its tool and arguments."""

import asyncio
from contextlib import asynccontextmanager
from decimal import Decimal

import pytest

from tests.support.project import SPEND
from tests.support.upstream import reply

MINUTE, HOUR = 60, 3600
A, B, C = ({"amount": 5, "to": name} for name in "abc")


async def register(project, tier, **fields):
    """`act`, which needs no approval on any tier."""
    policy = {"approval": "never"} | fields.pop("policy", {})
    await project.tool("act", tier, policy=policy, **fields)


async def statuses(project, *calls, **options):
    return [(await project.call("act", arguments, **options))["status"] for arguments in calls]


@asynccontextmanager
async def running(project, arguments, code=200, **options):
    """A call that the upstream holds until the block ends. Other calls succeed at once."""
    upstream, release = project.upstream, asyncio.Event()
    upstream.script("/act", reply(code, json="slow", until=release), reply(json="quick"))
    arrivals = len(upstream.requests) + 1
    call = asyncio.create_task(project.call("act", arguments, **options))
    await upstream.wait_for("/act", arrivals)
    try:
        yield call
    finally:
        release.set()
        await call


@pytest.mark.parametrize("tier", ["communication", "mutation", "financial", "admin"])
async def test_a_repeated_write_gets_the_earlier_result_whatever_its_key(project, upstream, tier):
    await register(project, tier)
    first = await project.call("act", A, key="one")

    second = await project.call("act", A, key="two")

    assert (second["status"], second.code, second["executed"]) == ("duplicate", 200, "no")
    assert (second["duplicate_of"], second["result"]) == (first["call_id"], first["result"])
    assert (second["retryable"], second["progress"]) == (False, False)
    assert (await project.get(f"/v1/calls/{second['call_id']}"))["result"] == first["result"]
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ({"a": 1, "b": {"c": 1, "d": 2}}, {"b": {"d": 2, "c": 1}, "a": 1}, "duplicate"),
        ({"a": [20]}, {"a": [20.0]}, "duplicate"),
        ({"a": Decimal("0.10")}, {"a": Decimal("1e-1")}, "duplicate"),
        ({"a": 10**30}, {"a": Decimal("1e30")}, "duplicate"),
        ({"a": 10**30}, {"a": 10**30 + 1}, "ok"),
        ({"a": 0.1}, {"a": Decimal("0.10000000000000000001")}, "ok"),
        ({"a": 1}, {"a": True}, "ok"),
        ({"a": 1}, {"a": "1"}, "pending_approval"),
        ({"a": [1, 2]}, {"a": [2, 1]}, "ok"),
    ],
)
async def test_twins_are_compared_by_exact_value(project, first, second, status):
    await register(project, "communication")

    assert await statuses(project, first, second) == ["ok", status]


async def test_the_same_arguments_to_another_tool_are_no_twin(project):
    await register(project, "communication")
    await project.tool("other", "communication")
    await project.call("other", A)

    assert await statuses(project, A) == ["ok"]


async def test_strict_remembers_across_other_writes_and_hours(project, clock):
    await register(project, "communication")
    await statuses(project, A, B)
    await clock.advance(5 * HOUR)

    assert await statuses(project, A) == ["duplicate"]


async def test_a_write_that_was_rejected_may_be_sent_again(project, upstream):
    await register(project, "communication")
    upstream.script("/act", reply(409), reply(json=1))

    assert await statuses(project, A, A, A) == ["conflict", "ok", "duplicate"]


@pytest.mark.parametrize("tier", ["communication", "mutation", "financial"])
async def test_sent_yet_again_it_waits_for_a_person_and_pauses_the_run(project, upstream, tier):
    await register(project, tier)
    await statuses(project, A, A)

    held = await project.call("act", A)

    assert held["status"] == "pending_approval"
    assert (held["terminate"], held["retryable"]) == (True, False)
    assert [item["kind"] for item in await project.escalations()] == ["loop"]
    assert await statuses(project, B) == ["run_paused"]
    assert len(upstream.requests) == 1
    await project.decide(held, "approve")
    await project.becomes(held["call_id"], "ok")
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    "limit",
    [
        {"spend": SPEND | {"max_per_run": 8}},
        {"policy": {"max_calls_per_day": 1}},
    ],
    ids=["spend", "calls"],
)
async def test_a_repeat_past_a_cap_is_still_a_loop_and_still_capped(project, upstream, limit):
    await register(project, "financial", **limit)
    await statuses(project, A, A)

    held = await project.call("act", A)

    assert (held["status"], held["terminate"]) == ("pending_approval", True)
    await project.decide(held, "approve")
    await project.becomes(held["call_id"], "limit_exceeded")
    assert len(upstream.requests) == 1


async def test_a_repeat_past_the_rate_is_not_invited_to_come_back(project):
    await register(project, "communication", policy={"max_calls_per_minute": 1})

    assert await statuses(project, A, A, A) == ["ok", "duplicate", "pending_approval"]


async def test_a_repeat_past_a_cap_takes_nothing_from_other_payments(project):
    await register(project, "financial", spend=SPEND | {"max_per_run": 8})
    await statuses(project, A, A, A, run=None)

    assert await statuses(project, {"amount": 3}, run=None) == ["ok"]


async def test_an_implicit_run_holds_only_the_call_that_repeats(project):
    await register(project, "communication")

    answers = await statuses(project, A, A, A, B, run=None)

    assert answers == ["ok", "duplicate", "pending_approval", "ok"]


async def test_set_a_set_b_set_a_ends_on_a(project, upstream):
    await register(project, "mutation")

    assert await statuses(project, A, B, A, A) == ["ok", "ok", "ok", "duplicate"]
    assert [request.json for request in upstream.requests] == [A, B, A]


@pytest.mark.parametrize(
    ("tier", "code", "status"),
    [
        ("read_only", 200, "duplicate"),
        ("communication", 200, "ok"),
        ("mutation", 409, "duplicate"),
        ("mutation", 500, "ok"),
        ("admin", 200, "duplicate"),
    ],
    ids=["a read", "a write", "a rejected write", "an unknown write", "a held write"],
)
async def test_only_a_write_that_may_have_landed_separates_twins(
    project, upstream, tier, code, status
):
    await register(project, "mutation")
    await project.tool("between", tier)
    upstream.script("/between", reply(code, json={}))
    await project.call("act", A)

    await project.call("between")

    assert await statuses(project, A) == [status]


async def test_a_write_that_never_landed_hides_none_that_did(project):
    await register(project, "mutation")
    await project.call("act", A)
    async with running(project, B, 500):
        await project.call("act", C)

    await project.decide(await project.call("act", B), "resolve", executed=False)

    assert await statuses(project, A) == ["ok"]


@pytest.mark.parametrize(
    ("tier", "fields"),
    [
        ("read_only", {}),
        ("compute", {}),
        ("mutation", {"idempotent": True}),
        ("communication", {"idempotent": True}),
        ("mutation", {"policy": {"dedupe": "none"}}),
    ],
)
async def test_an_unguarded_call_runs_again(project, upstream, tier, fields):
    await register(project, tier, **fields)

    assert await statuses(project, A, A, A) == ["ok"] * 3
    assert len(upstream.requests) == 3


@pytest.mark.parametrize(
    ("tier", "status"), [("financial", "duplicate"), ("communication", "ok"), ("mutation", "ok")]
)
@pytest.mark.parametrize("run", ["run-2", None])
async def test_only_a_payment_is_remembered_in_other_runs(project, tier, status, run):
    await register(project, tier)
    await project.call("act", A)

    assert await statuses(project, A, run=run) == [status]


async def test_other_runs_remember_a_payment_for_an_hour(project, clock):
    await register(project, "financial")
    await project.call("act", A)

    await clock.advance(HOUR - MINUTE)
    assert await statuses(project, A, run="run-2") == ["duplicate"]
    await clock.advance(MINUTE)
    assert await statuses(project, A, run="run-3") == ["ok"]


async def test_agents_share_twins_only_in_a_shared_run(project):
    await register(project, "financial")
    await project.open_run(agents=["agent-1", "agent-2"])
    other = project.token("agent-2", "agent", tiers=["financial"])
    await project.call("act", A)

    assert await statuses(project, A, token=other) == ["duplicate"]
    assert await statuses(project, A, token=other, run="own") == ["ok"]


@pytest.mark.parametrize(
    ("tier", "lookback"), [("communication", HOUR), ("financial", HOUR), ("mutation", MINUTE)]
)
async def test_an_implicit_run_forgets_a_success(project, clock, tier, lookback):
    await register(project, tier)
    await project.call("act", A, run=None)

    await clock.advance(lookback - 20)
    assert await statuses(project, A, run=None) == ["duplicate"]
    await clock.advance(20)
    assert await statuses(project, A, A, run=None) == ["ok", "duplicate"]


@pytest.mark.parametrize(("tier", "lookback"), [("financial", HOUR), ("admin", MINUTE)])
async def test_an_implicit_run_forgets_a_denial(project, clock, tier, lookback):
    await project.tool("act", tier)
    await project.decide(await project.call("act", A, run=None), "deny", reason="Not today.")

    await clock.advance(lookback - 20)
    assert await statuses(project, A, A, run=None) == ["denied", "denied"]
    await clock.advance(20)
    assert await statuses(project, A, run=None) == ["pending_approval"]


@pytest.mark.parametrize("tier", ["communication", "mutation"])
@pytest.mark.parametrize("run", ["run-1", "run-2", None])
async def test_a_call_joins_a_running_twin_in_any_run(project, upstream, tier, run):
    await register(project, tier)

    async with running(project, A) as first:
        joined = await project.call("act", A, run=run)
    later = await project.call("act", A, run=run)

    assert (joined["status"], joined["call_id"]) == ("in_progress", first.result()["call_id"])
    assert (later["status"], later["result"]) == ("duplicate", "slow")
    assert len(upstream.requests) == 1


async def test_invited_resends_are_never_yet_again(project):
    await register(project, "communication")
    async with running(project, A):
        assert await statuses(project, A, A, A) == ["in_progress"] * 3

    assert await statuses(project, A, A, A) == ["duplicate"] * 3
    assert await project.escalations() == []


async def test_a_call_that_joined_a_rejected_twin_can_still_run(project):
    await register(project, "communication")
    async with running(project, A, 409):
        assert await statuses(project, A) == ["in_progress"]

    assert await statuses(project, A) == ["ok"]


async def test_reads_do_not_wait_for_each_other(project):
    await register(project, "read_only")

    async with running(project, A):
        assert await statuses(project, A) == ["ok"]


async def test_a_call_joins_a_held_twin_in_any_run(project, upstream):
    await project.tool("act", "admin")
    held = await project.call("act", A)

    joined = await project.call("act", A, run="run-2")
    await project.decide(held, "approve")
    outcomes = [await project.call("act", A, run=run, wait=20) for run in ("run-1", "run-2")]

    assert joined["escalation_id"] == held["escalation_id"]
    assert [(a["status"], a["replayed"]) for a in outcomes] == [("ok", True)] * 2
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("tier", ["communication", "mutation", "financial", "admin"])
async def test_after_an_unknown_twin_a_call_is_held_in_any_run_for_ever(
    project, upstream, clock, tier
):
    await register(project, tier)
    upstream.script("/act", reply(502), reply(json=1))
    assert await statuses(project, A) == ["outcome_unknown"]
    assert len(await project.escalations()) == (tier in ("financial", "admin"))

    await clock.advance(40 * 24 * HOUR)
    resends = [await project.call("act", A, run=run) for run in ("run-1", "run-2", None)]

    (escalation,) = await project.escalations()
    assert escalation["kind"] == "outcome_unknown"
    assert {(a["status"], a["escalation_id"]) for a in resends} == {
        ("pending_approval", escalation["id"])
    }
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(("executed", "status"), [(True, "duplicate"), (False, "ok")])
@pytest.mark.parametrize("tier", ["communication", "mutation"])
@pytest.mark.parametrize("run", ["run-1", "run-2"])
async def test_a_resolved_twin_is_answered_or_carried_out(
    project, upstream, tier, run, executed, status
):
    await register(project, tier)
    upstream.script("/act", reply(502), reply(json=1))
    await project.call("act", A)

    await project.decide(await project.call("act", A, run=run), "resolve", executed=executed)

    assert await statuses(project, A, run=run) == [status]


@pytest.mark.parametrize(
    ("tier", "status"), [("mutation", "ok"), ("communication", "pending_approval")]
)
async def test_only_a_mutation_may_follow_its_tools_own_failure(project, upstream, tier, status):
    await register(project, tier, errors=[{"when": {"pointer": "/failed"}, "executed": "unknown"}])
    upstream.script("/act", reply(json={"failed": "halfway"}), reply(json=1))

    first = await project.call("act", A)

    assert (first["status"], first["executed"]) == ("tool_error", "unknown")
    assert await statuses(project, A) == [status]


async def test_overlapping_writes_that_were_both_rejected_separate_nothing(project, upstream):
    await register(project, "mutation")
    await project.tool("other", "mutation")
    first, second = asyncio.Event(), asyncio.Event()
    upstream.script("/other", reply(422, until=first), reply(422, until=second))
    await project.call("act", A)
    calls = []
    for count, arguments in enumerate((B, C), 1):
        calls.append(asyncio.create_task(project.call("other", arguments)))
        await upstream.wait_for("/other", count)
    for release, call in zip((first, second), calls, strict=True):
        release.set()
        await call

    assert await statuses(project, A) == ["duplicate"]


async def test_an_invited_resend_is_not_done_again_after_other_writes(project):
    await register(project, "mutation")
    async with running(project, A):
        assert await statuses(project, A) == ["in_progress"]

    assert await statuses(project, B, A, A) == ["ok", "duplicate", "ok"]


@pytest.mark.parametrize("between", ["other", "act"])
async def test_an_approved_outcome_waits_until_it_is_heard(project, between):
    for tool in ("act", "other"):
        await project.tool(tool, "admin")
    for tool, arguments in (("act", A), (between, B)):
        await project.decide(await project.call(tool, arguments), "approve")

    answer = await project.call("act", A)

    assert (answer["status"], answer["replayed"]) == ("ok", True)
    assert "Nothing was done just now" in answer["message"]
    assert await statuses(project, A) == ["pending_approval"]
    assert len(project.upstream.requests) == 2
