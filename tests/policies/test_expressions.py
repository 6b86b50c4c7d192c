"""Expressions as owners write them: what is refused when saved, and what they give on a call."""

from decimal import Decimal

import pytest

from policies.values.errors import Invalid
from tests.support.simulated_project import SimulatedProject, schema

ORDER = {
    "n": 5,
    "price": Decimal("9.99"),
    "name": "Zoë 😀",
    "none": None,
    "headers": {"x-id": 2},
    "items": [{"sku": "gift-1", "tags": ["a"]}, {"sku": "mug", "tags": []}],
}


def with_rule(when, **tool):
    rules = {"r": {"when": when, "then": "refuse"}}
    return SimulatedProject(act={"tier": "mutation", "rules": rules, **tool})


def judged(when, arguments):
    answer = with_rule(when).call("act", arguments)
    if answer.status == "ok":
        return False
    assert (answer.status, answer.rules) == ("forbidden", ("r",))
    return "in doubt" if "could not be checked" in answer.message else True


@pytest.mark.parametrize(
    "when",
    [
        "args.n > 4.5 && args.price > 9 && args.n == 5.0",
        "double(args.n) * double(args.price) > 49.0",
        "{'a': args.n}['a'] == 5 && {} == {}",
        "args.headers['x-id'] == 2 && !has(args.headers.other)",
        "args.items.exists(tool, tool.sku == 'mug')",
        "args.items.exists(i, i.tags.exists(i, i == 'a'))",
        "args.items.all(args, has(.args.n) && .args.n == 5)",
        "args.items.map(i, i.sku).filter(s, s.startsWith('gift-')).size() == 1",
        "['n', 'm'].exists(f, f in args && args[f] == 5)",
        "args.name.size() == 5 && args.name.substring(4) == '😀'",
        "has(args.none) && type(args.none) == null_type",
        "tool.name == 'act' && tool.tier == 'mutation' && call.id != ''",
        "caller.sub == 'a' && caller.on_behalf_of == null && size(caller.groups) == 0",
        "has(run.succeeded) && !('login' in run.succeeded)",
        "size(run) == 4",
    ],
)
def test_a_condition_and_its_opposite_are_both_understood(when):
    assert (judged(when, ORDER), judged(f"!({when})", ORDER)) == (True, False)


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("args.amount > 5", {}),
        ("args.amount > 5", {"amount": "1"}),
        ("args.path.endsWith('.key')", {"path": "id.txt\0.key"}),
        ("has(args.force)", {"force\0": True}),
        ("args.id == 1", {"id": 10**30}),
        ("args.flag", {"flag": "yes"}),
        ("url_host(args.url) != 'example.com'", {"url": "not a url"}),
        ("args.l.exists(a, args.l.exists(b, a + b < 0))", {"l": list(range(500))}),
        ("args.l.exists(a, a in args.m)", {"l": [1] * 5000, "m": [2] * 5000}),
        ("[args.m].exists(m, args.l.exists(a, a in m))", {"l": [1] * 5000, "m": [2] * 5000}),
        ("args.l.exists(m, m.exists(a, a + 1 in m))", {"l": [[2] * 5000]}),
        ("args.l.exists(a, a < 0)", {"l": [1] * 30_000}),
        ("args.text.contains('x')", {"text": "a" * (2**20 + 1)}),
    ],
)
def test_a_condition_that_fails_applies(when, arguments):
    assert judged(when, arguments) == "in doubt"


@pytest.mark.parametrize(
    "when",
    [
        "args.orders.exists(o, o.lines.exists(line, line.count > o.most))",
        "['gift', 'cash'].exists(word, args.orders.exists(o, o.title.contains(word)))",
    ],
)
def test_nested_loops_over_an_ordinary_call_are_within_the_budget(when):
    order = {"title": "Mugs for the office", "most": 5, "lines": [{"count": 1, "sku": "mug"}] * 10}

    assert judged(when, {"orders": [order] * 50}) is False


def test_a_loop_over_a_shells_words_costs_by_how_many_there_are():
    when = "shell_commands(args.s).exists(c, c.exists(word, args.s.contains(word + '!')))"
    long_word = f"echo {'a' * 40_000}"

    assert judged(when, {"s": long_word}) is False
    assert judged(when, {"s": long_word + " b" * 95}) == "in doubt"


def test_what_a_condition_does_not_need_cannot_make_it_fail():
    assert judged("args.n > 5", {"n": 1, "blob": "\0" * 10, "id": 10**30}) is False
    assert judged("args.n > 5 && args.missing", {"n": 1}) is False


@pytest.mark.parametrize(
    ("when", "complaint"),
    [
        ("tool.teir == 'admin'", "line 1, column 5: there is no `tool.teir`; did you mean"),
        (
            "'😀ë' == args.s ||\r\n  caller.group == 1",
            "line 2, column 9: there is no `caller.group`",
        ),
        ("'😀ë' == arg.s", "line 1, column 12: undeclared reference to 'arg.s'"),
        ("args.n >", "line 1, column 9: Syntax error"),
        ("", "line 1, column 1"),
        ("tool.tier == 'Financial'", "a tier is one of"),
        ("sql_kind(args.sql) == 'select'", "`sql_kind` gives one of read, write, schema, other"),
        ("sql_kind(args.sql, 'mysql') in ['schema', 'ddl']", "`sql_kind` gives one of"),
        ("'other' == shell_kind(args.command)", "`shell_kind` gives one of read, write"),
        ("sql_kind(args.sql, 'postgress') == 'read'", "a dialect is one of"),
        ("labels.customer == 'c'", "there is no `labels.customer`"),
        ("money.amount > 1", "without a `spend.amount`"),
        ("result.ok", "not known yet"),
        ("size(args)", "it must give a bool"),
        ("(" * 100 + "true" + ")" * 100, "limit"),
        ("true || " * 500 + "true", "4,000 characters"),
    ],
)
def test_a_mistake_is_refused_with_its_field_and_place(when, complaint):
    with pytest.raises(Invalid, match=r"^rules\.r\.when: ") as refusal:
        with_rule(when)

    assert complaint in str(refusal.value)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"rules": {"r": {"when": "'a' in run.called", "tier": "admin"}}}, "run.called"),
        ({"spend": {"amount": "args.amount * 0.01"}}, "only integer arithmetic"),
        ({"spend": {"amount": "amount"}}, "a JSON pointer starts with /"),
        ({"set": {"/source": "web"}}, "a fixed text needs quotes"),
        ({"set": {"/a": "1"}, "upstream": {"kind": "local"}}, "runs its own arguments"),
        ({"limits": {"l": {"per": ["user"], "max_calls": 1}}}, "no label `user`"),
        ({"lookups": {"c": {"tool": "nothing"}}}, "nothing is not a registered tool"),
        ({"lookups": {"c": {"tool": "act"}}}, "must be `read_only`"),
        ({"lookups": {"c": {"tool": "x", "arguments": {"a": "lookups.c.a"}}}}, "its own result"),
        ({"rules": {"r": {"when": "true", "than": "hold"}}}, "than"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(fields, complaint):
    with pytest.raises(Invalid, match=complaint):
        SimulatedProject(act={"tier": "mutation", **fields})


def test_saving_warns_of_an_argument_that_the_schema_lacks_or_leaves_untyped():
    typed = schema(amount="number", force={})

    (lacking,) = with_rule("args.amont > 5", input_schema=typed).warnings
    (untyped,) = with_rule("args.force == true", input_schema=typed).warnings

    assert lacking == "act: rules.r.when: `args.amont` is not in the tool's schema"
    assert "`args.force` has no type" in untyped
    assert with_rule("args.amount == 5 && args.force != null", input_schema=typed).warnings == []


def test_saving_warns_of_an_expression_inside_a_value_that_stands_for_itself():
    fills = {"/metadata": {"calls": ["call.id"]}, "/expand": ["customer.name"]}

    (warning,) = SimulatedProject(act={"tier": "mutation", "set": fills}).warnings

    assert warning.startswith("act: set./metadata: `call.id` is sent as it is written")


def test_saving_warns_of_a_misspelt_tool_in_policy():
    policy = {"rules": {"r": {"when": "tool.name in ['refnud', 'pay', 'Bash']", "then": "hold"}}}
    tool = {"tier": "mutation"}

    assert SimulatedProject(policy, refund=tool, pay=tool).warnings == [
        "policy.rules.r.when: there is no `refnud`; did you mean `refund`?"
    ]


def test_saving_warns_of_a_rule_in_policy_that_fails_on_every_call_to_a_tool():
    def warnings(when):
        pay = {"tier": "financial", "spend": {"amount": "/amount"}}
        policy = {"rules": {"large": {"when": when, "then": "hold"}}}
        return SimulatedProject(policy, pay=pay, search={"tier": "read_only"}).warnings

    (warning,) = warnings("money.amount > 5")

    assert warning.startswith("search: policy.rules.large.when: this tool has no `money.amount`")
    assert warnings("has(money.amount) && money.amount > 5") == []
    assert warnings("tool.tier == 'financial' && money.amount > 5") == []
