"""What a model is shown for each kind of answer."""

import json

import pytest

from tests.mcp.wire import KEY, STATELESS, envelope, mcp_tool, text
from tests.support.upstream import reply

WITH_ID = {"type": "object", "required": ["id"]}
BLOCKS = [
    text("hello"),
    {"type": "image", "data": "aGk=", "mimeType": "image/png"},
    {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
    {"type": "resource", "resource": {"uri": "test://a", "text": "a"}},
    {"type": "resource_link", "uri": "test://b", "name": "b"},
]


def shown(result, block=-1):
    return json.loads(result["content"][block]["text"])


@pytest.mark.parametrize("body", ['{"price": 0.10}', "plain words"])
async def test_an_http_answer_is_one_text_block_as_it_came(mcp, project, body):
    project.upstream.script("/get", reply(body=body))
    await project.tool("get", "read_only")

    result = await mcp.call("get")

    assert (result["isError"], result["content"]) == (False, [text(body)])
    assert "structuredContent" not in result
    assert envelope(result)["executed"] == "yes"
    assert "result" not in envelope(result)


async def test_an_empty_answer_says_so(stateless, project):
    project.upstream.script("/get", reply(204))
    await project.tool("get", "read_only")

    assert "empty" in shown(await stateless.call("get"), 0)["message"]


async def test_an_mcp_answer_passes_through_and_so_does_its_replay(mcp, project):
    answer = {"content": BLOCKS, "structuredContent": {"id": 1, "note": None}}
    await mcp_tool(project, "draw", answer, tier="mutation", output_schema=WITH_ID)

    for replayed in (False, True):
        result = await mcp.call("draw", meta={KEY: "k"})
        assert {name: result[name] for name in answer} == answer
        assert (result["isError"], envelope(result)["replayed"]) == (False, replayed)


async def test_an_http_answer_is_structured_where_its_schema_was_shown(mcp, project):
    project.upstream.script("/one", reply(json={"id": 10**29}))
    project.upstream.script("/many", reply(json=[1]))
    await project.tool("one", "read_only", output_schema=WITH_ID)
    await project.tool("many", "read_only", output_schema={"type": "array"})

    one, many = await mcp.call("one"), await mcp.call("many")

    assert one["structuredContent"] == shown(one) == {"id": 10**29}
    assert many.get("structuredContent") == ([1] if mcp.revision == STATELESS else None)
    assert (many["isError"], shown(many)) == (False, [1])


async def test_a_success_that_breaks_its_schema_still_reaches_the_model(mcp, project):
    """Clients raise on such a success, but show an error's text."""
    project.upstream.script("/empty", reply(204))
    project.upstream.script("/other", reply(json={"name": "a"}))
    for name in ("empty", "other"):
        await project.tool(name, "mutation", output_schema=WITH_ID)
    await mcp_tool(project, "bare", {"content": [text("saved")]}, output_schema=WITH_ID)

    for name, content in [("empty", []), ("other", ['{"name": "a"}']), ("bare", ["saved"])]:
        result = await mcp.call(name)
        assert result["isError"]
        assert "structuredContent" not in result
        assert [block["text"] for block in result["content"][:-1]] == content
        assert (shown(result)["status"], shown(result)["executed"]) == ("ok", "yes")
        assert "succeeded" in shown(result)["message"]


@pytest.mark.parametrize(
    "answer",
    [
        {"content": [{"type": "hologram"}]},
        {"content": [], "structuredContent": json.loads('{"a":' * 400 + "1" + "}" * 400)},
    ],
    ids=["unknown block", "deep"],
)
async def test_what_the_protocol_cannot_carry_arrives_as_text(mcp, project, answer):
    await mcp_tool(project, "odd", answer, tier="mutation")

    result = await mcp.call("odd")

    assert (result["isError"], shown(result)) == (False, answer)


async def test_content_passes_through_where_its_structure_cannot(mcp, project):
    await mcp_tool(project, "many", {"content": BLOCKS, "structuredContent": [1]})

    result = await mcp.call("many")

    assert result["content"] == BLOCKS
    assert result.get("structuredContent") == ([1] if mcp.revision == STATELESS else None)


async def test_a_warning_is_a_block_after_the_content(stateless, project):
    project.upstream.script("/get", reply(body="the same"))
    await project.tool("get", "read_only")

    while len((result := await stateless.call("get"))["content"]) == 1:
        assert not result["isError"]

    assert (result["isError"], result["content"][0]) == (False, text("the same"))
    assert shown(result)["loop"]["severity"] == "moderate"
    assert shown(result)["next_action"] == envelope(result)["next_action"]


async def test_any_other_status_is_an_error_whose_text_is_the_envelope(mcp, project):
    project.upstream.script("/send", reply(json={"id": 7}))
    project.upstream.script("/get", reply(404, json={"message": "no customer 4821"}))
    await project.tool("send", "communication", output_schema=WITH_ID)
    await project.tool("get", "read_only")
    await mcp.call("send")

    for tool, status, inner in [
        ("send", "duplicate", {"id": 7}),
        ("get", "not_found", None),
        ("gte", "unknown_tool", None),
    ]:
        result = await mcp.call(tool)
        assert (result["isError"], envelope(result)["status"]) == (True, status)
        assert shown(result) == envelope(result) | {"result": inner}
        assert "structuredContent" not in result
