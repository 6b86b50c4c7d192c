from decimal import Decimal
from urllib.parse import unquote

import pytest

from gateway.upstreams.http_request import build_request
from policies.values.errors import Invalid
from tool_registry.upstreams.http_upstream import HttpUpstream

EXACT = {"price": Decimal("0.10"), "big": 10**29 + 1, "text": "a\0b"}


@pytest.fixture
def sent(call, upstream):
    """What the upstream receives for these arguments."""

    async def sent(arguments, target="/tool", **fields):
        await call(arguments=arguments, url=upstream.url + target, **fields)
        return upstream.requests[-1]

    return sent


async def test_a_json_body_keeps_values_exact(sent):
    request = await sent(EXACT)
    assert request.body == b'{"price":0.10,"big":100000000000000000000000000001,"text":"a\\u0000b"}'
    assert request.headers["Content-Type"] == "application/json"


@pytest.mark.parametrize("method", ["GET", "DELETE"])
async def test_a_query_keeps_values_exact(sent, method):
    request = await sent({**EXACT, "tiny": Decimal("0.0000001")}, method=method)
    assert request.target == (
        "/tool?price=0.10&big=100000000000000000000000000001&text=a%00b&tiny=0.0000001"
    )
    assert request.body == b""


async def test_a_query_spells_booleans_repeats_lists_and_omits_nulls(sent):
    arguments = {"open": True, "tag": ["a", "b"], "after": None}
    request = await sent(arguments, "/tool?v=2", method="GET")
    assert request.target == "/tool?v=2&open=true&tag=a&tag=b"


async def test_a_form_spells_nesting_with_brackets(sent):
    arguments = {"meta": {"ids": [1, 2]}, "items": [{"price": "p"}], "tag": ["a", "b"]}
    request = await sent(arguments, body="form")
    assert unquote(request.body) == "meta[ids][0]=1&meta[ids][1]=2&items[0][price]=p&tag=a&tag=b"
    assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("value", "encoded"),
    [
        *(("a../.b?c=1#d", "a..%2F.b%3Fc%3D1%23d"), ("%2E%2E", "%252E%252E")),
        *(("é&x", "%C3%A9%26x"), ("./a.py", ".%2Fa.py")),
    ],
)
async def test_a_placeholder_stays_in_its_place(sent, value, encoded):
    request = await sent({"id": value, "rest": 1}, "/items/{id}/notes?of={id}")
    assert request.target == f"/items/{encoded}/notes?of={encoded}"
    assert request.json == {"rest": 1}


@pytest.mark.parametrize("value", ["../../admin", "a/../b", "a\\.."])
async def test_dots_between_slashes_are_refused_in_a_path_but_not_in_a_query(sent, value):
    with pytest.raises(Invalid, match="`id` goes in a path"):
        await sent({"id": value}, "/items/{id}")
    assert (await sent({"id": value}, "/items?of={id}")).query["of"] == value


async def test_arguments_go_where_they_are_placed(sent):
    placement = {"dry": "query", "If-Match": "header", "id": "body"}
    arguments = {"dry": False, "If-Match": "v7", "id": 4, "name": "x"}
    request = await sent(arguments, "/items/{id}", placement=placement)
    assert request.target == "/items/4?dry=false"
    assert request.headers["If-Match"] == "v7"
    assert request.json == {"id": 4, "name": "x"}


async def test_one_argument_can_be_the_whole_body_under_a_configured_content_type(sent):
    request = await sent(
        {"patch": [{"op": "remove"}]},
        placement={"patch": "whole_body"},
        headers={"content-type": "application/json-patch+json"},
    )
    assert request.json == [{"op": "remove"}]
    assert request.headers.getall("Content-Type") == ["application/json-patch+json"]


async def test_an_argument_can_sit_beside_a_fixed_bracketed_parameter(sent):
    request = await sent({"filter": {"name": "x"}}, "/tool?filter[org]=1", method="GET")
    assert dict(request.query) == {"filter[org]": "1", "filter[name]": "x"}


@pytest.mark.parametrize("fields", [{"method": "GET"}, {"body": "form"}])
@pytest.mark.parametrize(
    "arguments",
    [{"org_id": 2}, {"ORG_ID": 2}, {"org.id": 2}, {"org_id[]": 2}, {"org_id": {"a": 2}}, {"f": 2}],
)
def test_an_argument_cannot_override_the_urls_own_query(arguments, fields):
    upstream = HttpUpstream(url="https://api.example/?org_id=1&f[open]=true", **fields)
    with pytest.raises(Invalid, match="fixed by the tool's URL"):
        build_request(upstream, arguments)


@pytest.mark.parametrize("arguments", [{}, *({"id": v} for v in (None, "", ".", "..", [1], {}))])
def test_refuses_by_name_what_cannot_fill_a_placeholder(arguments):
    with pytest.raises(Invalid, match="`id`"):
        build_request(HttpUpstream(url="https://api.example/{id}"), arguments)


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({"placement": {"note": "header"}}, "a\r\nX-Admin: 1"),
        ({"placement": {"note": "header"}}, "a\0"),
        ({"placement": {"note": "header"}}, {"a": 1}),
        ({"placement": {"note": "header"}}, "\ud800"),
        ({"placement": {"note": "query"}}, "\ud800"),
        ({}, ["\ud800"]),
        ({"placement": {"note": "whole_body"}, "body": "form"}, [1]),
        ({"placement": {"other": "whole_body"}}, "nowhere to go"),
    ],
)
def test_refuses_by_name_what_its_place_cannot_carry(fields, value):
    with pytest.raises(Invalid, match="note"):
        build_request(HttpUpstream(url="https://api.example/", **fields), {"note": value})
