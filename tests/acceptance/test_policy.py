"""Reading and patching a project's policy."""

import asyncio
from decimal import Decimal

import pytest

TIERS = ("read_only", "compute", "communication", "mutation", "financial", "admin")
DEFAULTS = {
    "max_calls_per_run": (200, 150, 5, 100, 10, 5),
    "on_limit": ("refuse", "refuse", "escalate", "refuse", "refuse", "refuse"),
    "max_calls_per_minute": (1200, 300, 30, 120, 20, 10),
    "max_calls_per_day": (None, None, 2000, 20000, 2000, 100),
    "max_attempts": (4, 2, 3, 2, 2, 1),
    "timeout_seconds": (30, 300, 30, 30, 30, 30),
    "max_seconds_per_run": (None, 1200, None, None, None, None),
    "dedupe": ("none", "none", "strict", "consecutive", "strict", "consecutive"),
    "approval": ("never", "never", "never", "never", "by_amount", "always"),
}
BUDGETS = {
    "default": (200, 1800, None, None),
    "quick": (30, 600, 2, None),
    "long": (2000, 28800, None, None),
}


async def patch(project, body, **options):
    return await project.request("PATCH", "/v1/policy", project.admin, body, **options)


async def allowed(project, tool, tries, **options):
    answers = [await project.call(tool, {"row": n}, **options) for n in range(tries)]
    return sum(answer["status"] == "ok" for answer in answers)


async def test_a_new_project_has_the_documented_defaults(project):
    policy = await project.get("/v1/policy")

    assert {key: tuple(policy["tiers"][t][key] for t in TIERS) for key in DEFAULTS} == DEFAULTS
    keys = ("max_calls", "max_seconds", "max_cost_usd", "max_tokens")
    assert {n: tuple(policy["profiles"][n][key] for key in keys) for n in BUDGETS} == BUDGETS
    for tier in ("read_only", "compute", "mutation"):
        tenfold = 10 * policy["tiers"][tier]["max_calls_per_run"]
        assert policy["profiles"]["long"]["tiers"][tier]["max_calls_per_run"] == tenfold


async def test_a_patch_changes_only_what_it_names(project):
    expected = await project.get("/v1/policy")

    await project.policy(tiers={"Read-Only": {"max_calls_per_minute": 5000}})
    await project.policy(profiles={"quick": {"max_cost_usd": Decimal("0.10")}})

    expected["version"] += 2
    expected["tiers"]["read_only"]["max_calls_per_minute"] = 5000
    expected["profiles"]["quick"]["max_cost_usd"] = Decimal("0.10")
    assert await project.get("/v1/policy") == expected


async def test_a_null_goes_back_to_the_default(project):
    defaults = await project.get("/v1/policy")
    await project.policy(tiers={"admin": {"max_attempts": 3}}, profiles={"night": {}})

    policy = await project.policy(tiers={"admin": {"max_attempts": None}}, profiles={"night": None})

    assert policy == {**defaults, "version": 2}


async def test_sending_back_what_was_fetched_makes_no_version(project):
    fetched = await project.policy(tiers={"admin": {"timeout_seconds": Decimal("0.1")}})

    assert await patch(project, dict(fetched)) == fetched


async def test_patches_at_once_lose_nothing(project):
    await asyncio.gather(*(project.policy(tiers={tier: {"max_attempts": 9}}) for tier in TIERS))

    policy = await project.get("/v1/policy")
    assert [policy["tiers"][tier]["max_attempts"] for tier in TIERS] == [9] * 6
    assert policy["version"] == 6


BROKEN = [
    ({"teirs": {}}, ["teirs"]),
    ({"tiers": []}, ["tiers", "object"]),
    ({"tiers": {"risky": {}}}, ["risky", "financial"]),
    ({"tiers": {"admin": {}, "ADMIN": {}}}, ["tiers", "twice"]),
    ({"tiers": {"admin": {"max_call": 1}}}, ["tiers.admin", "max_call"]),
    ({"tiers": {"admin": {"max_calls_per_run": -1}}}, ["tiers.admin.max_calls_per_run", ">= 0"]),
    ({"tiers": {"admin": {"max_calls_per_run": 1.5}}}, ["tiers.admin.max_calls_per_run", "int"]),
    ({"tiers": {"admin": {"max_calls_per_run": 10**30}}}, ["tiers.admin.max_calls_per_run"]),
    ({"tiers": {"admin": {"timeout_seconds": 10**400}}}, ["tiers.admin.timeout_seconds"]),
    ({"tiers": {"admin": {"approval": "sometimes"}}}, ["tiers.admin.approval", "by_amount"]),
    ({"profiles": {"a b": {}}}, ["profile", "a b"]),
    ({"profiles": {"night": {"max_cost_usd": -1}}}, ["profiles.night", "max_cost_usd"]),
    (
        {"profiles": {"night": {"tiers": {"admin": {"approval": "never"}}}}},
        ["profiles.night.tiers.admin", "approval"],
    ),
    ([], ["object"]),
]


@pytest.mark.parametrize(("body", "named"), BROKEN, ids=[" ".join(n) for _, n in BROKEN])
async def test_a_broken_patch_names_the_place_and_changes_nothing(project, body, named):
    before = await project.get("/v1/policy")

    answer = await patch(project, body)

    assert answer.code == 422
    assert [word for word in named if word not in answer["detail"]] == [], answer
    assert await project.get("/v1/policy") == before


async def test_a_patch_holds_on_the_other_replica(project, replicas):
    one, other = replicas
    await project.tool("update", "mutation")
    await project.call("update", run="earlier", via=other)

    await patch(project, {"tiers": {"mutation": {"max_calls_per_run": 2}}}, via=one)

    assert await allowed(project, "update", 3, via=other) == 2


async def test_a_profile_overrides_the_tier_and_the_tokens_profile_wins(project):
    def limit(calls):
        return {"tiers": {"mutation": {"max_calls_per_run": calls}}}

    await project.tool("update", "mutation")
    await project.policy(**limit(1), profiles={"two": limit(2), "three": limit(3)})
    await project.open_run("by-host", profile="two")
    await project.open_run("by-token", profile="two")
    token = project.token("agent-1", "agent", profile="three")

    assert await allowed(project, "update", 2, run="plain") == 1
    assert await allowed(project, "update", 3, run="by-host") == 2
    assert await allowed(project, "update", 4, run="by-token", token=token) == 3


async def test_a_token_that_names_no_known_profile_is_refused(project):
    await project.tool("look", "read_only")

    answer = await project.call("look", token=project.token("bot", "agent", profile="night"))

    assert answer["status"] == "forbidden"
    assert "night" in answer["message"]
