"""Arguments that fail their schema are mended only where there is exactly one reading."""

from decimal import Decimal

import pytest

from policies.preparation.repair import repair
from policies.values.errors import Invalid
from policies.values.schemas import ArgumentSchema
from tests.support.simulated_project import SimulatedProject, schema


def optional(node):
    return {"anyOf": [node, {"type": "null"}], "default": None}


def kind(name, **fields):
    return schema(kind={"const": name}, **fields) | {"required": ["kind"]}


LINE = {"$ref": "#/$defs/Line"}
# As pydantic writes them.
SEARCH = ArgumentSchema(
    schema(
        limit={"type": "integer", "minimum": 1},
        price="number",
        exact="boolean",
        code="string",
        tags={"type": "array", "items": {"type": "string"}},
        size={"enum": [10, 20]},
        cursor=optional({"type": "integer"}),
        either={"type": ["integer", "string"]},
        line={"allOf": [LINE]},
        lines=optional({"type": "array", "items": LINE}),
        pet={"oneOf": [kind("cat", lives="integer"), kind("dog", lives="string", age="integer")]},
        counts={"type": "object", "additionalProperties": {"type": "integer"}},
    )
    | {"$defs": {"Line": schema(n="integer", memo="string") | {"required": ["n"]}}}
)


@pytest.mark.parametrize(
    ("given", "mended", "pointers"),
    [
        ({"tags": '["a", "b"]', "limit": "5"}, {"tags": ["a", "b"], "limit": 5}, "/limit /tags"),
        ({"limit": None, "cursor": None}, {"cursor": None}, "/limit"),
        ({"price": "-0.10"}, {"price": Decimal("-0.10")}, "/price"),
        ({"exact": "false", "code": "007"}, {"exact": False, "code": "007"}, "/exact"),
        ({"size": "20", "either": "5"}, {"size": 20, "either": "5"}, "/size"),
        ({"cursor": "7"}, {"cursor": 7}, "/cursor"),
        ({"line": {"n": "1", "memo": None}}, {"line": {"n": 1}}, "/line/memo /line/n"),
        ({"lines": '[{"n": "2"}]'}, {"lines": [{"n": 2}]}, "/lines /lines/0/n"),
        ({"lines": ['{"n": 2}']}, {"lines": [{"n": 2}]}, "/lines/0"),
        (
            {"pet": {"kind": "dog", "lives": "1", "age": "3"}},
            {"pet": {"kind": "dog", "lives": "1", "age": 3}},
            "/pet/age",
        ),
        (
            {"counts": {"7": "1", "a/b": "2"}},
            {"counts": {"7": 1, "a/b": 2}},
            "/counts/7 /counts/a~1b",
        ),
        ({"code": "[1]", "cursor": None}, {"code": "[1]", "cursor": None}, ""),
    ],
)
def test_what_has_one_reading_is_mended(given, mended, pointers):
    assert repair(SEARCH, given) == (mended, pointers.split())


@pytest.mark.parametrize(
    "given",
    [
        *({"limit": text} for text in ("1,500", "2.5", "1.000", "007", "", "five", "0", "\u0665")),
        *({"tags": text} for text in ("a", "a, b", "['a']", '["a"', "[1]")),
        {"exact": "yes"},
        {"exact": 1},
        {"price": "NaN"},
        {"code": 7},
        {"tags": ["a", None]},
        {"line": {"n": None}},
        {"line": '{"n": 1, "n": 2}'},
    ],
    ids=str,
)
def test_what_has_none_or_two_stays_refused(given):
    with pytest.raises(Invalid, match=next(iter(given))):
        repair(SEARCH, given)


def test_hundreds_of_faults_are_mended_in_a_copy_and_thousands_are_refused():
    given = {"lines": [{"n": "1"} for _ in range(500)]}

    assert repair(SEARCH, given)[0] == {"lines": [{"n": 1}] * 500}
    assert given == {"lines": [{"n": "1"}] * 500}
    with pytest.raises(Invalid):
        repair(SEARCH, {"lines": [{"n": "1"}] * 5000})


def test_rules_and_twins_go_by_the_mended_arguments():
    rules = {"many": {"when": "args.n > 10", "then": "refuse"}}
    project = SimulatedProject(
        send={"tier": "communication", "input_schema": schema(n="integer"), "rules": rules}
    )

    first = project.call("send", {"n": "5"})

    assert (first.status, first.repaired) == ("ok", ("/n",))
    assert project.statuses("send", {"n": 5}, {"n": "11"}) == ["duplicate", "forbidden"]


@pytest.mark.parametrize("how", [{"policy": {"repair": False}}, {"upstream": {"kind": "local"}}])
def test_repair_can_be_off_and_is_for_a_local_tool(how):
    project = SimulatedProject(
        find={"tier": "read_only", "input_schema": schema(n="integer"), **how}
    )

    assert project.call("find", {"n": "5"}).status == "invalid_arguments"
