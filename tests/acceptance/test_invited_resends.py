"""An agent that was told to send a call again gets its outcome, and never a second effect."""

import asyncio

import pytest

from tests.mcp import wire
from tests.support.gateway import eventually
from tests.support.project import SPEND
from tests.support.upstream import reply

KEYED = {"idempotency_header": "Key"}
ROOMY = {"max_calls_per_minute": 1000}
HOUR = 3600


@pytest.mark.parametrize("count", [33, 70])
@pytest.mark.parametrize("run", ["run-1", None])
async def test_any_number_of_parallel_writes_can_be_resent(project, upstream, count, run):
    await project.tool("add", "mutation", policy=ROOMY)
    upstream.script("/add", reply(json="added", until=(release := asyncio.Event())))

    def send_all():
        return asyncio.gather(*(project.call("add", {"n": n}, run=run) for n in range(count)))

    first = send_all()
    await upstream.wait_for("/add", count)
    assert {answer["status"] for answer in await send_all()} == {"in_progress"}
    release.set()
    ids = [answer["call_id"] for answer in await first]

    assert [answer["duplicate_of"] for answer in await send_all()] == ids
    assert len(upstream.requests) == count


async def test_each_of_several_approved_calls_answers_its_own_resend(project, upstream):
    await project.tool("grant", "admin")
    held = [await project.call("grant", {"user": user}) for user in ("ann", "bob")]
    for call in held:
        await project.decide(call, "approve")

    resent = [await project.call("grant", {"user": user}) for user in ("ann", "bob")]

    assert [(a["status"], a["call_id"]) for a in resent] == [("ok", h["call_id"]) for h in held]
    assert (await project.escalations(), len(upstream.requests)) == ([], 2)


async def test_each_agent_of_a_run_hears_the_outcome_for_itself(project, upstream):
    await project.tool("grant", "admin")
    await project.open_run(agents=["agent-1", "agent-2"])
    tokens = [project.agent, project.token("agent-2", "agent", tiers=["admin"])]
    held, _ = [await project.call("grant", token=token) for token in tokens]
    await project.decide(held, "approve")
    await project.decide(await project.call("grant", {"other": 1}), "approve")

    resent = [await project.call("grant", token=token) for token in tokens]

    assert [answer["call_id"] for answer in resent] == [held["call_id"]] * 2


async def test_an_implicit_run_keeps_an_outcome_until_it_is_heard(project, upstream, clock):
    await project.tool("pay", "financial", spend=SPEND)
    await project.decide(await project.call("pay", {"amount": 500}, run=None), "approve")
    await clock.advance(9 * HOUR)

    heard, anew = [await project.call("pay", {"amount": 500}, run=None) for _ in range(2)]

    assert (heard["status"], heard["replayed"]) == ("ok", True)
    assert "second time" in heard["next_action"]
    assert (anew["status"], len(upstream.requests)) == ("pending_approval", 1)


async def test_an_open_write_that_another_run_finished_is_not_made_again(project, upstream):
    await project.tool("add", "mutation", upstream=KEYED, policy={"max_attempts": 1})
    upstream.script("/add", reply(503), reply(json="added"))
    first = await project.call("add")
    await project.call("add", run="run-2")
    await project.call("add", {"another": 1})

    assert (await project.call("add"))["duplicate_of"] == first["call_id"]
    assert len(upstream.requests) == 3


@pytest.mark.parametrize("stop", ["close", "quarantine", "remove"])
async def test_a_later_refusal_does_not_deny_a_payment_that_was_made(project, stop):
    await project.tool("pay", "financial", spend=SPEND)
    await project.decide(await project.call("pay", {"amount": 500}), "approve")
    method, path, token = {
        "close": ("POST", "/v1/runs/run-1/close", project.agent),
        "quarantine": ("POST", "/v1/tools/pay/disable", project.admin),
        "remove": ("DELETE", "/v1/tools/pay", project.admin),
    }[stop]
    await project.request(method, path, token)

    assert (await project.call("pay", {"amount": 500}))["executed"] == "yes"


async def test_a_run_that_joined_a_call_can_read_it_however_many_it_joined_since(project):
    await project.tool("grant", "admin", policy=ROOMY | {"max_calls_per_run": 100})
    bound = project.token("agent-1", "agent", tiers=["admin"], run="run-2")
    held = await project.call("grant")
    await project.call("grant", token=bound)
    for n in range(33):
        await project.call("grant", {"n": n}, token=bound)

    assert (await project.get(f"/v1/calls/{held['call_id']}", bound)).code == 200


async def test_an_upstreams_key_is_used_only_for_as_long_as_it_lasts(project, upstream, clock):
    where = KEYED | {"key_seconds": 1800}
    await project.tool("pay", "financial", spend=SPEND, upstream=where, policy={"max_attempts": 1})
    upstream.script("/pay", reply(503))
    first = await project.call("pay", {"amount": 5})
    await clock.advance(1700)
    assert (await project.call("pay", {"amount": 5}))["retryable"]

    await clock.advance(100)

    assert (await project.call("pay", {"amount": 5}))["status"] == "pending_approval"
    assert (await project.get(f"/v1/calls/{first['call_id']}"))["status"] == "outcome_unknown"
    assert len(upstream.requests) == 2


async def test_a_key_that_lasts_a_day_is_resumed_after_hours(project, upstream, clock):
    where = KEYED | {"key_seconds": 24 * HOUR}
    await project.tool("pay", "financial", spend=SPEND, upstream=where, policy={"max_attempts": 1})
    upstream.script("/pay", reply(503), reply(json="paid"))
    first = await project.call("pay", {"amount": 5})
    await clock.advance(5 * HOUR)

    resumed = await project.call("pay", {"amount": 5})

    assert (resumed["status"], resumed["call_id"]) == ("ok", first["call_id"])


async def test_the_gateways_own_attempts_stop_with_the_keys_life(project, upstream):
    await project.tool("pay", "financial", spend=SPEND, upstream=KEYED | {"key_seconds": 1})
    upstream.script("/pay", reply(503, delay=1), reply(json="paid again"))

    answer = await project.call("pay", {"amount": 5})

    assert (answer["status"], len(upstream.requests)) == ("outcome_unknown", 1)


async def test_a_retry_has_a_new_key_which_its_resends_keep(project, upstream):
    await project.tool("pay", "financial", spend=SPEND, upstream=KEYED, policy={"max_attempts": 1})
    upstream.script("/pay", reply(402), reply(402), reply(503), reply(json="paid"))
    held = await project.call("pay", {"amount": 500})
    for action in ("approve", "retry", "retry"):
        await project.decide(held, action)

    assert (await project.call("pay", {"amount": 500}))["status"] == "ok"

    keys = [request.headers["Key"] for request in upstream.requests]
    assert (len(set(keys)), keys[0], keys[2]) == (3, held["call_id"], keys[3])


async def test_a_call_shows_one_result_however_it_is_asked_for(project, upstream):
    rule = {"when": {"pointer": "/failed"}, "executed": "unknown"}
    await project.tool("mail", "communication", errors=[rule])
    upstream.script("/mail", reply(json={"failed": "halfway"}))
    first = await project.call("mail", key="k")

    later = [
        await project.call("mail", key="k"),
        await project.get(f"/v1/calls/{first['call_id']}"),
    ]

    assert [answer["result"] for answer in (first, *later)] == [{"failed": "halfway"}] * 3


async def test_a_large_result_reaches_everyone_who_waits_for_it(project, upstream):
    await project.tool("dump", "admin")
    upstream.script("/dump", reply(json=(result := "é" * 2**19)))
    waiting = asyncio.create_task(project.call("dump", key="k", wait=30))
    (pending,) = await eventually(project.escalations)

    approved = await project.decide({"escalation_id": pending["id"]}, "approve")

    answers = [approved["outcome"], await waiting, await project.call("dump", key="k")]
    assert [answer["result"] == result for answer in answers] == [True] * 3


@pytest.mark.parametrize("door", ["rest", "mcp"])
async def test_a_caller_who_hung_up_while_waiting_has_heard_nothing(project, upstream, door):
    await project.tool("grant", "admin")
    held = [await project.call("grant", {"user": user}) for user in ("ann", "bob")]
    call = {"name": "grant", "arguments": {"user": "ann"}}
    path, body = {
        "rest": ("/v1/tools/grant/calls", {"arguments": {"user": "ann"}}),
        "mcp": ("/mcp", wire.request(wire.STATELESS, "tools/call", call, {})),
    }[door]
    headers = wire.headers_for(wire.STATELESS, "tools/call", "grant")
    headers |= {"Prefer": "wait=30", "X-Run-Id": "run-1"}
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(project.post(path, project.agent, body, headers=headers), 1)
    for each in held:
        await project.decide(each, "approve")

    assert (await project.call("grant", {"user": "ann"}))["call_id"] == held[0]["call_id"]


@pytest.mark.parametrize(
    ("then", "status"),
    [("nothing", "ok"), ("a write", "pending_approval"), ("a week", "pending_approval")],
)
async def test_an_outcome_that_was_looked_up_is_heard_once_the_agent_moves_on(
    project, clock, then, status
):
    await project.tool("grant", "admin")
    held = [await project.call("grant", {"n": n}, run=None) for n in range(2)]
    await project.decide(held[0], "approve")
    await project.get(f"/v1/calls/{held[0]['call_id']}", project.agent)
    await project.decide(held[1], "approve")
    if then == "a write":
        await project.decide(await project.call("grant", {"n": 2}, run=None), "approve")
    await clock.advance(7 * 24 * HOUR if then == "a week" else 0)

    assert (await project.call("grant", {"n": 0}, run=None))["status"] == status


async def test_a_run_that_resumed_anothers_write_has_heard_its_outcome(project, upstream):
    await project.tool("act", "mutation", upstream=KEYED, policy={"max_attempts": 1})
    upstream.script("/act", reply(503), reply(json="set"))
    await project.call("act", {"to": "a"})

    answers = [await project.call("act", {"to": to}, run="run-2") for to in "aba"]

    assert [answer["status"] for answer in answers] == ["ok"] * 3
