"""Several messages in one request, as revision 2025-03-26 allows."""

import asyncio
import json

from tests.mcp.wire import HANDSHAKE, envelope, headers_for, request
from tests.support.upstream import reply

OLDEST = "2025-03-26"
NOTICE = {"jsonrpc": "2.0", "method": "notifications/initialized"}


async def post(project, messages, revision=OLDEST):
    return await project.post("/mcp", project.agent, messages, headers=headers_for(revision, ""))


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
