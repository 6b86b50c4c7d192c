"""What an owner's rules do to a call."""

import pytest

from tests.support.simulated_project import HELD, SimulatedProject, schema
from tests.support.simulated_run import Failure

QUERY = {
    "tier": "mutation",
    "rules": {
        "reads": {"when": "sql_kind(args.sql) == 'read'", "tier": "read_only"},
        "schema": {"when": "sql_kind(args.sql) in ['schema', 'other']", "then": "hold"},
    },
}
OUTSIDE_MAIL = {
    "when": "tool.tier == 'communication' && ['to', 'cc', 'bcc'].exists(f, f in args "
    "&& args[f] != null && email_domains(args[f]).exists(d, d != 'example.com'))",
    "then": "hold",
    "message": "Mail that leaves the company needs a second look.",
}


def above(n, **rule):
    return {"when": f"args.n > {n}", **rule}


def with_rules(policy=None, tier="mutation", **rules):
    return SimulatedProject(policy, act={"tier": tier, "rules": rules})


def test_holds_are_asked_at_once_and_a_refusal_beats_them():
    project = with_rules(
        big=above(1, then="hold"),
        bigger=above(2, then="hold", message="Mind the size."),
        huge=above(3, then="refuse", next_action="Ask for less."),
    )

    free, held, refused = (project.call("act", {"n": n}) for n in (1, 3, 4))

    assert (free.status, free.rules) == ("ok", ())
    assert (held.status, held.rules) == (HELD, ("big", "bigger"))
    assert "Mind the size." in held.message
    assert (refused.status, refused.rules) == ("forbidden", ("huge",))
    assert refused.next_action == "Ask for less."
    assert project.decide(held, approve=True).status == "ok"


@pytest.mark.parametrize(
    ("arguments", "tier"),
    [
        ({"n": 0, "m": 0}, "mutation"),
        ({"n": 1, "m": 0}, "read_only"),
        ({"n": 1, "m": 1}, "admin"),
        ({"m": 0}, "mutation"),
        ({"n": 1}, "admin"),
    ],
)
def test_the_riskiest_tier_wins_and_doubt_never_lowers_it(arguments, tier):
    project = with_rules(
        low=above(0, tier="read_only"), high={"when": "args.m > 0", "tier": "admin"}
    )

    assert project.record(project.call("act", arguments)).tier == tier


def test_one_tool_serves_reads_and_holds_what_changes_the_schema():
    project = SimulatedProject(query=QUERY)
    read, write = {"sql": "SELECT 1"}, {"sql": "DELETE FROM t WHERE id = 1"}
    hidden = {"sql": "SELECT 1 /* harmless */; DROP TABLE t"}

    as_reader = project.statuses("query", read, write, hidden, {}, tiers=frozenset({"read_only"}))
    as_writer = project.statuses("query", write, write, hidden, agent="b")

    assert as_reader == ["ok", "forbidden", "forbidden", "forbidden"]
    assert as_writer == ["ok", "duplicate", HELD]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ({"to": "Ann <ann@EXAMPLE.com>", "cc": None}, "ok"),
        ({"to": ["ann@example.com"], "bcc": []}, "ok"),
        ({"to": "ann@example.com", "cc": ""}, "ok"),
        ({"to": "ann@example.com", "body": "long " * 50_000, "score": 1}, "ok"),
        ({"to": '"ann@example.com" <eve@evil.test>'}, HELD),
        ({"to": "ann@example.com", "bcc": ["bob@example.com", "eve@example.com.evil.test"]}, HELD),
        ({"to": {"email": "eve@evil.test"}}, HELD),
        ({"to": "ann@example.com", "BCC": "eve@evil.test"}, "invalid_arguments"),
        ({"to": "ann@example.com", "cc[]": "eve@evil.test"}, "invalid_arguments"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_rule_in_policy_reads_addresses_as_a_mail_server_would(arguments, status):
    project = SimulatedProject(
        {"rules": {"outside_mail": OUTSIDE_MAIL}},
        send={"tier": "communication"},
        search={"tier": "read_only"},
    )

    assert project.call("send", arguments).status == status
    assert project.call("search", arguments).status == "ok"


def test_a_name_that_the_schema_has_is_not_taken_for_another():
    rules = {"r": {"when": "has(args.id) && args.id == 1", "then": "refuse"}}
    project = SimulatedProject(
        act={"tier": "mutation", "input_schema": schema(ID="integer"), "rules": rules}
    )

    assert project.statuses("act", {"ID": 1}, {"Id": 1}) == ["ok", "invalid_arguments"]


def test_a_rule_can_ask_what_the_run_has_done():
    rules = {"test_first": {"when": "!('test' in run.succeeded)", "then": "refuse"}}
    project = SimulatedProject(test={"tier": "compute"}, ship={"tier": "mutation", "rules": rules})

    project.call("test", {}, reply=Failure("2 failed"))
    too_early = project.call("ship", {})
    project.call("test", {"again": True})

    assert too_early.status == project.call("ship", {}, run="another").status == "forbidden"
    assert project.call("ship", {}).status == "ok"


@pytest.mark.parametrize("rule", [{"then": "refuse"}, {"then": "hold"}, {"tier": "admin"}])
def test_a_rule_in_shadow_mode_only_records(rule):
    project = with_rules(trial=above(0, mode="shadow", **rule))

    answer = project.call("act", {"n": 1})

    assert (answer.status, answer.rules) == ("ok", ())
    assert [stop.rule for stop in project.record(answer).shadow] == ["trial"]


def test_policys_shadow_mode_lifts_no_rule():
    project = with_rules({"mode": "shadow"}, no=above(0, then="refuse"))

    assert project.call("act", {"n": 1}).status == "forbidden"


def test_a_tool_cannot_hide_policys_rule_under_the_same_name():
    policy = {"rules": {"big": above(1, then="refuse")}}

    assert with_rules(policy, big=above(9, then="hold")).call("act", {"n": 2}).status == "forbidden"


def test_a_rule_in_policy_can_ask_whether_there_is_an_amount():
    large = {"when": "has(money.amount) && money.amount > 1000", "then": "refuse"}
    project = SimulatedProject(
        {"rules": {"large": large}},
        pay={"tier": "financial", "spend": {"amount": "/amount"}},
        search={"tier": "read_only"},
    )
    amounts = ({"amount": amount} for amount in (5, 1001, "12345678901234567.89"))

    assert project.call("search", {}).status == "ok"
    assert project.statuses("pay", *amounts) == ["ok", "forbidden", "forbidden"]
