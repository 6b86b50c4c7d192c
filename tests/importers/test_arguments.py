"""An operation's parameters and body become arguments, and reach the wire as described."""

import json
from urllib.parse import unquote

import pytest

from policies.values.errors import Invalid
from tests.importers.conftest import BASE

TEXT = {"type": "string"}
LIST = {"type": "array", "items": TEXT}
OBJECT = {"type": "object", "properties": {"a": TEXT}}
FORM = "application/x-www-form-urlencoded"


def body(schema, media_type="application/json", **media):
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema, **media}}}}


def field(importer, schema, **document):
    return importer.operation("POST /x", body({"properties": {"v": schema}}), **document)


def test_one_name_in_four_places_gives_four_arguments(importer):
    parameters = [{"name": "id", "in": at, "schema": TEXT} for at in ("query", "header", "path")]
    operation = {"parameters": parameters, **body({"properties": {"id": TEXT}})}
    request = importer.operation("PUT /pets/{id}", operation).request(
        {"id": "p", "query_id": "q", "header_id": "h", "body_id": "b"}
    )
    assert (request.url, request.headers["id"]) == (f"{BASE}/pets/p?id=q", "h")
    assert request.body == b'{"id":"b"}'


def test_an_operation_inherits_and_overrides_its_paths_parameters(importer):
    item = {
        "parameters": [{"$ref": "#/components/parameters/a~1b"}, {"name": "n", "in": "query"}],
        "get": {
            "operationId": "op",
            "parameters": [{"name": "n", "in": "query", "required": True}],
        },
    }
    shared = {"a/b": {"name": "org", "in": "header", "schema": TEXT}}
    imported = importer.paths({"/x/{undeclared}": item}, components={"parameters": shared})
    request = imported.request({"org": "o", "n": 1, "undeclared": "u"})
    assert (request.url, request.headers) == (f"{BASE}/x/u?n=1", {"org": "o"})
    with pytest.raises(Invalid, match='"n" is a required'):
        imported.request({"undeclared": "u"})
    with pytest.raises(Invalid, match="other"):
        imported.request({"n": 1, "undeclared": "u", "other": 1})


def test_a_name_that_models_cannot_use_keeps_its_spelling_on_the_wire(importer):
    parameters = [{"name": name, "in": "query"} for name in ("Date<", "filter[a]", "$top")]
    imported = importer.operation("GET /x", {"parameters": parameters})
    request = imported.request({"Date_before": 1, "filter_a": 2, "top": 3})
    assert unquote(request.url) == f"{BASE}/x?Date<=1&filter[a]=2&$top=3"


@pytest.mark.parametrize(
    ("parameter", "value", "sent"),
    [
        ({"schema": LIST}, ["a", "b"], "v=a&v=b"),
        ({"schema": LIST, "explode": False}, ["a", "b"], "v=a,b"),
        ({"schema": LIST, "style": "spaceDelimited"}, ["a", "b"], "v=a b"),
        ({"schema": LIST, "style": "pipeDelimited"}, ["a", "b"], "v=a|b"),
        ({"schema": OBJECT}, {"a": "1"}, "a=1"),
        ({"schema": OBJECT, "explode": False}, {"a": "1"}, "v=a,1"),
        ({"schema": OBJECT, "style": "deepObject", "explode": True}, {"a": "1"}, "v[a]=1"),
        ({"content": {"application/json": {"schema": OBJECT}}}, {"a": "1"}, 'v={"a":"1"}'),
        (LIST, ["a", "b"], "v=a,b"),
        ({**LIST, "collectionFormat": "ssv"}, ["a", "b"], "v=a b"),
        ({**LIST, "collectionFormat": "tsv"}, ["a", "b"], "v=a\tb"),
        ({**LIST, "collectionFormat": "pipes"}, ["a", "b"], "v=a|b"),
        ({**LIST, "collectionFormat": "multi"}, ["a", "b"], "v=a&v=b"),
    ],
)
def test_a_query_follows_the_declared_style(importer, parameter, value, sent):
    version = {"swagger": "2.0"} if "type" in parameter else {}
    parameters = [{"name": "v", "in": "query", "required": True, **parameter}]
    imported = importer.operation("GET /x", {"parameters": parameters}, **version)
    assert unquote(imported.request({"v": value}).url) == f"{BASE}/x?{sent}"


@pytest.mark.parametrize(
    ("style", "sent"), [("simple", "a,b"), ("label", ".a,b"), ("matrix", ";v=a,b")]
)
def test_a_path_follows_the_declared_style(importer, style, sent):
    parameters = [{"name": "v", "in": "path", "schema": LIST, "style": style}]
    imported = importer.operation("GET /x/{v}", {"parameters": parameters})
    assert unquote(imported.request({"v": ["a", "b"]}).url) == f"{BASE}/x/{sent}"


@pytest.mark.parametrize(
    ("schema", "accepted", "refused"),
    [
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"type": "string", "x-nullable": True}, None, 1),
        ({"type": ["string", "null"]}, None, 1),
        ({"allOf": [{"$ref": "#/s/Text"}], "nullable": True}, None, 1),
        ({"anyOf": [{"$ref": "#/s/Text"}, {"nullable": True}]}, None, 1),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"exclusiveMinimum": 0}, 1, 0),
        ({"oneOf": [{"type": "object"}, OBJECT]}, {"a": "fits both"}, 1),
        ({"items": [TEXT]}, ["a", 1], [1]),
        ({"properties": {"nullable": TEXT}}, {"nullable": "a"}, {"nullable": 1}),
        ({"$ref": "#/s/Tree"}, {"kids": [{"kids": []}]}, {"kids": [{"kids": [1]}]}),
        ({"allOf": [{"$ref": "#/s/Row"}, {"required": ["id", "a"]}]}, {"a": "x"}, {}),
    ],
)
def test_a_schema_keeps_its_meaning(importer, schema, accepted, refused):
    shared = {
        "Text": TEXT,
        "Tree": {"type": "object", "properties": {"kids": {"items": {"$ref": "#/s/Tree"}}}},
        "Row": {"required": ["id"], "properties": {"id": {"readOnly": True}, "a": TEXT}},
    }
    imported = field(importer, schema, s=shared)
    assert json.loads(imported.request({"v": accepted}).body) == {"v": accepted}
    with pytest.raises(Invalid):
        imported.request({"v": refused})


@pytest.mark.parametrize(
    ("schema", "note"),
    [
        ({"type": "string", "pattern": "(["}, "the pattern '([' cannot be checked"),
        ({"type": "int"}, "the type 'int' cannot be checked"),
        ({"$ref": "#/nowhere"}, "leads nowhere"),
        ({"$ref": "#/s/Loop"}, "leads only to itself"),
        ({"$ref": "other.yaml#/Pet"}, "is not followed: Cannot read"),
    ],
)
def test_what_cannot_be_checked_is_let_through_and_noted(importer, schema, note):
    imported = field(importer, schema, s={"Loop": {"$ref": "#/s/Loop"}})
    assert imported.request({"v": "a"}).body == b'{"v":"a"}'
    assert note in imported.notes
    assert note in imported.text


def test_a_read_only_property_is_neither_asked_for_nor_required(importer):
    row = {"required": ["id", "a"], "properties": {"id": {"$ref": "#/s/Id"}, "a": TEXT}}
    schema = {"allOf": [row, {"properties": {"b": TEXT}}]}
    imported = importer.operation("POST /x", body(schema), s={"Id": {"readOnly": True}})
    schema = imported.definition().input_schema
    assert (list(schema["properties"]), schema["required"]) == (["a", "b"], ["a"])


@pytest.mark.parametrize(
    ("schema", "media_type", "value", "sent"),
    [
        (LIST, "application/json-patch+json", ["a"], b'["a"]'),
        ({**OBJECT, "additionalProperties": True}, "application/json", {"z": 1}, b'{"z":1}'),
        ({"oneOf": [OBJECT]}, FORM, {"a": "1"}, b"a=1"),
        (OBJECT, "application/xml", "<a>é</a>", "<a>é</a>".encode()),
        ({"type": "string", "format": "binary"}, "image/png", "AP8=", b"\0\xff"),
    ],
)
def test_a_body_that_is_no_plain_object_is_one_argument(importer, schema, media_type, value, sent):
    request = importer.operation("POST /x", body(schema, media_type)).request({"body": value})
    assert (request.body, request.headers["Content-Type"]) == (sent, media_type)


def test_a_form_follows_its_encodings(importer):
    schema = {"properties": {"plain": LIST, "csv": LIST, "deep": OBJECT, "whole": OBJECT}}
    encoding = {"csv": {"explode": False}, "deep": {"style": "deepObject"}}
    imported = importer.operation("POST /x", body(schema, FORM, encoding=encoding))
    request = imported.request(
        {"plain": ["a", "b"], "csv": ["a", "b"], "deep": {"a": "1"}, "whole": {"a": "1"}}
    )
    pairs = {"plain=a", "plain=b", "csv=a,b", "deep[a]=1", 'whole={"a":"1"}'}
    assert set(unquote(request.body).split("&")) == pairs


@pytest.mark.parametrize("version", [2, 3])
def test_a_file_is_taken_in_base64_and_sent_as_a_part(importer, version):
    if version == 2:
        parameters = [{"name": "photo", "in": "formData", "type": "file"}]
        imported = importer.operation("POST /x", {"parameters": parameters}, swagger="2.0")
    else:
        schema = {"properties": {"photo": {"type": "string", "format": "binary"}}}
        imported = importer.operation("POST /x", body(schema, "multipart/form-data"))
    request = imported.request({"photo": "AP8="})
    assert b'name="photo"; filename=' in request.body
    assert b"\r\n\r\n\0\xff\r\n" in request.body


def test_a_swagger_body_parameter_is_taken_apart(importer):
    parameters = [{"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}]
    imported = importer.operation(
        "DELETE /x", {"parameters": parameters}, swagger="2.0", definitions={"Pet": OBJECT}
    )
    assert imported.request({"a": "1"}).body == b'{"a":"1"}'


def test_an_idempotency_header_is_the_gateways_to_fill(importer):
    parameters = [{"name": "X-Idempotency-Key", "in": "header", "schema": {"format": "uuid"}}]
    imported = importer.operation("POST /x", {"parameters": parameters})
    assert imported.request({}).idempotency_header == "X-Idempotency-Key"
    assert imported.definition().input_schema["properties"] == {}
    assert "may not fit" in imported.notes


def test_a_deep_list_goes_by_its_indexes(importer):
    texts, deep = (
        {"type": "array", "items": {"type": "string"}},
        {"style": "deepObject", "explode": True},
    )
    schema = {"properties": {"expand": texts, "tags": texts}}
    form = {"application/x-www-form-urlencoded": {"schema": schema, "encoding": {"expand": deep}}}
    ids = {"name": "ids", "in": "query", "schema": texts, **deep}
    imported = importer.operation(
        "POST /x", {"parameters": [ids], "requestBody": {"content": form}}
    )

    request = imported.request({"ids": ["a"], "expand": ["b", "c"], "tags": ["d", "e"]})

    assert unquote(request.url).endswith("?ids[0]=a")
    assert unquote(request.body) == "tags=d&tags=e&expand[0]=b&expand[1]=c"
