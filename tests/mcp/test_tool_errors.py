"""A write that its own tool turns down, as with a typo in SQL, may be corrected."""

import json

import pytest

from tests.mcp.wire import envelope, mcp_tool, text

DONE = {"content": [text("Done.")]}
EDIT = {"path": "app.py", "newText": "retries = 5"}


def failed(words):
    return {"content": [text(words)], "isError": True}


def received(project):
    asked = [seen.json for seen in project.upstream.requests]
    return [each["params"]["arguments"] for each in asked if each["method"] == "tools/call"]


@pytest.mark.parametrize(
    ("tool", "wrong", "error", "right"),
    [
        (
            "write_query",
            {"query": "UPDATE users SETT plan = 'pro' WHERE id = 7"},
            'near "SETT": syntax error',
            {"query": "UPDATE users SET plan = 'pro' WHERE id = 7"},
        ),
        (
            "edit_file",
            EDIT | {"oldText": "retries=3"},
            "Could not find exact match for edit: retries=3",
            EDIT | {"oldText": "retries = 3"},
        ),
    ],
    ids=["a typo in SQL", "an edit with no match"],
)
async def test_the_model_is_told_to_correct_it_and_the_correction_runs(
    mcp, project, tool, wrong, error, right
):
    await mcp_tool(project, tool, failed(error), tier="mutation")
    refused = await mcp.call(tool, wrong)
    await mcp_tool(project, tool, DONE, tier="mutation")
    corrected = await mcp.call(tool, right)

    shown = json.loads(refused["content"][0]["text"])
    assert (refused["isError"], shown["status"]) == (True, "tool_error")
    assert error in shown["message"]
    assert "correct that and call again" in shown["next_action"]
    assert "Do not" not in shown["next_action"]
    assert (corrected["isError"], corrected["content"]) == (False, DONE["content"])
    assert received(project) == [wrong, right]
    assert await project.escalations() == []


async def test_a_message_is_to_be_corrected_only_if_the_error_shows_that_none_went(mcp, project):
    await mcp_tool(project, "send_mail", failed("The relay hung up"), tier="communication")

    told = envelope(await mcp.call("send_mail", {"to": "zoe@example.com"}))

    assert (told["status"], told["executed"]) == ("tool_error", "unknown")
    assert "kept the tool from acting, correct that" in told["next_action"]
    assert "Otherwise the call may have taken effect" in told["next_action"]
