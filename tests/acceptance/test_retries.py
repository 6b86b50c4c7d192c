"""The gateway sends a request again only where that is safe."""

import asyncio
import socket

import pytest

from tests.support.gateway import eventually
from tests.support.project import SPEND
from tests.support.upstream import hang, reply, reset

KEYED = {"idempotency_header": "Idempotency-Key"}
ONCE = {"max_attempts": 1}
MISHAPS = {"503": reply(503), "cut off": reset()}
METHODS = ["POST", "PUT", "DELETE"]


def verdict(answer):
    return answer["status"], answer["executed"], answer["retryable"]


def keys_seen(upstream):
    return [request.headers["Idempotency-Key"] for request in upstream.requests]


@pytest.fixture
def closed_port():
    """Bound, so that nobody else can take it, and not listening."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mishap", MISHAPS)
async def test_a_write_that_may_have_landed_is_not_sent_again(
    project, upstream, gateway, method, mishap
):
    await project.tool("act", "mutation", upstream={"method": method})
    upstream.script("/act", reply(json=0), MISHAPS[mishap], reply(json=1))
    # HTTP clients like to resend on a connection that has been used before.
    await project.call("act", {"row": 0}, via=gateway)

    answer = await project.call("act", {"row": 1}, via=gateway)
    resend = await project.call("act", {"row": 1})

    assert (*verdict(answer), answer.code) == ("outcome_unknown", "unknown", False, 424)
    assert resend["status"] == "pending_approval"
    assert len(upstream.requests) == 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mishap", MISHAPS)
async def test_with_an_idempotency_header_it_is_under_one_key(project, upstream, method, mishap):
    await project.tool("act", "mutation", upstream={"method": method, **KEYED})
    upstream.script("/act", MISHAPS[mishap], reply(json=1))

    answer = await project.call("act", key="the-agents-own")

    assert (answer["status"], answer["attempts"]) == ("ok", 2)
    assert keys_seen(upstream) == [answer["call_id"]] * 2


async def test_no_header_makes_an_unsafe_write_retryable(project, upstream):
    await project.tool("act", "mutation")
    upstream.script("/act", reply(503, headers={"Retry-After": "0", "X-Should-Retry": "true"}))

    answer = await project.call("act", key="k")

    assert verdict(answer) == ("outcome_unknown", "unknown", False)
    assert "Retry-After" not in answer.headers
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("tier", "fields", "attempts", "executed"),
    [
        ("read_only", {}, 4, "no"),
        ("compute", {}, 2, "no"),
        ("mutation", {"idempotent": True}, 2, "unknown"),
        ("communication", {"upstream": KEYED}, 3, "unknown"),
    ],
)
async def test_a_safe_tool_gets_its_tiers_attempts(
    project, upstream, tier, fields, attempts, executed
):
    await project.tool("act", tier, **fields)
    upstream.script("/act", reply(503))

    answer = await project.call("act")

    assert verdict(answer) == ("unavailable", executed, True)
    assert answer["attempts"] == len(upstream.requests) == attempts


async def test_a_request_that_never_left_is_retried_on_any_tier(project, closed_port):
    await project.tool("pay", "financial", spend=SPEND, upstream={"url": closed_port})

    answer = await project.call("pay", {"amount": 5})

    assert (*verdict(answer), answer["attempts"]) == ("unavailable", "no", True, 2)
    assert await project.escalations() == []


async def test_a_short_retry_after_is_waited_out_on_any_tier(project, upstream):
    await project.tool("pay", "financial", spend=SPEND)
    reopened = asyncio.Event()

    async def limited(request):
        if reopened.is_set():
            return await reply(json=1)(request)
        asyncio.get_running_loop().call_later(0.5, reopened.set)
        return await reply(429, headers={"Retry-After": "1"})(request)

    upstream.script("/pay", limited)

    answer = await project.call("pay", {"amount": 5})

    assert (answer["status"], answer["attempts"]) == ("ok", 2)


async def test_a_long_retry_after_is_handed_to_the_agent(project, upstream):
    await project.tool("act", "read_only")
    upstream.script("/act", reply(429, headers={"Retry-After": "6"}))

    answer = await project.call("act")

    assert verdict(answer) == ("rate_limited", "no", True)
    assert (answer["retry_after_seconds"], answer.headers["Retry-After"]) == (6, "6")
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("tier", "fields", "expected"),
    [
        ("read_only", {}, ("timeout", "unknown", True, 2)),
        ("compute", {}, ("timeout", "unknown", True, 1)),
        ("mutation", {"upstream": KEYED}, ("timeout", "unknown", True, 2)),
        ("mutation", {}, ("outcome_unknown", "unknown", False, 1)),
    ],
)
async def test_what_follows_a_timeout_depends_on_the_tool(
    project, upstream, tier, fields, expected
):
    await project.tool("act", tier, policy={"timeout_seconds": 0.3, "max_attempts": 2}, **fields)
    upstream.script("/act", hang())

    answer = await project.call("act")

    assert (*verdict(answer), answer["attempts"]) == expected


async def test_the_agent_may_resend_a_computation_that_timed_out(project, upstream):
    await project.tool("act", "compute", policy={"timeout_seconds": 0.3})
    upstream.script("/act", hang())
    assert (await project.call("act", key="k"))["status"] == "timeout"
    await project.tool("act", "compute")
    upstream.script("/act", reply(json=1))

    assert (await project.call("act", key="k"))["status"] == "ok"


@pytest.mark.parametrize(
    "resend", [{"key": "k"}, {"key": "fresh"}, {}, {"run": "run-2"}, {"run": None}], ids=str
)
async def test_a_resend_resumes_an_open_call_under_its_id(project, upstream, resend):
    spend = SPEND | {"max_per_day": 100}
    await project.tool("pay", "financial", spend=spend, upstream=KEYED, policy=ONCE)
    upstream.script("/pay", reply(503), reply(503), reply(json=1))

    first = await project.call("pay", {"amount": 80}, key="k")
    other = await project.call("pay", {"amount": 30}, run="other")
    resends = [await project.call("pay", {"amount": 80.0}, **resend) for _ in range(3)]

    assert verdict(first) == verdict(resends[0]) == ("unavailable", "unknown", True)
    assert other["status"] == "limit_exceeded"
    assert (resends[1]["status"], resends[1]["attempts"]) == ("ok", 3)
    assert resends[2]["result"] == 1
    assert keys_seen(upstream) == [first["call_id"]] * 3
    assert len({request.body for request in upstream.requests}) == 1


async def test_of_many_resends_at_once_one_resumes(project, upstream):
    await project.tool("act", "mutation", upstream=KEYED, policy=ONCE)
    upstream.script("/act", reply(503), reply(json=1, delay=0.05))
    await project.call("act", key="k")

    await asyncio.gather(*(project.call("act", key="k") for _ in range(20)))

    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("code", "status"), [(429, "rate_limited"), (401, "outcome_unknown"), (404, "outcome_unknown")]
)
@pytest.mark.parametrize("attempts", [1, 2], ids=["by the agent", "by the gateway"])
async def test_being_turned_away_later_says_nothing_of_the_first_attempt(
    project, upstream, attempts, code, status
):
    await project.tool("act", "mutation", upstream=KEYED, policy={"max_attempts": attempts})
    upstream.script("/act", reset(), reply(code))

    while len(upstream.requests) < 2:
        answer = await project.call("act")

    assert (answer["status"], answer["executed"]) == (status, "unknown")


async def test_an_open_call_is_unknown_after_an_hour(project, upstream, clock):
    await project.tool("pay", "financial", spend=SPEND, upstream=KEYED, policy=ONCE)
    upstream.script("/pay", reply(503))
    first = await project.call("pay", {"amount": 5})
    await clock.advance(3500)
    assert (await project.call("pay", {"amount": 5}))["status"] == "unavailable"

    await clock.advance(100)
    await project.becomes(first["call_id"], "outcome_unknown")

    assert (await project.call("pay", {"amount": 5}))["status"] == "pending_approval"
    assert [item["kind"] for item in await project.escalations()] == ["outcome_unknown"]
    assert len(upstream.requests) == 2


@pytest.mark.parametrize("key", ["k", None])
async def test_a_resend_just_past_the_hour_does_not_resume(project, upstream, clock, key):
    await project.tool("pay", "financial", spend=SPEND, upstream=KEYED, policy=ONCE)
    upstream.script("/pay", reply(503), reply(json=1))
    await project.call("pay", {"amount": 5}, key=key)

    await clock.advance(3600)
    answer = await project.call("pay", {"amount": 5}, key=key)

    assert answer["status"] == ("outcome_unknown" if key else "pending_approval")
    assert len(upstream.requests) == 1


async def test_an_open_call_is_not_resumed_once_its_tool_is_unsafe(project, upstream):
    await project.tool("act", "mutation", upstream=KEYED, policy=ONCE)
    upstream.script("/act", reply(503), reply(json=1))
    await project.call("act")
    await project.tool("act", "mutation")

    assert verdict(await project.call("act")) == ("outcome_unknown", "unknown", False)
    assert len(upstream.requests) == 1


async def test_a_refused_resend_does_not_claim_that_nothing_happened(project, upstream, clock):
    await project.tool("act", "mutation", upstream=KEYED, policy=ONCE | {"max_calls_per_minute": 1})
    upstream.script("/act", reply(503), reply(json=1))
    first = await project.call("act")

    refused = await project.call("act")
    await clock.advance(60)
    resumed = await project.call("act")

    assert verdict(refused) == ("rate_limited", "unknown", True)
    assert "may have taken effect" in refused["message"]
    assert "Nothing was done" not in refused["next_action"]
    assert (resumed["status"], resumed["call_id"]) == ("ok", first["call_id"])


async def test_a_resumed_call_does_not_keep_the_result_of_its_failure(project, upstream):
    rule = {"when": {"pointer": "/busy"}, "status": "unavailable", "executed": "unknown"}
    await project.tool("act", "mutation", upstream=KEYED, policy=ONCE, errors=[rule])
    upstream.script("/act", reply(json={"busy": True}), reply(204))

    answers = [await project.call("act", key="k") for _ in range(3)]

    assert [answer["result"] for answer in answers] == [{"busy": True}, None, None]


async def test_the_retry_budget_keeps_an_outage_from_doubling_the_load(project, upstream, gateway):
    await project.tool("act", "read_only", policy={"max_attempts": 2, "breaker_failures": 0})
    failing, recovered = asyncio.Event(), asyncio.Event()
    upstream.script("/act", *[reply(503, until=failing)] * 30, reply(json=1, until=recovered))
    calls = [asyncio.create_task(project.call("act", run=f"r{n}", via=gateway)) for n in range(30)]
    await upstream.wait_for("/act", 30)

    async def each_is_answered_or_retrying():
        return sum(call.done() for call in calls) + len(upstream.requests) == 60

    failing.set()
    await eventually(each_is_answered_or_retrying)
    recovered.set()
    await asyncio.gather(*calls)

    assert 30 < len(upstream.requests) <= 36


async def test_a_breaker_spares_a_failing_tool_and_no_other(project, upstream, gateway):
    await project.tool("act", "mutation", policy={"breaker_seconds": 600})
    await project.tool("other", "mutation")
    upstream.script("/act", reply(503))
    for n in range(5):
        await project.call("act", {"row": n}, run=f"r{n}", via=gateway)

    spared = await project.call("act", via=gateway)

    assert (*verdict(spared), spared["attempts"]) == ("unavailable", "no", True, 0)
    assert int(spared.headers["Retry-After"]) > 0
    assert len(upstream.requests) == 5
    assert (await project.call("other", via=gateway))["status"] == "ok"


async def test_a_breaker_closes_when_the_tool_recovers(project, upstream, gateway):
    policy = ONCE | {"breaker_failures": 1, "breaker_seconds": 0.2}
    await project.tool("act", "read_only", policy=policy)
    upstream.script("/act", reply(503), reply(json=1))
    runs = map(str, range(1000))

    async def succeeds():
        return (await project.call("act", run=next(runs), via=gateway))["status"] == "ok"

    await eventually(succeeds)

    assert [await succeeds() for _ in range(3)] == [True] * 3


async def test_a_tool_that_says_no_does_not_trip_its_breaker(project, upstream, gateway):
    await project.tool("act", "read_only", policy={"breaker_failures": 1})
    upstream.script("/act", reply(404))

    answers = [await project.call("act", {"id": n}, via=gateway) for n in range(3)]

    assert [answer["status"] for answer in answers] == ["not_found"] * 3


async def test_a_tools_rule_finds_a_refusal_inside_a_success(project, upstream):
    rule = {
        "when": {"pointer": "/resultCode", "equals": "Refused"},
        "status": "tool_error",
        "executed": "no",
        "next_action": "Tell the customer that the bank refused.",
    }
    await project.tool("pay", "financial", spend=SPEND | {"max_per_run": 5}, errors=[rule])
    upstream.script("/pay", *(reply(json={"resultCode": c}) for c in ("Refused", "Authorised")))

    refused = await project.call("pay", {"amount": 5})

    assert verdict(refused) == ("tool_error", "no", False)
    assert refused["next_action"] == rule["next_action"]
    assert (await project.call("pay", {"amount": 5}))["status"] == "ok"


async def test_a_tools_rule_can_vouch_that_a_failure_had_no_effect(project, upstream):
    rule = {"when": {"http_status": 503}, "status": "unavailable", "executed": "no"}
    await project.tool("act", "mutation", errors=[rule])
    upstream.script("/act", reply(503), reply(json=1))

    answer = await project.call("act")

    assert (answer["status"], answer["attempts"]) == ("ok", 2)


@pytest.mark.parametrize("status", ["tool_error", "unavailable"])
@pytest.mark.parametrize("before", [[], [reset()]], ids=["at once", "after a landing"])
async def test_a_tools_rule_can_end_the_loop(project, upstream, status, before):
    rule = {"when": {"http_status": 423}, "status": status, "executed": "no", "terminate": True}
    await project.tool("act", "mutation", upstream=KEYED, errors=[rule])
    upstream.script("/act", *before, reply(423))

    answer = await project.call("act")

    assert (answer["terminate"], answer["retryable"], answer.code) == (True, False, 424)
    assert "send exactly the same" not in answer["next_action"]
    assert len(upstream.requests) == len(before) + 1
