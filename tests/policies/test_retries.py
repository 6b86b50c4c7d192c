import pytest
from msgspec.structs import replace

from policies.config.tiers import DEFAULT_RULES, Tier
from policies.config.tools import Tool
from policies.replies.classification import classify
from policies.replies.mcp import may_send_again
from policies.replies.outcomes import Outcome
from policies.replies.reply import Fault, Reply
from policies.replies.retries import retry_delay
from policies.values.envelope import Executed, Status

DOWN = Outcome(status=Status.UNAVAILABLE, executed=Executed.NO, may_resend=True)
RULES = replace(DEFAULT_RULES[Tier.READ_ONLY], max_attempts=8)


@pytest.mark.parametrize(("jitter", "share"), [(0, 0.5), (0.5, 0.75), (1, 1)])
def test_backoff_doubles_up_to_five_seconds_and_jitter_takes_up_to_half(jitter, share):
    *delays, last = (retry_delay(DOWN, attempts, RULES, jitter) for attempts in range(1, 9))

    assert delays == pytest.approx([share * full for full in (0.2, 0.4, 0.8, 1.6, 3.2, 5, 5)])
    assert last is None


def test_a_short_retry_after_is_waited_out_with_jitter_and_a_long_one_handed_on():
    short, long = (replace(DOWN, retry_after_seconds=seconds) for seconds in (5, 6))

    assert 5 == retry_delay(short, 1, RULES, 0) < retry_delay(short, 1, RULES, 0.9) < 5.1
    assert retry_delay(long, 1, RULES, 0) is None


def test_a_compute_call_that_timed_out_is_left_to_the_agent_even_if_idempotent():
    tool = Tool(name="build", tier=Tier.COMPUTE, idempotent=True)

    outcome = classify(Reply(fault=Fault.TIMED_OUT, cause="too slow"), tool, 0)

    assert (outcome.status, outcome.may_resend) == (Status.TIMEOUT, False)


@pytest.mark.parametrize(
    ("reply", "again"),
    [
        (Reply(status=404), False),
        (Reply(status=404, body=b'{"id": 1, "err', fault=Fault.BROKEN), False),
        (Reply(status=400, body=b'{"error": {"code": -32022}}'), True),
    ],
)
def test_an_mcp_write_goes_again_only_if_its_server_never_looked_at_it(reply, again):
    assert may_send_again(reply, writes=True) is again
