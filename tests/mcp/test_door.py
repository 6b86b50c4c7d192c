"""Who gets in at /mcp, and what is turned away before it becomes a call."""

import json

import pytest

from gateway.mcp.door import welcomes
from gateway.mcp.refusals import refuse
from gateway.settings import Settings
from tests.mcp.wire import ENVELOPE, KEY, RUN_ID, STATELESS, envelope, headers_for


async def test_a_handshake_opens_no_session(project):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}

    answer = await project.post(
        "/mcp", project.agent, body, headers={"Content-Type": "application/json"}
    )

    assert answer["result"]["protocolVersion"] == "2025-06-18"
    assert "tools" in answer["result"]["capabilities"]
    assert "Mcp-Session-Id" not in answer.headers


@pytest.mark.parametrize("token", [None, "not-a-token"])
async def test_a_request_without_a_good_token_is_challenged(stateless, token):
    answer = await stateless.send("tools/list", token=token)

    assert (answer.code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert answer["error"]["data"][ENVELOPE]["status"] == "unauthenticated"


async def test_a_revoked_token_is_challenged_at_once_on_every_replica(mcp, project, replicas):
    await project.tool("search", "read_only")
    for replica in replicas:
        await mcp.call("search", via=replica)
    await project.post("/v1/revocations", project.admin, {"token": project.agent}, via=replicas[0])

    answers = [
        await mcp.send("tools/list", via=replicas[0]),
        await mcp.send("tools/call", {"name": "search"}, via=replicas[0]),
        await mcp.send("tools/call", {"name": "search"}, via=replicas[1]),
    ]

    for answer in answers:
        assert (answer.code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert "revoked" in answer["error"]["message"]
    assert len(project.upstream.requests) == 2


async def test_only_an_agent_is_served(stateless, project):
    await project.tool("search", "read_only")

    assert (await stateless.send("tools/list", token=project.admin)).code == 403
    assert envelope(await stateless.call("search", token=project.admin))["status"] == "forbidden"


async def test_a_foreign_origin_is_refused(stateless):
    codes = {
        "http://localhost:6274": 200,
        "https://pages.example": 403,
        "http://localhost.example": 403,
        "null": 403,
    }
    for origin, code in codes.items():
        assert (await stateless.send("tools/list", headers={"Origin": origin})).code == code


def test_an_operator_can_allow_an_origin(monkeypatch):
    monkeypatch.setenv("TIERGATE_MCP_ALLOWED_ORIGINS", "https://a.example, https://B.example/")

    assert welcomes("https://b.example", Settings())
    assert not welcomes("http://b.example", Settings())


@pytest.mark.parametrize("method", ["GET", "DELETE"])
async def test_there_is_no_stream_to_open_or_session_to_end(project, method):
    answer = await project.request(method, "/mcp", project.agent)

    assert (answer.code, answer.headers["Allow"]) == (405, "POST")


async def test_the_door_is_at_its_own_path_and_redirects_nobody(http, gateway, project):
    headers = {"Authorization": f"Bearer {project.agent}"}
    for path, code in {"/mcp": 405, "/mcp/": 405, "/mcpx": 404, "/mcp/x": 404}.items():
        async with http.get(gateway.url + path, headers=headers, allow_redirects=False) as answer:
            assert answer.status == code, path


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        pytest.param(json.dumps({"a": "x" * 2**20}), "too_large", "1048576 bytes", id="large"),
        pytest.param('{"a":' * 65 + "1" + "}" * 65, "too_large", "64 levels", id="deep"),
        pytest.param('{"a":' * 300 + "1" + "}" * 300, "too_large", "64 levels", id="deeper"),
        ('{"a": "\\ud800"}', "bad_request", "lone surrogate"),
        ('{"a": 1e999}', "bad_request", "1e999"),
    ],
)
async def test_the_model_is_told_why_arguments_cannot_be_carried(
    stateless, project, arguments, status, cause
):
    await project.tool("save", "mutation")

    result = await stateless.call("save", "RAW", raw=arguments)

    assert (result["isError"], envelope(result)["status"]) == (True, status)
    assert cause in result["content"][0]["text"]
    assert not project.upstream.requests


async def test_arguments_at_the_limits_go_through(mcp, project):
    await project.tool("save", "mutation")

    for arguments in ('{"a":' * 64 + "1" + "}" * 64, json.dumps({"a": "é" * (2**19 - 4)})):
        assert envelope(await mcp.call("save", "RAW", raw=arguments))["status"] == "ok"


async def test_a_body_too_large_to_read_names_the_limit(stateless):
    answer = await stateless.send("tools/call", {"name": "a", "arguments": {"a": "x" * 2**22}})

    assert answer.code == 413
    assert "1048576 bytes" in answer["error"]["message"]


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[]", b"7", b"[" * 100_000], ids=len)
async def test_what_is_no_request_gets_a_json_rpc_error(project, body):
    headers = headers_for(STATELESS, "tools/call")

    answer = await project.post("/mcp", project.agent, body, headers=headers)

    assert answer.code in (400, 413)
    assert answer["error"]["code"] in (-32700, -32600)


@pytest.mark.parametrize("params", [{}, {"name": "save", "arguments": [1]}])
async def test_a_call_of_the_wrong_shape_is_invalid(mcp, project, params):
    await project.tool("save", "mutation")

    assert (await mcp.send("tools/call", params))["error"]["code"] == -32602
    assert not project.upstream.requests


async def test_an_unfit_run_id_or_key_is_named(stateless, project):
    await project.tool("save", "mutation")
    causes = [({RUN_ID: 7}, RUN_ID), ({RUN_ID: "a/b"}, "run id"), ({KEY: ""}, "key")]

    for meta, cause in [*causes, ({RUN_ID: "implicit:other"}, "implicit:")]:
        refusal = envelope(await stateless.call("save", meta=meta))
        assert refusal["status"] == "bad_request"
        assert cause in refusal["message"]


def test_the_text_of_an_exception_is_not_sent():
    response = refuse(RuntimeError("password=hunter2"))

    assert response.status_code == 500
    assert b"hunter2" not in response.body
