"""MCP servers as upstreams: the official SDK's, and scripted ones for what that will not do."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from decimal import Decimal
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.gateway import Gateway, eventually, free_port, is_listening
from tests.support.project import Project
from tests.support.upstream import reply

COMMAND = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_server.py")]
TIERS = {"crash": "financial", "fail": "mutation"}
TOOLS = ("add", "route", "fail", "large", "sleep", "whoami", "crash")
LIMIT = 100_000
VARIABLES = {
    "API_TOKEN": "s3cret-value",
    "PRIVATE_KEY": "first-s3cret-line\nsecond-line",
    "CACHE_URL": "redis://app:s3cret-password@cache",
    "GIT_AUTHOR_NAME": "release-bot",
}


def text_of(envelope):
    return envelope["result"]["content"][0]["text"]


@pytest.fixture(scope="module")
async def sdk_url():
    port = free_port()

    with subprocess.Popen([*COMMAND, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            await eventually(lambda: is_listening(port), 60)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


@pytest.fixture(scope="module")
async def configured(gateway, tmp_path_factory):
    """A replica whose --config file declares stdio tools, in the project `stdio`."""
    upstream = {"kind": "mcp", "command": COMMAND, "env": VARIABLES}
    policy = {"approval": "never"}
    tools = [
        {"name": name, "tier": TIERS.get(name, "read_only"), "upstream": upstream, "policy": policy}
        for name in TOOLS
    ]
    missing = {"kind": "mcp", "command": ["no-such-program"]}
    tools.append({"name": "missing", "tier": "mutation", "upstream": missing})
    config = tmp_path_factory.mktemp("config") / "tools.json"
    config.write_text(json.dumps({"tools": tools}))
    arguments = ("--config", config, "--project", "stdio")
    async with Gateway(gateway.database_url, *arguments, max_result_bytes=LIMIT) as replica:
        yield replica


@pytest.fixture
def stdio(http, configured, upstream, request):
    project = Project(http, [configured], upstream, name="stdio")
    project.agent = project.token(request.node.name, "agent", tiers=["read_only", *TIERS.values()])
    return project


@pytest.fixture(params=["http", "stdio"])
async def served(request, stdio, http, configured, upstream, sdk_url):
    """A project whose tools are the SDK server's, over each transport."""
    if request.param == "stdio":
        return stdio
    project = Project(http, [configured], upstream)
    for name in TOOLS:
        await project.tool(
            name, TIERS.get(name, "read_only"), upstream={"kind": "mcp", "url": sdk_url}
        )
    return project


async def test_a_call_gets_the_servers_result(served):
    big = 10**30
    answer = await served.call("add", {"a": big, "b": 1}, run=None)

    assert (answer["status"], answer["result"]["structuredContent"]) == ("ok", {"result": big + 1})


async def test_a_reported_failure_is_a_tool_error_with_its_text(served):
    answer = await served.call("fail", run=None)

    assert (answer["status"], answer["executed"], answer["attempts"]) == (
        "tool_error",
        "unknown",
        1,
    )
    assert "the disk is full" in answer["message"]


async def test_an_oversized_result_is_cut_and_the_server_goes_on(served):
    answer = await served.call("large", {"size": 3 * LIMIT}, run=None)

    assert (answer["status"], answer["executed"]) == ("ok", "yes")
    assert "cut off" in answer["message"]
    assert len(answer["result"]) <= LIMIT
    assert text_of(await served.call("large", {"size": 3}, run=None)) == "xxx"


async def test_a_slow_call_holds_up_no_other(served):
    await served.call("add", {"a": 0, "b": 0}, run=None)
    slow = asyncio.create_task(served.call("sleep", {"seconds": 1}, run=None))

    sums = await asyncio.gather(*(served.call("add", {"a": n, "b": 1}, run=None) for n in range(5)))

    assert [text_of(answer) for answer in sums] == ["1", "2", "3", "4", "5"]
    assert text_of(await slow) == "awake"


@pytest.mark.parametrize("region", ["eu-west", " Zürich\r\nX: y"])
async def test_marked_arguments_are_mirrored_in_headers(project, sdk_url, region):
    schema = {"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    upstream = {"kind": "mcp", "url": sdk_url, "tool": "route"}
    await project.tool("marked", "read_only", upstream=upstream, input_schema=schema)
    await project.tool("unmarked", "read_only", upstream=upstream)

    assert text_of(await project.call("marked", {"region": region})) == region
    assert (await project.call("unmarked", {"region": region}))["status"] == "tool_error"


async def test_a_command_gets_a_clean_environment_and_keeps_its_secret(stdio):
    environment = (await stdio.call("whoami", run=None))["result"]["structuredContent"]["env"]

    shown = ["[redacted]", "[redacted]", "redis://app:[redacted]@cache", "release-bot"]
    assert [environment[name] for name in VARIABLES] == shown
    assert not [name for name in environment if "TIERGATE" in name or "PYTEST" in name]
    assert "s3cret" not in (await stdio.get("/v1/tools/whoami")).text


async def test_a_command_that_dies_leaves_its_write_unknown_and_is_started_again(stdio):
    before = (await stdio.call("whoami", run=None))["result"]["structuredContent"]["pid"]

    crashed = await stdio.call("crash", run=None)

    assert (crashed["status"], crashed["attempts"]) == ("outcome_unknown", 1)
    after = (await stdio.call("whoami", run=None))["result"]["structuredContent"]["pid"]
    assert after != before
    with pytest.raises(ProcessLookupError):
        os.kill(before, 0)


async def test_a_command_that_cannot_start_affects_only_its_own_tools(stdio):
    answer = await stdio.call("missing", run=None)

    assert (answer["status"], answer["executed"]) == ("unavailable", "no")
    assert (await stdio.call("add", {"a": 1, "b": 2}, run=None))["status"] == "ok"


async def test_only_a_config_file_can_name_a_command(stdio, gateway):
    tool = {"tier": "read_only", "upstream": {"kind": "mcp", "command": COMMAND}}
    put = await stdio.request("PUT", "/v1/tools/mine", stdio.admin, tool)
    applied = await stdio.post("/v1/manifests", stdio.admin, {"tools": [{"name": "mine", **tool}]})
    elsewhere = await stdio.call("fail", run=None, via=gateway)

    assert (put.code, applied.code) == (422, 422)
    assert "--config" in put["detail"]
    assert (elsewhere["executed"], "--config" in elsewhere["message"]) == ("no", True)


class HandshakeServer:
    """Speaks only 2025-06-18, with sessions, and answers in an event stream."""

    def __init__(self):
        self.sessions, self.calls, self.asides, self.ports = set(), [], [], set()
        self.stale_status, self.answer = 404, None
        self.handshakes = 0

    async def handle(self, request):
        self.ports.add(request.transport.get_extra_info("peername")[1])
        message = json.loads(await request.text(), parse_float=Decimal)
        if message.get("method") == "initialize":
            self.handshakes += 1
            self.sessions.add(session := f"session-{self.handshakes}")
            result = {"id": message["id"], "result": {"protocolVersion": "2025-06-18"}}
            return web.json_response(result, headers={"Mcp-Session-Id": session})
        session = request.headers.get("Mcp-Session-Id")
        if session not in self.sessions:
            return web.Response(status=self.stale_status if session else 400)
        if message.get("method") != "tools/call":
            self.asides.append(message)
            return web.Response(status=202)
        assert request.headers["MCP-Protocol-Version"] == "2025-06-18"
        self.calls.append((session, message["params"]["arguments"]))
        if callable(self.answer):
            return self.answer()
        if isinstance(self.answer, int):
            return web.Response(status=self.answer, headers={"Retry-After": "60"})
        if isinstance(self.answer, tuple):
            error = {"id": message["id"], "error": {"code": self.answer[1]}}
            return web.json_response(error, status=self.answer[0])
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        await stream.write(
            b': hello\r\nid: 1\r\ndata:\r\n\r\ndata: {"id":"p","method":"ping"}\r\n\r'
        )
        if self.answer == "hang":
            await asyncio.sleep(60)
        if self.answer != "end":
            answer = self.answer or {"result": {"content": [{"type": "text", "text": session}]}}
            lines = json.dumps({"id": message["id"], **answer}, indent=1).splitlines()
            await stream.write(("\n" + "".join(f"data: {x}\r\n" for x in lines) + "\r\n").encode())
        return stream


@asynccontextmanager
async def handshake_server(project, tier="mutation", **fields):
    server, app = HandshakeServer(), web.Application()
    app.router.add_post("/mcp", server.handle)
    runner = web.AppRunner(app, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    upstream = {"kind": "mcp", "url": f"http://127.0.0.1:{runner.addresses[0][1]}/mcp"}
    await project.tool("act", tier, upstream=upstream, **fields)
    try:
        yield server
    finally:
        await runner.cleanup()


async def test_each_agent_keeps_a_session_of_its_own(project, gateway):
    other = project.token("agent-2", "agent")
    async with handshake_server(project) as server:
        for n in range(20):
            token = other if n % 2 else project.agent
            arguments = {"n": n, "price": Decimal("0.10")}
            await project.call("act", arguments, token=token, run=None, via=gateway)

    assert [session for session, _ in server.calls] == ["session-1", "session-2"] * 10
    assert str(server.calls[0][1]["price"]) == "0.10"
    assert {"jsonrpc": "2.0", "id": "p", "result": {}} in server.asides
    assert len(server.ports) < 10


@pytest.mark.parametrize("stale_status", [404, 400])
async def test_a_forgotten_session_is_opened_again_and_the_write_sent_once(
    project, gateway, stale_status
):
    async with handshake_server(project) as server:
        await project.call("act", {"n": 1}, via=gateway)
        server.sessions, server.stale_status = set(), stale_status
        answer = await project.call("act", {"n": 2}, via=gateway)

    assert (answer["status"], text_of(answer)) == ("ok", "session-2")
    assert [arguments for _, arguments in server.calls] == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize(
    ("answer", "status", "executed"),
    [
        (429, "rate_limited", "no"),
        (401, "upstream_auth", "no"),
        (503, "outcome_unknown", "unknown"),
        (202, "outcome_unknown", "unknown"),
        ("end", "outcome_unknown", "unknown"),
        ({"error": {"code": -32602, "message": "n is too big"}}, "invalid_arguments", "no"),
        (
            {"error": {"code": -32602, "message": "Output validation error"}},
            "tool_error",
            "unknown",
        ),
        ({"error": {"code": -32603, "message": "boom"}}, "tool_error", "unknown"),
        ({"error": {"code": -32601, "message": "no such method"}}, "tool_error", "unknown"),
        ({"error": {"code": -32600, "message": "malformed"}}, "tool_error", "no"),
        (
            {"error": {"code": -32602, "message": "Invalid request parameters"}},
            "tool_error",
            "unknown",
        ),
        ((400, -32021), "tool_error", "unknown"),
        ((404, -32601), "tool_error", "unknown"),
        (
            {"result": {"content": [{"text": "x" * 2**23}], "isError": True}},
            "tool_error",
            "unknown",
        ),
        ({"result": {"resultType": "input_required"}}, "tool_error", "unknown"),
    ],
)
async def test_a_failed_write_is_told_truly_and_not_sent_again(project, answer, status, executed):
    async with handshake_server(project) as server:
        server.answer = answer
        envelope = await project.call("act")

    assert (envelope["status"], envelope["executed"], len(server.calls)) == (status, executed, 1)
    assert envelope["retry_after_seconds"] == (60 if answer == 429 else None)


async def test_a_tools_own_rule_reads_the_result(project):
    rule = {"when": {"pointer": "/isError", "equals": True}, "status": "not_found"}
    async with handshake_server(project, errors=[rule]) as server:
        server.answer = {"result": {"isError": True, "content": [{"text": "no such row"}]}}
        answer = await project.call("act")

    assert (answer["status"], answer["message"]) == ("not_found", "act failed: no such row.")


async def test_a_call_that_times_out_is_cancelled_upstream(project):
    async with handshake_server(project, policy={"timeout_seconds": 2}) as server:
        server.answer = "hang"
        answer = await project.call("act")

        async def cancelled():
            return [m for m in server.asides if m.get("method") == "notifications/cancelled"]

        assert await eventually(cancelled)
    assert answer["status"] == "outcome_unknown"


async def test_a_failed_handshake_is_no_unknown_outcome(project, upstream):
    await project.tool("act", "mutation", upstream={"kind": "mcp", "url": f"{upstream.url}/mcp"})

    answer = await project.call("act")

    assert (answer["status"], answer["executed"]) == ("unavailable", "no")
    assert "tools/call" not in {request.json["method"] for request in upstream.requests}


@pytest.mark.parametrize(("tier", "sent"), [("mutation", 1), ("read_only", 2)])
async def test_with_no_session_to_lose_a_400_sends_no_write_again(project, upstream, tier, sent):
    agreed = reply(json={"result": {"supportedVersions": ["2026-07-28"]}})
    upstream.script("/mcp", *[agreed, reply(400, json={"detail": "Bad"})] * 2)
    await project.tool("act", tier, upstream={"kind": "mcp", "url": f"{upstream.url}/mcp"})

    await project.call("act")

    assert [request.json["method"] for request in upstream.requests].count("tools/call") == sent


@pytest.mark.parametrize("status", [400, 404])
@pytest.mark.parametrize(
    "body", [None, {"id": None, "error": {"code": -32700}}, {"id": 0, "error": {"code": -32600}}]
)
@pytest.mark.parametrize("forgets", [False, True])
async def test_a_write_that_is_answered_like_a_lost_session_is_sent_once(
    project, gateway, status, body, forgets
):
    def fail():
        server.sessions = set() if forgets else server.sessions
        return web.json_response(body, status=status) if body else web.Response(status=status)

    async with handshake_server(project) as server:
        await project.call("act", {"n": 1}, via=gateway)
        server.answer = fail
        first, again = [await project.call("act", {"n": 2}, via=gateway) for _ in range(2)]

    assert (first["status"], first["attempts"]) == ("outcome_unknown", 1)
    assert (again["status"], len(server.calls)) == ("pending_approval", 2)
