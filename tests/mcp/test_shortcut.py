"""A usual call is answered without the SDK. No client may be able to tell."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from litestar.datastructures import Headers

from gateway.mcp import door
from gateway.mcp.exchange import Exchange
from gateway.mcp.revisions import HANDSHAKES
from gateway.services import open_registry
from gateway.settings import Settings
from policies.values import envelope
from tests.mcp.wire import ENVELOPE, RUN_ID, STATELESS, Wire, headers_for, mcp_tool, request, text
from tests.support.gateway import SECRET_KEY
from tests.support.project import TOKENS
from tests.support.upstream import reply

ANSWERS = {
    "text": {"content": [text("héllo")]},
    "structured": {"content": [text("{}")], "structuredContent": {"id": 10**29, "note": None}},
    "listed": {"content": [text("[]")], "structuredContent": [1]},
    "annotated": {"content": [{**text("a"), "annotations": {"priority": 1}, "unheard_of": 1}]},
    "image": {"content": [{"type": "image", "data": "aGk=", "mimeType": "image/png"}]},
    "failed": {"content": [text("no such thing")], "isError": True},
}


def less_its_ids(answer):
    ids = answer["result"]["_meta"][ENVELOPE]
    plain = answer.text.replace(ids["call_id"], "").replace(ids["run_id"], "")
    return answer.code, answer.headers["content-type"], json.loads(plain)


@pytest.mark.parametrize("revision", [STATELESS, *HANDSHAKES])
async def test_the_sdk_would_have_answered_the_same(project, revision):
    for name, answer in ANSWERS.items():
        await mcp_tool(project, name, answer)
    project.upstream.script("/http", reply(json={"id": 1}))
    await project.tool("http", "read_only", output_schema={"type": "object"})
    wire = Wire(project, revision)

    for name in [*ANSWERS, "http"]:
        # A member that the shortcut does not know sends a call to the SDK, which ignores it.
        usual, unusual = [
            await wire.send("tools/call", {"name": name, **more}, meta={RUN_ID: f"{name}-{n}"})
            for n, more in enumerate([{}, {"unheard_of": 1}])
        ]
        assert less_its_ids(usual) == less_its_ids(unusual), name


@pytest.mark.parametrize("revision", [STATELESS, *HANDSHAKES])
async def test_only_the_unusual_call_reaches_the_sdk(project, gateway, revision):
    await project.tool("search", "read_only")
    settings = Settings(database_url=gateway.database_url, secret_key=SECRET_KEY)
    credential = TOKENS.verify(project.agent)
    headers = Headers(headers_for(revision, "tools/call", "search"))
    asking = SimpleNamespace(headers=headers, query_params={}, receive=None)

    async def call(*_):
        return envelope.answer(envelope.Status.DENIED, "No.", "Stop.")

    async with open_registry(settings) as (_, registry):
        calls = SimpleNamespace(call=call)
        services = SimpleNamespace(settings=settings, registry=registry, calls=calls)
        usual, unusual = [
            await door.answer(services, credential, asking, json.dumps(body).encode(), 0)
            for more in ({}, {"unheard_of": 1})
            for body in [request(revision, "tools/call", {"name": "search", **more})]
        ]

    assert isinstance(unusual, Exchange)
    sent = asyncio.Queue()
    await usual({}, None, sent.put)
    _, body = await sent.get(), (await sent.get())["body"]
    assert json.loads(body)["result"]["_meta"][ENVELOPE]["status"] == "denied"
