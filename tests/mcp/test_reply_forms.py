"""Replies that are no JSON in UTF-8, their headers, and schemas that vendors refuse."""

import json
from base64 import b64decode

import jsonschema
import pytest

from policies.values.listed_schemas import for_vendors
from policies.values.schemas import ArgumentSchema
from tests.mcp.wire import envelope
from tests.support.upstream import reply

BYTES, TEXT = bytes(range(256)), {"type": "string"}
NEXT = '<https://api.example.com/items?page=2>; rel="next"'


async def answering(
    project, content_type, body=b"", status=200, tier="read_only", headers=None, **fields
):
    given = {"Content-Type": content_type, **(headers or {})}
    project.upstream.script("/get", reply(status, body=body, headers=given))
    await project.tool("get", tier, **fields)


@pytest.mark.parametrize(
    ("content_type", "body", "block"),
    [
        ("image/png", BYTES, "image"),
        ("audio/wav", BYTES, "audio"),
        ("image/tiff", BYTES, "resource"),
        ("application/pdf; charset=ISO-8859-1", b"%PDF-1.4 all in ASCII", "resource"),
        ("application/zip", BYTES, "resource"),
        ("application/octet-stream", b"\0\1\2", "resource"),
        ("application/x-unheard-of", BYTES, "resource"),
    ],
)
async def test_a_file_comes_back_as_its_bytes(project, mcp, content_type, body, block):
    await answering(project, content_type, body)
    kind = content_type.partition(";")[0]

    result = (await project.call("get"))["result"]
    [content] = (await mcp.call("get"))["content"]

    assert (result["media_type"], b64decode(result["base64"])) == (kind, body)
    held = content.get("resource", content)
    assert (content["type"], held["mimeType"]) == (block, kind)
    assert b64decode(held.get("data") or held["blob"]) == body


async def test_a_file_that_is_too_large_is_not_passed_off_in_part(project):
    await answering(project, "application/zip", BYTES * 2**16)

    answer = await project.call("get")

    assert (answer["result"], "cut off" in answer["message"]) == (None, True)


@pytest.mark.parametrize(
    ("content_type", "body", "result"),
    [
        ("text/csv; charset=ISO-8859-1", "café;1".encode("latin-1"), "café;1"),
        ('text/plain; charset="Shift_JIS"', "東京".encode("shift_jis"), "東京"),
        ("application/json; charset=utf-16", '{"a": "é"}'.encode("utf-16"), {"a": "é"}),
        ("text/plain; charset=no-such", "é".encode(), "é"),
        ("application/octet-stream", b'{"a": 1}', {"a": 1}),
        ("image/svg+xml", b"<svg/>", "<svg/>"),
    ],
)
async def test_text_is_decoded_as_declared(project, content_type, body, result):
    await answering(project, content_type, body)

    answer = await project.call("get")

    assert (answer["result"], answer["message"]) == (result, None)


async def test_a_loss_to_an_undeclared_charset_is_told(project):
    await answering(project, "text/csv", "café".encode("latin-1"))

    assert "charset" in (await project.call("get"))["message"]


async def test_a_secret_is_found_in_any_charset(project):
    key = {"headers": {"X-Key": "s3cret-value"}}
    await answering(
        project, "text/plain; charset=utf-16", "Key s3cret-value".encode("utf-16"), upstream=key
    )

    assert (await project.call("get"))["result"] == "Key [redacted]"


async def test_a_location_reaches_the_model_and_whoever_asks_again(project, mcp):
    headers = {"location": "/jobs/7", "Set-Cookie": "id=1", "X-Job": "7", "Server": "x"}
    await answering(
        project,
        "text/plain",
        status=202,
        tier="mutation",
        headers=headers,
        upstream={"reply_headers": ["X-Job"]},
    )

    first, replayed = [await project.call("get", key="k") for _ in range(2)]
    twin, stored = await project.call("get"), await project.get(f"/v1/calls/{first['call_id']}")
    over_mcp = await mcp.call("get", {"n": 2})

    assert twin["status"] == "duplicate"
    for each in (first, replayed, twin, stored, envelope(over_mcp)):
        assert each["headers"] == {"Location": "/jobs/7", "X-Job": "7"}
    assert "nothing to show" not in first["next_action"]
    assert "/jobs/7" in over_mcp["content"][-1]["text"]


async def test_a_pages_link_reaches_a_model_that_sees_only_structured_content(project, mcp):
    headers = {"Link": NEXT, "x-total-count": "40"}
    await answering(
        project,
        "application/json",
        b'{"items": []}',
        headers=headers,
        output_schema={"type": "object"},
    )

    result = await mcp.call("get")

    assert json.loads(result["content"][-1]["text"]) == {
        "headers": {"Link": NEXT, "X-Total-Count": "40"}
    }
    assert NEXT in result["structuredContent"]["tiergate_notice"]


async def test_no_cookie_can_be_asked_for(project):
    tool = {
        "tier": "read_only",
        "upstream": {"url": project.upstream.url, "reply_headers": ["set-cookie"]},
    }

    assert (await project.request("PUT", "/v1/tools/get", project.admin, tool)).code == 422


async def test_a_redacted_or_erased_value_leaves_the_headers_too(project):
    fields = {"redact": ["/card"], "labels": {"customer": "args.customer"}}
    await answering(
        project, "text/plain", tier="mutation", headers={"Location": "/cus_1234/42424242"}, **fields
    )
    answer = await project.call("get", {"card": "42424242", "customer": "cus_1234"})
    assert "42424242" not in answer["headers"]["Location"]

    await project.post(
        "/v1/erasures", project.admin, {"label": "customer:cus_1234"}, headers={"Prefer": "wait=20"}
    )

    assert (await project.get(f"/v1/calls/{answer['call_id']}"))["headers"] == {}


BY_ID_OR_NAME = {
    "type": "object",
    "properties": {"shop": TEXT},
    "required": ["shop"],
    "anyOf": [
        {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
        {"properties": {"$name": TEXT}, "required": ["$name"]},
    ],
}


async def test_vendors_get_a_flat_schema_and_calls_are_held_to_the_original(project, mcp, upstream):
    await project.tool("find", "read_only", input_schema=BY_ID_OR_NAME)

    schema = (await mcp.tools())["find"]["inputSchema"]
    [for_anthropic] = (await project.get("/v1/tools?format=anthropic", project.agent))["items"]

    assert schema == for_anthropic["input_schema"]
    assert (list(schema["properties"]), schema["required"]) == (["shop", "id", "name"], ["shop"])
    assert schema["description"] == "Give one of: id; name."
    assert (await mcp.tools(path="/mcp?schemas=original"))["find"]["inputSchema"] == BY_ID_OR_NAME
    assert (await project.call("find", {"shop": "a"}))["status"] == "invalid_arguments"
    assert (await project.call("find", {"shop": "a", "name": "b", "$name": "c"}))[
        "status"
    ] == "invalid_arguments"
    await project.call("find", {"shop": "a", "name": "b"})
    assert [seen.json for seen in upstream.requests] == [{"shop": "a", "$name": "b"}]


def kind(name, **properties):
    properties = {"kind": {"const": name}, **properties}
    return {"properties": properties, "required": list(properties), "additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "valid"),
    [
        (
            {"oneOf": [kind("card", n=TEXT), kind("bank", n={"type": "integer"})]},
            [{"kind": "card", "n": "1"}, {"kind": "bank", "n": 1}],
        ),
        (
            {
                "$ref": "#/$defs/A",
                "$defs": {"A": {"allOf": [kind("a"), {"not": {"required": ["b"]}}]}},
            },
            [{"kind": "a"}],
        ),
        (
            {"anyOf": [kind("a", x=TEXT), kind("b", y={"$ref": "#/anyOf/0/properties/x"})]},
            [{"kind": "b", "y": "1"}],
        ),
        ({"anyOf": [kind("a", x=TEXT), {"required": ["y"]}]}, [{"kind": "a", "x": "1"}, {"y": 1}]),
        (
            {
                "anyOf": [True, {"$ref": "#/$defs/A"}],
                "$defs": {"A": {"anyOf": [{"$ref": "#/$defs/A"}, kind("a")]}},
            },
            [{}],
        ),
    ],
)
def test_a_flat_schema_has_no_choice_at_its_root_and_takes_what_the_original_does(schema, valid):
    flat = for_vendors(ArgumentSchema(schema), aliased=True)

    assert flat.keys().isdisjoint({"anyOf", "oneOf", "allOf", "$ref", "not"})
    assert "kind" in flat["properties"]
    assert all(map(ArgumentSchema(flat).compile().accepts, valid))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
async def test_json_that_is_labelled_latin_1_keeps_its_accents(project, encoding):
    body = '{"name": "Zoë"}'.encode(encoding)
    await answering(project, "application/json;charset=ISO-8859-1", body)

    assert (await project.call("get"))["result"] == {"name": "Zoë"}


def test_a_reference_to_an_aliased_field_still_leads_to_it():
    fields = {"$filter": TEXT, "other": {"$ref": "#/properties/$filter"}}
    listed = for_vendors(ArgumentSchema({"type": "object", "properties": fields}), aliased=True)

    validator = jsonschema.Draft202012Validator(listed)
    assert [validator.is_valid({"other": value}) for value in ("a", 1)] == [True, False]
