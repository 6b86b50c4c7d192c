"""A program written against any release keeps working."""

import json
import re
from copy import deepcopy

import pytest

from tests.compatibility.messages import messages
from tests.compatibility.promises import accepted, breaks, returned
from tests.compatibility.release import releases
from tests.compatibility.surfaces import SURFACES

# A threshold comes back as a map by currency only to those who have registered it as one.
ECHOED = re.compile(r".* answer\S*\.spend\.(approve_above|max_per_\w+) now demands: object")
# A request may now leave these out, and its schema is an answer's too. Answers still have them.
STILL_GIVEN = re.compile(r".* answer\S*\.oauth no longer offers: always the field \w+")
BODY = {
    "type": "object",
    "required": ["name"],
    "properties": {
        "name": {"type": "string", "maxLength": 64},
        "tier": {"enum": ["read_only", "admin"], "default": "admin"},
        "rows": {"type": "array", "items": {"$ref": "#/$defs/Row"}},
    },
    "$defs": {"Row": {"type": "object", "properties": {"amount": {"type": "number"}}}},
}


@pytest.mark.parametrize("release", releases(), ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", SURFACES)
def test_nothing_that_a_release_offered_has_changed(release, name):
    released = json.loads((release / f"{name}.json").read_bytes())

    assert released
    found = breaks(released, SURFACES[name]())
    assert [
        each for each in found if not (ECHOED.fullmatch(each) or STILL_GIVEN.fullmatch(each))
    ] == []


async def test_nor_has_what_it_sent(project):
    now = await messages(project)
    files = [file for release in releases() for file in release.glob("messages.json")]

    assert files
    assert [each for file in files for each in breaks(json.loads(file.read_bytes()), now)] == []


@pytest.mark.parametrize(
    ("path", "value", "breaks_a_request", "breaks_an_answer"),
    [
        ("properties/note", {"type": "string"}, False, False),
        ("properties", {"name": BODY["properties"]["name"]}, True, True),
        ("required", ["name", "tier"], True, False),
        ("required", [], False, True),
        ("properties/name/type", ["string", "null"], False, True),
        ("properties/name/maxLength", 32, True, False),
        ("properties/name/maxLength", 128, False, False),
        ("properties/name/pattern", "^a", True, False),
        ("properties/name/enum", ["a"], True, False),
        ("properties/tier/enum", ["admin"], True, True),
        ("properties/tier/enum", ["read_only", "admin", "compute"], False, False),
        ("properties/tier/default", "read_only", True, False),
        ("$defs/Row/properties/amount/type", "integer", True, False),
        ("$defs/Row/properties/amount/type", "string", True, True),
    ],
)
def test_a_break_is_told_from_an_addition(path, value, breaks_a_request, breaks_an_answer):
    changed = holder = deepcopy(BODY)
    *steps, last = path.split("/")
    for step in steps:
        holder = holder[step]
    holder[last] = value

    found = [
        breaks(read("body", BODY, BODY), read("body", changed, changed))
        for read in (accepted, returned)
    ]

    assert list(map(bool, found)) == [breaks_a_request, breaks_an_answer]
