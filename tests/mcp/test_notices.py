"""A warning reaches a model whose client shows only `structuredContent`, and checks it."""

from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.mcp.wire import envelope, mcp_tool, text
from tests.support.upstream import reply

NOTICE = "tiergate_notice"
USER = {"plan": "free"}
OPEN = {"type": "object", "properties": {"plan": {"type": "string"}}, "required": ["plan"]}
CLOSED = OPEN | {"additionalProperties": False}
SCHEMAS = {
    "open": OPEN,
    "closed": CLOSED,
    "reference": {"type": "object", "$ref": "#/$defs/User", "$defs": {"User": CLOSED}},
    "one of two": {
        "type": "object",
        "oneOf": [{"$ref": "#/$defs/User"}, {"required": ["error"]}],
        "$defs": {"User": CLOSED},
    },
    "unevaluated": {"type": "object", "allOf": [OPEN], "unevaluatedProperties": False},
    "a map": {"type": "object", "additionalProperties": {"enum": ["free", "paid"]}},
}


@pytest.fixture(params=["legacy", "auto"])
def connect(request, project, gateway):
    """The SDK's client, on each generation. It raises on a result that breaks the listed schema."""

    @asynccontextmanager
    async def connected():
        headers = {"Authorization": f"Bearer {project.agent}"}
        async with httpx2.AsyncClient(headers=headers, timeout=30, trust_env=False) as http:
            transport = streamable_http_client(f"{gateway.url}/mcp", http_client=http)
            async with Client(transport, mode=request.param) as client:
                yield client

    return connected


async def repeat_until_warned(connect):
    """The listed output schema, and the first and last results."""
    async with connect() as client:
        [tool] = (await client.list_tools()).tools
        results = [await client.call_tool("get_user")]
        while len(results) < 10 and len(results[-1].content) == 1:
            results.append(await client.call_tool("get_user"))
    return tool.output_schema, results[0], results[-1]


def check_warning(first, warned):
    told = envelope({"_meta": warned.meta})
    assert first.structured_content == USER
    assert (warned.is_error, told["loop"]["severity"]) == (False, "moderate")
    assert warned.structured_content == USER | {NOTICE: f"{told['message']} {told['next_action']}"}


@pytest.mark.parametrize("schema", [None, *SCHEMAS.values()], ids=["none", *SCHEMAS])
async def test_a_warning_joins_an_mcp_tools_structured_answer(project, connect, schema):
    answer = {"content": [text("free")], "structuredContent": USER}
    await mcp_tool(project, "get_user", answer, output_schema=schema)

    listed, first, warned = await repeat_until_warned(connect)

    assert (listed is None) == (schema is None)
    check_warning(first, warned)


async def test_a_warning_joins_an_http_tools_structured_answer(project, connect):
    project.upstream.script("/get_user", reply(json=USER))
    await project.tool("get_user", "read_only", output_schema=CLOSED)

    listed, first, warned = await repeat_until_warned(connect)

    assert (list(listed["properties"]), listed["additionalProperties"]) == (["plan", NOTICE], False)
    check_warning(first, warned)
    assert (await project.get("/v1/tools/get_user"))["output_schema"] == CLOSED


async def test_with_no_room_for_a_warning_the_answer_still_fits_its_schema(project, connect):
    answer = {"content": [text("free")], "structuredContent": USER}
    await mcp_tool(project, "get_user", answer, output_schema=OPEN | {"maxProperties": 1})

    _, _, warned = await repeat_until_warned(connect)

    assert (warned.is_error, warned.structured_content) == (False, USER)
    assert envelope({"_meta": warned.meta})["next_action"] in warned.content[-1].text
