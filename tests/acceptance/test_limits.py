"""Call limits per run, per minute and per day, and who may override them."""

import asyncio
import itertools

import pytest

from tests.support.upstream import reply

ROWS = itertools.count()


@pytest.fixture(autouse=True)
async def morning(clock):
    await clock.next_day()


async def fresh(project, tool="act", **options):
    """A call that has no twin."""
    return await project.call(tool, {"row": next(ROWS)}, **options)


async def statuses(project, count, tool="act", **options):
    return [(await fresh(project, tool, **options))["status"] for _ in range(count)]


@pytest.mark.parametrize(
    ("key", "defaults"),
    [
        ("max_calls_per_run", [200, 150, 5, 100, 10, 5]),
        ("on_limit", ["refuse", "refuse", "escalate", "refuse", "refuse", "refuse"]),
        ("max_calls_per_minute", [1200, 300, 30, 120, 20, 10]),
        ("max_calls_per_day", [None, None, 2000, 20000, 2000, 100]),
        ("max_attempts", [4, 2, 3, 2, 2, 1]),
        ("timeout_seconds", [30, 300, 30, 30, 30, 30]),
        ("max_seconds_per_run", [None, 1200, None, None, None, None]),
        ("dedupe", ["none", "none", "strict", "consecutive", "strict", "consecutive"]),
        ("approval", ["never", "never", "never", "never", "by_amount", "always"]),
    ],
)
async def test_the_tiers_have_their_defaults(project, key, defaults):
    tiers = (await project.get("/v1/policy"))["tiers"]
    names = ("read_only", "compute", "communication", "mutation", "financial", "admin")

    assert [tiers[name].get(key) for name in names] == defaults


async def test_a_tiers_limit_counts_all_its_tools_in_one_run(project, upstream):
    for name, tier in [("act", "mutation"), ("other", "mutation"), ("look", "read_only")]:
        await project.tool(name, tier)
    await project.policy(tiers={"mutation": {"max_calls_per_run": 2}})
    await fresh(project)
    await fresh(project, "other")

    refused = await fresh(project)

    assert (refused["status"], refused.code, refused["retryable"]) == ("limit_exceeded", 403, False)
    assert len(upstream.requests) == 2
    assert await statuses(project, 1, "look") == ["ok"]
    assert await statuses(project, 1, run="run-2") == ["ok"]


@pytest.mark.parametrize(
    ("limit", "refusal"),
    [
        ("max_calls_per_run", "limit_exceeded"),
        ("max_calls_per_minute", "rate_limited"),
        ("max_calls_per_day", "limit_exceeded"),
    ],
)
async def test_a_tools_override_counts_that_tools_calls(project, limit, refusal):
    await project.policy(tiers={"mutation": {limit: 5}})
    await project.tool("act", "mutation", policy={limit: 2})
    await project.tool("other", "mutation")
    await statuses(project, 2, "other")

    assert await statuses(project, 3) == ["ok", "ok", refusal]
    assert await statuses(project, 2, "other") == ["ok", refusal]


async def test_a_tool_can_be_allowed_more_than_its_tier(project):
    await project.tool("act", "communication", policy={"max_calls_per_run": 7})

    assert await statuses(project, 8) == ["ok"] * 7 + ["pending_approval"]


@pytest.mark.parametrize(
    "limit", ["max_calls_per_run", "max_calls_per_minute", "max_calls_per_day"]
)
async def test_a_limit_of_zero_allows_nothing_and_invites_no_resend(project, limit):
    await project.tool("act", "mutation", policy={limit: 0})

    assert await statuses(project, 1) == ["limit_exceeded"]


async def test_a_sixth_message_waits_for_a_person_who_can_raise_the_limit(project, upstream):
    await project.tool("act", "communication")
    assert await statuses(project, 5) == ["ok"] * 5

    held = await fresh(project)
    assert (held["status"], held["terminate"]) == ("pending_approval", False)
    await project.decide(held, "approve", extra_calls=3)
    await project.becomes(held["call_id"], "ok")

    assert await statuses(project, 3) == ["ok", "ok", "pending_approval"]
    assert len(upstream.requests) == 8


async def test_on_limit_chooses_between_refusing_and_asking(project):
    await project.policy(tiers={"communication": {"max_calls_per_run": 1, "on_limit": "refuse"}})
    await project.tool("send", "communication")
    await project.tool("act", "mutation", policy={"max_calls_per_run": 1, "on_limit": "escalate"})

    assert await statuses(project, 2, "send") == ["ok", "limit_exceeded"]
    assert await statuses(project, 2) == ["ok", "pending_approval"]


async def test_an_implicit_run_has_no_limit_of_its_own(project):
    await project.tool("act", "communication")

    assert await statuses(project, 8, run=None) == ["ok"] * 8


async def test_the_rate_is_the_agents_and_says_how_long_to_wait(project, clock):
    await project.tool("act", "mutation", policy={"max_calls_per_minute": 2})
    await fresh(project, run="run-2")
    await clock.advance(30)
    await fresh(project, run=None)

    refused = await fresh(project)

    assert (refused["status"], refused.code, refused["retryable"]) == ("rate_limited", 429, True)
    assert 0 < refused["retry_after_seconds"] <= 30
    assert refused.headers["Retry-After"] == str(refused["retry_after_seconds"])
    assert await statuses(project, 1, run=None, token=project.token("other", "agent")) == ["ok"]
    await clock.advance(refused["retry_after_seconds"])
    assert await statuses(project, 2) == ["ok", "rate_limited"]


async def test_the_daily_limit_is_the_agents_and_ends_at_midnight(project, clock):
    await project.tool("act", "communication", policy={"max_calls_per_day": 2})
    await fresh(project, run="run-2")
    await fresh(project, run=None)
    await clock.advance(23 * 3600)

    assert await statuses(project, 1) == ["limit_exceeded"]
    assert await statuses(project, 1, run=None, token=project.token("other", "agent")) == ["ok"]
    await clock.next_day()
    assert await statuses(project, 3) == ["ok", "ok", "limit_exceeded"]


async def test_a_call_approved_after_midnight_counts_in_the_new_day(project, clock):
    await project.tool("act", "admin", policy={"max_calls_per_day": 1})
    await clock.advance(23 * 3600)
    held = await fresh(project)
    await clock.next_day()

    await project.decide(held, "approve")
    await project.becomes(held["call_id"], "ok")

    assert await statuses(project, 1) == ["limit_exceeded"]


async def test_calls_that_did_not_run_use_up_no_limit(project, upstream):
    limits = {"max_calls_per_run": 2, "max_calls_per_day": 2, "max_calls_per_minute": 3}
    await project.tool("act", "mutation", policy=limits, input_schema={"required": ["row"]})
    upstream.script("/act", reply(429, headers={"Retry-After": "60"}), reply(json=1))

    answers = [
        await project.call("act", {}),
        await project.call("act", {"row": "a"}, key="k"),
        await project.call("act", {"row": "a"}, key="k"),
        await project.call("act", {"row": "a"}, key="k"),
        await project.call("act", {"row": "a"}),
    ]

    expected = ["invalid_arguments", "rate_limited", "ok", "ok", "duplicate"]
    assert [answer["status"] for answer in answers] == expected
    assert await statuses(project, 2) == ["ok", "limit_exceeded"]


async def test_a_profile_overrides_a_tier_and_the_tokens_wins(project):
    await project.tool("act", "mutation")
    sizes = {"one": 1, "two": 2}
    profiles = {n: {"tiers": {"mutation": {"max_calls_per_run": s}}} for n, s in sizes.items()}
    await project.policy(profiles=profiles)
    await project.open_run("run-1", profile="one")
    await project.open_run("run-2", profile="one")
    token = project.token("agent-1", "agent", profile="two")

    assert await statuses(project, 2) == ["ok", "limit_exceeded"]
    assert await statuses(project, 3, run="run-2", token=token) == ["ok", "ok", "limit_exceeded"]


async def test_the_long_profile_allows_more_mutations(project):
    await project.tool("act", "mutation")
    await project.open_run(profile="long")

    answers = await asyncio.gather(*(fresh(project) for _ in range(101)))

    assert {answer["status"] for answer in answers} == {"ok"}


async def test_a_raised_limit_holds_at_once(project, gateway):
    await project.tool("act", "mutation")
    await project.policy(tiers={"mutation": {"max_calls_per_run": 1}})
    assert await statuses(project, 2) == ["ok", "limit_exceeded"]

    patch = {"tiers": {"mutation": {"max_calls_per_run": 2}}}
    await project.request("PATCH", "/v1/policy", project.admin, patch, via=gateway)

    assert await statuses(project, 2, via=gateway) == ["ok", "limit_exceeded"]


async def test_a_run_has_only_so_many_seconds_of_compute(project, upstream):
    await project.tool("act", "compute", policy={"max_seconds_per_run": 0.05})
    upstream.script("/act", reply(json=1, delay=0.06))

    assert await statuses(project, 2) == ["ok", "limit_exceeded"]
    assert await statuses(project, 1, run="run-2") == ["ok"]
    assert await statuses(project, 2, run=None) == ["ok", "ok"]


async def test_time_between_calls_is_not_compute(project, clock):
    await project.tool("act", "compute", policy={"max_seconds_per_run": 100})
    await fresh(project)
    await clock.advance(200)

    assert await statuses(project, 2) == ["ok", "ok"]


async def test_a_held_call_keeps_its_place_in_the_limit(project):
    policy = {"max_calls_per_run": 1, "on_limit": "escalate"}
    await project.tool("restart", "admin", policy=policy)
    first = await project.call("restart", {"service": "a"})
    await project.call("restart", {"service": "b"})

    assert (await project.decide(first, "approve"))["outcome"]["status"] == "ok"
