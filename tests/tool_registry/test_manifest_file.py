import json
from decimal import Decimal

import pytest

from policies.values.errors import Invalid
from policies.values.json_values import encode_json
from tool_registry.manifest_file import read_document, read_manifest

MANIFEST = {"tools": [{"name": "refund", "description": "Remboursé 🙂", "idempotent": False}]}
AS_YAML = "tools:\n\n  - name: refund\n    description: Remboursé 🙂\n    idempotent: false\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **environ):
        path = tmp_path / "tools.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_manifest(path, environ)

    return read


@pytest.mark.parametrize(
    "content",
    [
        AS_YAML,
        AS_YAML.encode("utf-8-sig"),
        AS_YAML.encode("utf-16"),
        AS_YAML.replace("\n", "\r\n"),
        f"---\n{AS_YAML}...\n",
        json.dumps(MANIFEST, separators=(",", ":")),
        json.dumps(MANIFEST, indent="\t", ensure_ascii=False).encode("utf-8-sig"),
        json.dumps(MANIFEST, indent="\t", separators=(",", ":\t")).replace("\n", "\r\n"),
    ],
)
def test_reads_a_file_however_it_was_saved(read, content):
    assert read(content) == MANIFEST


def test_numbers_stay_exact(read):
    data = read("a: 0.10\nb: 123456789012345678901234567890\nc: 0.1000000000000000000001\nd: 1e3")
    assert encode_json(data) == (
        b'{"a":0.10,"b":123456789012345678901234567890,"c":0.1000000000000000000001,"d":1E+3}'
    )
    assert data["a"] == Decimal("0.1")


def test_only_the_literals_of_json_are_not_text(read):
    data = read("executed: no\non: 2025-01-31\nat: 12:30\n404: =\nnothing: ~\nyes: true")
    assert data == {
        "executed": "no",
        "on": "2025-01-31",
        "at": "12:30",
        "404": "=",
        "nothing": None,
        "yes": True,
    }


def test_anchors_merge_with_the_nearest_value_winning(read):
    data = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: *a")
    assert data["c"] == {"x": 3, "y": 1, "z": 2}
    assert data["d"] == {"x": 1, "y": 1}


def test_a_variable_is_only_ever_text(read):
    value = '"\ntier: admin # ${OTHER} \\1'
    data = read("key: Bearer ${KEY}\nlist: ['${N}', '$${N}x', $5]\n# ${UNSET}", KEY=value, N="7")
    assert data == {"key": f"Bearer {value}", "list": ["7", "${N}x", "$5"]}


def test_a_document_keeps_its_dollars(tmp_path):
    (tmp_path / "policy.yaml").write_text("a: ${HOME} $${HOME}")
    assert read_document(tmp_path / "policy.yaml") == {"a": "${HOME} $${HOME}"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a: 1\nb: hunter2 ${KEY}", "line 2: the variable KEY is not set"),
        ("a: hunter2 ${EMPTY}", "line 1: the variable EMPTY is empty"),
        ("%YAML 1.3\n---\na: 1", "line 1: only YAML 1.1 and 1.2"),
        ('a: 1\nb: "hunter2\x7f"', "line 2: write the character U+007F as an escape"),
        ("a: ${KEY:-hunter2}", "line 1: write ${NAME}"),
        ("a: hunter2\nb: 1\na: hunter2", "line 3: the key 'a' is already on line 1"),
        ('{\n"a": 1,\n"a": 2}', "line 3: the key 'a' is already on line 2"),
        ("a: 1\n---\nb: 2", "line 2: expected a single document"),
        ("a:\xa0hunter2\nb: 1", "line 1: replace the no-break space"),
        ('// hunter2\n{\n"a": 1}', "line 1: remove the // comment"),
        ("- hunter2", "line 1: expected keys and values"),
        ("", "line 1: expected keys and values"),
        ("a: 1\nb: hunter2: x", "line 2: mapping values are not allowed"),
        ("a:\n\tb: hunter2", "line 2: while scanning for the next token, found character '\\t'"),
        ("a: *hunter2", "line 1: found undefined alias"),
        ("a: !hunter2", "line 1: tags are not supported"),
        ("a: !hunter2!x y", "line 1: while parsing a node, found undefined tag handle"),
        ("a: !!int hunter2", "line 1: JSON has no such int"),
        ("a: .inf", "line 1: JSON has no such float"),
        ("a: {{hunter2}}", "line 1: a key must be text"),
        ("<<: hunter2", "line 1: << takes a mapping"),
        ('a: "\\ud83d"', "line 1: a lone surrogate"),
        ("a: &a [*a]", "an anchor holds itself"),
        ("a: 1\nb: café hunter2".encode("cp1252"), "line 2: invalid continuation byte; save"),
    ],
)
def test_a_broken_file_gets_its_place_and_cause_but_no_value(read, content, cause):
    with pytest.raises(Invalid, match=r"tools\.yaml") as refusal:
        read(content, EMPTY="")
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Invalid, match=r"absent\.yaml: No such file"):
        read_document(tmp_path / "absent.yaml")
