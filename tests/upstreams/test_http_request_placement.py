"""Arguments under other names and in other styles, and bodies that are not JSON."""

import json
from email import message_from_bytes

import msgspec
import pytest

from gateway.upstreams.http_request import build_request
from policies.values.errors import Invalid
from tests.support.upstream import reply
from tool_registry.upstreams.http_upstream import HttpUpstream

FILE = {"body": "multipart", "placement": {"v": {"in": "body", "style": "file"}}}
KEY = {"headers": {"api_key": "s3cr3t-key"}, "credential_placement": {"api_key": "query"}}


def http(**fields):
    return msgspec.convert({"kind": "http", "url": "http://localhost/", **fields}, HttpUpstream)


def test_a_multipart_body_has_files_texts_and_json():
    arguments = {"v": ["AP8=", "AA\nAA"], 'a"\r\nb': "é", "meta": {"n": 1}, "unset": None}
    request = build_request(http(**FILE), arguments)
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = {
        part.get_payload(decode=True): (
            part.get_param("name", header="content-disposition"),
            part.get_content_type(),
        )
        for part in message_from_bytes(head + request.body).get_payload()
    }
    assert parts == {
        b"\0\xff": ("v", "application/octet-stream"),
        b"\0\0\0": ("v", "application/octet-stream"),
        "é".encode(): ("a%22%0D%0Ab", "text/plain"),
        b'{"n":1}': ("meta", "application/json"),
    }


async def test_a_credential_in_the_query_is_masked_in_the_answer(call, upstream):
    upstream.script("/tool", reply(json={"next": "/tool?api_key=s3cr3t-key"}))
    outcome = await call(method="GET", **KEY)
    assert upstream.requests[0].target == "/tool?api_key=s3cr3t-key"
    assert "api_key" not in upstream.requests[0].headers
    assert "api_key=[redacted]" in repr(outcome)


def test_a_credential_can_go_in_the_body():
    request = build_request(http(**KEY | {"credential_placement": {"api_key": "body"}}), {"a": 1})
    assert json.loads(request.body) == {"a": 1, "api_key": "s3cr3t-key"}


@pytest.mark.parametrize(
    ("fields", "arguments", "complaint"),
    [
        (FILE, {"v": "not base64!"}, "`v` is sent as bytes"),
        ({"body": "binary", "placement": {"v": "whole_body"}}, {"v": "é"}, "must be base64"),
        ({"body": "text", "placement": {"v": "whole_body"}}, {"v": {}}, "`v` must be a string"),
        ({"placement": {"v": {"in": "query", "style": "csv"}}}, {"v": ["a,b"]}, "item of `v`"),
        ({"placement": {"v": {"in": "body", "name": "w"}}}, {"v": 1, "w": 2}, "`v` sets `w`"),
        ({"placement": {"v": {"in": "body", "style": "explode"}}}, {"v": {"w": 1}, "w": 2}, "`w`"),
        ({"placement": {"v": {"in": "header", "name": "X-V"}}}, {"v": "a\nb"}, "line break"),
        (FILE | {"url": "http://localhost/?org=1"}, {"org": 2}, "`org` is fixed"),
        (KEY, {"API.KEY": "mine"}, "`API.KEY` is fixed"),
    ],
)
def test_refuses_by_name_what_cannot_be_sent(fields, arguments, complaint):
    with pytest.raises(Invalid, match=complaint):
        build_request(http(**fields), arguments)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"placement": {"v": {"in": "header", "name": "Host"}}}, "cannot set Host"),
        ({"placement": {"v": {"in": "header", "style": "explode"}}}, "can `explode`"),
        ({"placement": {"v": {"in": "query", "style": "comma"}}}, "one of csv"),
        ({"placement": {"v": {"in": "query", "name": "w"}, "w": "query"}}, "both v and w"),
        ({"placement": {"v": "path"}}, "`url` lacks it"),
        (FILE | {"body": "json"}, "needs a multipart"),
        (FILE | {"headers": {"content-type": "a/b"}}, "its own Content-Type"),
        ({"body": "binary"}, "needs an argument"),
        (KEY | {"headers": {}}, "which `headers` lacks"),
    ],
)
def test_refuses_a_placement_that_cannot_work(fields, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint):
        http(**fields)
