from decimal import Decimal

import msgspec
import pytest

from policies.config.error_rules import ErrorRule
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.replies.classification import classify
from policies.replies.reply import Reply

REFUSED = b'{"resultCode": "Refused", "refusalReason": "Expired Card"}'
WHEN_REFUSED = {"pointer": "/resultCode", "equals": "Refused"}


def outcome_of(status, *rules, body=b"", tier=Tier.FINANCIAL, keyed=False):
    errors = msgspec.convert(rules, tuple[ErrorRule, ...])
    tool = Tool(name="pay", tier=tier, keyed=keyed, errors=errors)
    return classify(Reply(status=status, body=body), tool, now=0)


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"when": {}}, "`when` needs"),
        ({"when": {"http_status": 200, "equals": 1}}, "`equals` needs a `pointer`"),
        ({"when": {"http_status": 42}}, "http_status"),
        ({"when": {"pointer": "resultCode"}}, "pointer"),
        ({"when": WHEN_REFUSED, "status": "duplicate"}, "must be one of"),
        ({"when": WHEN_REFUSED, "executed": "yes"}, "can only be"),
        ({"when": WHEN_REFUSED, "status": "not_found", "executed": "unknown"}, "can only be"),
    ],
)
def test_refuses_a_rule_that_makes_no_sense(rule, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint):
        msgspec.convert(rule, ErrorRule)


def test_a_rule_finds_a_refusal_inside_a_200():
    rule = {"when": WHEN_REFUSED, "executed": "no", "next_action": "Ask for another card."}
    outcome = outcome_of(200, rule, body=REFUSED)
    assert (outcome.status, outcome.executed, outcome.declined) == ("tool_error", "no", True)
    assert outcome.next_action == "Ask for another card."
    assert "Expired Card" in outcome.message
    assert outcome.result == REFUSED.decode()


@pytest.mark.parametrize(
    ("status", "tier", "executed"),
    [
        (200, Tier.FINANCIAL, "unknown"),
        (500, Tier.FINANCIAL, "unknown"),
        (402, Tier.FINANCIAL, "no"),
        (200, Tier.READ_ONLY, "no"),
    ],
)
def test_a_rule_that_is_silent_on_executed_does_not_guess(status, tier, executed):
    assert outcome_of(status, {"when": WHEN_REFUSED}, body=REFUSED, tier=tier).executed == executed


@pytest.mark.parametrize("status", ["unavailable", "rate_limited"])
def test_a_rule_makes_an_unsafe_write_retryable_only_by_stating_that_nothing_was_done(status):
    rule = {"when": {"http_status": 503}, "status": status, "next_action": "Try again."}
    silent = outcome_of(503, rule)
    assert (silent.status, silent.may_resend) == ("outcome_unknown", False)
    assert silent.next_action != "Try again."
    stated = outcome_of(503, {**rule, "executed": "no"})
    assert (stated.status, stated.executed, stated.may_resend) == (status, "no", True)
    keyed = outcome_of(503, rule, keyed=True)
    assert (keyed.status, keyed.executed, keyed.may_resend) == (status, "unknown", True)


def test_a_rule_that_terminates_is_not_resent():
    rule = {"when": {"http_status": 429}, "status": "rate_limited", "terminate": True}
    outcome = outcome_of(429, rule)
    assert (outcome.terminate, outcome.may_resend) == (True, False)
    assert "again" not in outcome.next_action


def test_a_rule_can_count_an_error_as_success():
    outcome = outcome_of(404, {"when": {"http_status": 404}, "status": "ok"}, body=b"<h1>No</h1>")
    assert (outcome.status, outcome.executed, outcome.result) == ("ok", "yes", None)
    assert "404" in outcome.message


def test_the_first_rule_whose_conditions_all_hold_wins_over_the_usual_reading():
    outcome = outcome_of(
        429,
        {"when": {**WHEN_REFUSED, "http_status": 200}, "status": "not_found"},
        {"when": WHEN_REFUSED, "status": "conflict"},
        {"when": {"http_status": 429}},
        body=REFUSED,
    )
    assert outcome.status == "conflict"


@pytest.mark.parametrize(
    ("condition", "body", "matches"),
    [
        ({"equals": 20}, b'{"a": 20.0}', True),
        ({"equals": 0.1}, b'{"a": 0.10}', True),
        ({"equals": Decimal("20.0")}, b'{"a": 20}', True),
        ({"equals": {"b": [0.1]}}, b'{"a": {"b": [0.10]}}', True),
        ({"equals": 20}, b'{"a": "20"}', False),
        ({"equals": False}, b'{"a": 0}', False),
        ({"equals": 1}, b'{"a": true}', False),
        ({"equals": None}, b'{"a": null}', True),
        ({"equals": None}, b"{}", False),
        ({}, b'{"a": "anything"}', True),
        ({}, b'{"a": null}', False),
        ({}, b"not json", False),
    ],
)
def test_values_compare_as_json_does(condition, body, matches):
    outcome = outcome_of(200, {"when": {"pointer": "/a", **condition}}, body=body)
    assert (outcome.status == "tool_error") == matches
