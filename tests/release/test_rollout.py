"""Release 0.1.0 itself, first alone on its database, and then beside today's code."""

import asyncio
import itertools
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from tests.support.gateway import Clock, Gateway, eventually
from tests.support.project import SPEND, Project
from tests.support.releases import NoSuchHistory, source_of
from tests.support.upstream import hang, reply

LIFTED = {"max_calls_per_run": 10**6, "max_calls_per_minute": 10**6, "max_calls_per_day": 10**6}
KEYED = {"idempotency_header": "Key"}
LARGE = {"amount": 500}


@pytest.fixture(scope="module")
def released():
    try:
        with source_of("0.1.0") as folder:
            yield type("Released", (Gateway,), {"source": folder})
    except NoSuchHistory as missing:
        pytest.skip(str(missing))


async def register(project):
    pays = {"spend": SPEND, "policy": LIFTED | {"max_attempts": 1}}
    await project.tool("pay", "financial", **pays)
    await project.tool("keyed", "financial", upstream=KEYED, **pays)
    await project.tool("local", "financial", upstream={"kind": "local"}, **pays)


def as_known_to(old, new):
    """`new` without the fields that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_known_to(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_known_to, old, new))
    return new


async def test_its_calls_open_in_every_state_and_go_on(released, postgres, http, upstream):
    url = await postgres.create_database()
    async with released(url) as old, Clock(url) as clock:
        project = Project(http, [old], upstream)
        await register(project)
        ann, bob = (
            project.token("agent-1", "agent", tiers=["financial"], on_behalf_of=person)
            for person in ("ann", "bob")
        )
        upstream.script("/pay", *map(reply, (200, 200, 402, 502)), hang(), reply(json="paid"))
        upstream.script("/keyed", reply(503), reply(json="paid"))
        calls = {
            "done": await project.call("pay", {"amount": 1}, key="done", token=ann),
            "duplicate": await project.call("pay", {"amount": 1}, key="again", token=ann),
            "unheard": await project.call("pay", {"amount": 503}),
        }
        await project.decide(calls["unheard"], "approve")
        calls |= {
            "declined": await project.call("pay", {"amount": 2}, key="declined"),
            "unknown": await project.call("pay", {"amount": 3, "memo": "\0"}),
            "open": await project.call("keyed", {"amount": 4}),
            "held": await project.call("pay", LARGE),
            "denied": await project.call("pay", {"amount": 501}),
            "approved": await project.call("local", LARGE),
            "proceeding": await project.call("local", {"amount": 5}),
        }
        await project.decide(calls["denied"], "deny", reason="No")
        await project.decide(calls["approved"], "approve")
        running = asyncio.create_task(project.call("pay", {"amount": 6}))
        await upstream.wait_for("/pay", 5)
        paths = ["/v1/runs/run-1", "/v1/runs/run-1/calls", "/v1/escalations", "/v1/agents"]
        before = [await project.get(path) for path in paths]
        states = await clock.connection.fetch("SELECT DISTINCT state FROM calls")
        assert len(states) == 6
        old.kill()
        await asyncio.gather(running, return_exceptions=True)

        async with Gateway(url) as new:
            project = Project(http, [new], upstream, project.name)
            assert as_known_to(before, [await project.get(path) for path in paths]) == before

            async def resend(tool, amount, **options):
                answer = await project.call(tool, {"amount": amount}, **options)
                return answer["status"], answer["duplicate_of"] or answer["call_id"]

            ids = {name: call["call_id"] for name, call in calls.items()}
            assert await resend("pay", 1, key="done", token=ann) == ("ok", ids["done"])
            assert await resend("pay", 1, key="again", token=ann) == ("duplicate", ids["done"])
            assert await resend("pay", 503) == ("ok", ids["unheard"])
            assert await resend("pay", 2, key="declined") == ("tool_error", ids["declined"])
            assert (await resend("pay", 501))[0] == "denied"
            assert (await resend("pay", 6))[0] == "in_progress"
            assert await resend("local", 500) == ("proceed", ids["approved"])
            assert await resend("keyed", 4) == ("ok", ids["open"])
            assert {request.headers["Key"] for request in upstream.seen("/keyed")} == {ids["open"]}
            assert len(upstream.seen("/pay")) == 5

            assert (await resend("pay", 1, token=bob))[0] == "ok"
            assert await resend("pay", 1, token=ann, run="run-2") == ("duplicate", ids["done"])
            assert (await project.decide(calls["held"], "approve"))["outcome"]["status"] == "ok"
            assert (await project.decide(calls["unknown"], "resolve", executed=False)).code == 200
            reported = f"/v1/calls/{ids['proceeding']}/result"
            assert (await project.post(reported, project.agent, {"result": 1}))["status"] == "ok"
            await clock.advance(21)
            (lapsed,) = await eventually(project.escalations)
            assert lapsed["call"]["arguments"] == {"amount": 6}


@pytest.fixture(scope="module")
async def both(released, postgres):
    url = await postgres.create_database()
    async with released(url) as old, Gateway(url) as new:
        yield old, new


async def test_it_serves_on_while_the_database_is_migrated(released, postgres, http, upstream):
    url, answers, numbers = await postgres.create_database(), [], itertools.count()
    async with AsyncExitStack() as stack:
        replicas = [await stack.enter_async_context(released(url))]
        project, done = Project(http, replicas, upstream), asyncio.Event()
        await register(project)

        async def agent():
            while not done.is_set():
                arguments = {"amount": 1, "n": (n := next(numbers))}
                for via in (replicas[n % len(replicas)], replicas[(n + 1) % len(replicas)]):
                    answer = await project.call("pay", arguments, run=None, via=via)
                    answers.append(answer["status"])

        async with asyncio.TaskGroup() as load:
            for _ in range(4):
                load.create_task(agent())
            replicas.append(await stack.enter_async_context(Gateway(url)))
            await upstream.wait_for("/pay", len(upstream.requests) + 100)
            done.set()

    assert Counter(answers) == dict.fromkeys(("ok", "duplicate"), len(upstream.requests))


@pytest.mark.parametrize("order", list(itertools.product((0, 1), repeat=3)), ids=str)
async def test_either_release_can_take_any_step_of_a_call(both, http, upstream, order):
    first, second, third = (both[which] for which in order)
    project = Project(http, both, upstream)
    await register(project)
    upstream.script("/keyed", reply(503), reply(json="paid"))

    held = await project.call("pay", LARGE, via=first)
    await project.call("pay", LARGE, run="run-2", via=second)
    await project.decide(held, "approve", via=second)
    heard = [await project.call("pay", LARGE, run=run, via=third) for run in ("run-1", "run-2")]
    assert [(each["status"], each["call_id"]) for each in heard] == [("ok", held["call_id"])] * 2

    sent = [
        await project.call("keyed", {"amount": 1}, key="k", via=via)
        for via in (first, second, third)
    ]
    assert [each["status"] for each in sent] == ["unavailable", "ok", "ok"]

    refused = await project.call("pay", {"amount": "?"}, key="free", via=first)
    paid = await project.call("pay", {"amount": 2}, key="free", via=second)
    assert (refused["status"], paid["status"]) == ("invalid_arguments", "ok")

    kept = await project.call("pay", {"amount": 600}, via=first)
    await project.post("/v1/runs/run-1/close", project.agent, via=second)
    assert (await project.decide(kept, "approve", via=third))["outcome"]["status"] == "ok"
    spent = (await project.get("/v1/runs/run-1"))["usage"]["spend"]
    assert (spent, len(upstream.requests)) == ({"pay": 1102, "keyed": 1}, 5)


async def test_it_does_not_resend_a_retried_call_under_the_old_key(both, http, upstream):
    old, new = both
    project = Project(http, [new], upstream)
    await register(project)
    upstream.script("/keyed", reply(429), reply(503), reply(json="paid again"))
    held = await project.call("keyed", LARGE)
    await project.decide(held, "approve")
    # Or its sweep might come first, and void the retry.
    old.freeze()
    await project.decide(held, "retry")
    old.thaw()

    answer = await project.call("keyed", LARGE, via=old)

    assert (answer["status"], len(upstream.requests)) == ("outcome_unknown", 2)


async def test_it_never_sends_arguments_that_are_sealed(both, http, upstream):
    old, new = both
    project = Project(http, [new], upstream)
    policy = LIFTED | {"max_attempts": 1}
    await project.tool(
        "pay", "financial", spend=SPEND, upstream=KEYED, redact=["/card"], policy=policy
    )
    upstream.script("/pay", reply(503), reply(json="paid"))
    small, large = ({"card": "4242", "amount": amount} for amount in (5, 500))
    await project.call("pay", small)
    held = await project.call("pay", large)

    new.freeze()
    try:
        resent = await project.call("pay", small, via=old)
        approved = await project.decide(held, "approve", via=old)
    finally:
        new.thaw()

    assert (resent["status"], approved["outcome"]["status"]) == ("outcome_unknown", "denied")
    assert [request.json for request in upstream.requests] == [small]
