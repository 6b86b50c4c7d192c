"""How real APIs fail, over a socket, for a read, a safe write and an unsafe one."""

from datetime import UTC, datetime

import pytest

from policies.config.tiers import Tier
from tests.support.upstream import reply, reset

NOW = int(datetime(2030, 1, 6, 8, 0, tzinfo=UTC).timestamp())
SPENT = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(NOW + 90)}
SECONDARY = {"message": "You have exceeded a secondary rate limit."}
PAGE = "<html><head><title>Bad Gateway</title></head><body><h1>Bad Gateway</h1></body></html>"
SLOW_DOWN = '<?xml version="1.0"?><Error><Code>SlowDown</Code><Message>Easy</Message></Error>'


def slack(code, **options):
    return reply(json={"ok": False, "error": code}, **options)


def error(http_status, headers=None, **fields):
    return reply(http_status, json={"error": fields}, headers=headers)


def github(code):
    return reply(422, json={"message": "Failed", "errors": [{"field": "name", "code": code}]})


@pytest.fixture
def on_each_kind(call, upstream):
    async def on_each_kind(answer):
        upstream.script("/tool", answer)
        outcomes = [
            await call(Tier.READ_ONLY),
            await call(Tier.MUTATION, idempotency_header="Idempotency-Key"),
            await call(Tier.MUTATION),
        ]
        assert all(outcome.message and outcome.next_action for outcome in outcomes)
        return [(outcome.status, outcome.executed, outcome.may_resend) for outcome in outcomes]

    return on_each_kind


@pytest.mark.parametrize(
    "answer",
    [
        reset(),
        reply(500),
        reply(502, body=PAGE),
        reply(504, body=PAGE),
        reply(503),
        reply(503, headers={"Retry-After": "1"}),
        reply(500, headers={"Stripe-Should-Retry": "true"}),
        reply(408),
        slack("fatal_error"),
        error(503, status="UNAVAILABLE"),
        error(400, status="INTERNAL"),
        error(504, status="DEADLINE_EXCEEDED"),
        error(500, code="card_declined"),
        error(529, type="overloaded_error"),
    ],
)
async def test_an_unsure_reply_is_resent_only_for_a_safe_tool(on_each_kind, answer):
    assert await on_each_kind(answer) == [
        ("unavailable", "no", True),
        ("unavailable", "unknown", True),
        ("outcome_unknown", "unknown", False),
    ]


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (reply(400), "invalid_arguments"),
        (reply(401), "upstream_auth"),
        (reply(403, json={"message": "No"}, headers={"Retry-After": "1"}), "upstream_auth"),
        (reply(404, headers=SPENT), "not_found"),
        (reply(405), "tool_error"),
        (reply(409), "conflict"),
        (github("missing_field"), "invalid_arguments"),
        (github("already_exists"), "conflict"),
        (reply(json={"errors": [{"message": "Bad", "locations": [{"line": 1}]}]}), "tool_error"),
        (slack("channel_not_found"), "not_found"),
        (slack("invalid_auth"), "upstream_auth"),
        (error(402, code="card_declined"), "tool_error"),
        (error(400, status="ABORTED"), "conflict"),
        (error(429, {"Retry-After": "1"}, code="insufficient_quota"), "tool_error"),
    ],
)
async def test_a_definite_rejection_had_no_effect_and_is_not_resent(on_each_kind, answer, status):
    assert await on_each_kind(answer) == [(status, "no", False)] * 3


@pytest.mark.parametrize(
    ("answer", "wait"),
    [
        (reply(429), None),
        (reply(429, headers={"Retry-After": "7"}), 7),
        (reply(429, headers={"Retry-After": "Sun, 06 Jan 2030 08:00:30 GMT"}), 30),
        (reply(429, headers={"Retry-After": "Sunday, 06-Jan-30 08:00:30 GMT"}), 30),
        (reply(429, headers={"Retry-After": "Sun Jan  6 08:00:30 2030"}), 30),
        (reply(429, headers={"Retry-After": "2", "retry-after-ms": "1500"}), 1.5),
        (reply(403, headers=SPENT), 90),
        (reply(429, headers=SPENT), 90),
        (reply(403, json=SECONDARY), 60),
        (reply(403, json=SECONDARY, headers={"retry-after": "3"}), 3),
        (reply(json={"errors": [{"type": "RATE_LIMITED", "message": "Wait"}]}, headers=SPENT), 90),
        (slack("ratelimited", headers={"Retry-After": "4"}), 4),
        (error(400, code="rate_limit"), None),
        (error(403, errors=[{"reason": "rateLimitExceeded"}]), None),
        (error(403, errors=[{"reason": "userRateLimitExceeded"}]), None),
        (reply(400, json={"__type": "com.amazon.coral#ThrottlingException"}), None),
        (reply(500, headers={"x-amzn-ErrorType": "ThrottlingException:http://a/"}), None),
        (reply(503, body=SLOW_DOWN), None),
        (reply(200, body=SLOW_DOWN), None),
    ],
)
async def test_a_rate_limit_may_be_waited_out_on_any_tier(call, upstream, answer, wait):
    upstream.script("/tool", answer)
    outcome = await call(Tier.FINANCIAL, now=NOW)
    assert (outcome.status, outcome.executed, outcome.may_resend) == ("rate_limited", "no", True)
    assert outcome.retry_after_seconds == wait
    assert not outcome.unhealthy


async def test_a_key_in_use_means_that_the_call_is_running(on_each_kind):
    assert await on_each_kind(error(409, code="idempotency_key_in_use")) == [
        ("in_progress", "unknown", True),
        ("in_progress", "unknown", True),
        ("in_progress", "unknown", False),
    ]


@pytest.mark.parametrize("header", ["Stripe-Should-Retry", "x-should-retry"])
@pytest.mark.parametrize(
    ("status", "value", "resent"),
    [
        (500, "false", [False, False, False]),
        (429, "false", [False, False, False]),
        (409, "true", [True, True, False]),
    ],
)
async def test_should_retry_stops_any_resend_and_allows_only_safe_ones(
    on_each_kind, header, status, value, resent
):
    verdicts = await on_each_kind(reply(status, headers={header: value}))
    assert [may_resend for _, _, may_resend in verdicts] == resent


async def test_a_graphql_failure_midway_leaves_a_write_unknown(on_each_kind):
    answer = reply(json={"data": None, "errors": [{"message": "Resolver failed"}]})
    assert await on_each_kind(answer) == [
        ("tool_error", "no", False),
        ("tool_error", "unknown", False),
        ("tool_error", "unknown", False),
    ]


async def test_graphql_data_with_errors_is_a_partial_success(call, upstream):
    upstream.script("/tool", reply(json={"data": {"a": 1}, "errors": [{"message": "No b"}]}))
    outcome = await call()
    assert (outcome.status, outcome.message) == ("ok", "tool gave a partial result: No b.")
    assert '"a": 1' in outcome.result


async def test_bare_errors_are_a_failure_from_graphql_and_data_from_elsewhere(call, upstream):
    for path in ("/graphql", "/logs"):
        upstream.script(path, reply(json={"errors": [{"message": "Disk full"}]}))
    assert (await call(url=f"{upstream.url}/graphql")).status == "tool_error"
    assert (await call(url=f"{upstream.url}/logs")).status == "ok"
