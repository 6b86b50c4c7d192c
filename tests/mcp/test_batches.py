"""Several messages in one request, as revision 2025-03-26 allows."""

import asyncio
import json

from tests.mcp.wire import HANDSHAKE, envelope, headers_for, request
from tests.support.gateway import eventually
from tests.support.upstream import reply

OLDEST = "2025-03-26"
NOTICE = {"jsonrpc": "2.0", "method": "notifications/initialized"}


async def post(project, messages, revision=OLDEST):
    return await project.post("/mcp", project.agent, messages, headers=headers_for(revision, ""))


async def until_expired(project, token):
    async def has_expired():
        answer = await project.post("/mcp", token, [NOTICE], headers=headers_for(OLDEST, ""))
        return answer.code == 401

    await eventually(has_expired)


def call(number):
    return request(OLDEST, "tools/call", {"name": "send", "arguments": {}}, id=number)


async def test_each_message_is_answered_and_governed(http, project, gateway, upstream):
    await project.tool("send", "communication")
    headers = headers_for(OLDEST, "") | {"Authorization": f"Bearer {project.agent}"}
    batch = [call(1), NOTICE, call(2), request(OLDEST, "ping", id=3)]

    async with http.post(f"{gateway.url}/mcp", json=batch, headers=headers) as response:
        answers = await response.json()

    assert [each["id"] for each in answers] == [1, 2, 3]
    assert [envelope(each["result"])["status"] for each in answers[:2]] == ["ok", "duplicate"]
    assert len(upstream.requests) == 1


async def test_what_is_no_batch_is_refused(project):
    answers = [await post(project, each) for each in ([NOTICE], [], [NOTICE] * 101)]
    later = await post(project, [call(1)], HANDSHAKE)

    assert [each.code for each in (*answers, later)] == [202, 400, 400, 400]


async def test_an_answer_leaves_before_the_next_is_ready(http, project, gateway, upstream):
    await project.tool("send", "read_only")
    upstream.script("/send", reply(json={}), reply(json={}, until=(go_on := asyncio.Event())))
    headers = headers_for(OLDEST, "") | {"Authorization": f"Bearer {project.agent}"}

    async with http.post(
        f"{gateway.url}/mcp", json=[call(1), call(2)], headers=headers
    ) as response:
        first = await response.content.readany()
        go_on.set()
        answers = json.loads(first + await response.read())

    assert [envelope(each["result"])["status"] for each in answers] == ["ok", "ok"]


async def test_a_token_that_expires_midway_makes_no_more_calls(http, project, gateway, upstream):
    await project.tool("send", "read_only")
    upstream.script("/send", reply(json={}, until=(go_on := asyncio.Event())))
    brief, headers = project.token("brief", "agent", ttl=2), headers_for(OLDEST, "")

    posting = asyncio.ensure_future(
        http.post(
            f"{gateway.url}/mcp",
            json=[call(1), call(2)],
            headers=headers | {"Authorization": f"Bearer {brief}"},
        )
    )
    await until_expired(project, brief)
    go_on.set()

    first, second = await (await posting).json()
    assert (envelope(first["result"])["status"], "error" in second) == ("ok", True)
    assert len(upstream.requests) == 1


async def test_a_token_that_expires_before_any_answer_is_challenged(http, project, gateway):
    brief, headers = project.token("brief", "agent", ttl=2), headers_for(OLDEST, "")

    async def slowly():
        yield b"["
        await until_expired(project, brief)
        yield json.dumps(call(1)).encode() + b"]"

    signed = headers | {"Authorization": f"Bearer {brief}"}
    async with http.post(f"{gateway.url}/mcp", data=slowly(), headers=signed) as response:
        assert (response.status, "WWW-Authenticate" in response.headers) == (401, True)


async def test_a_late_complaint_about_its_headers_is_json_too(http, project, gateway):
    headers = {"Authorization": f"Bearer {project.agent}", "Content-Type": "text/plain"}
    unfit = request(OLDEST, "tools/call", {"name": "x"}, {"dev.tiergate/run-id": 5}, id=1)
    batch = json.dumps([unfit, request(OLDEST, "ping", id=2)])

    async with http.post(f"{gateway.url}/mcp", data=batch, headers=headers) as response:
        answers = await response.json()

    assert [each["jsonrpc"] for each in answers] == ["2.0", "2.0"]
    assert "Content-Type" in answers[1]["error"]["message"]
