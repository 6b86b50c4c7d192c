"""MCP as it is on the wire: a client for the door, and a scripted server to put behind it."""

import json
from decimal import Decimal

from aiohttp import web

HANDSHAKE, STATELESS = "2025-11-25", "2026-07-28"
ENVELOPE = "dev.tiergate/envelope"
RUN_ID = "dev.tiergate/run-id"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
KEY = "dev.tiergate/idempotency-key"


def request(revision, method, params=None, meta=None, id=1):
    meta = dict(meta or {})
    if revision == STATELESS:
        meta["io.modelcontextprotocol/protocolVersion"] = revision
        meta.setdefault(CAPABILITIES, {})
    params = {**(params or {}), "_meta": meta}
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def headers_for(revision, method, name=None):
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": revision,
    }
    if revision == STATELESS:
        headers |= {"Mcp-Method": method} | ({"Mcp-Name": name} if name else {})
    return headers


def text(words):
    return {"type": "text", "text": words}


def envelope(result):
    return result["_meta"][ENVELOPE]


class Wire:
    def __init__(self, project, revision):
        self.project, self.revision = project, revision

    async def send(self, method, params=None, *, meta=None, raw=None, path="/mcp", **options):
        """The HTTP answer, with `.events` for a stream. `raw` is JSON to put in place of "RAW"."""
        body = json.dumps(request(self.revision, method, params, meta))
        body = body if raw is None else body.replace('"RAW"', raw)
        named = (params or {}).get("uri" if method == "resources/read" else "name")
        headers = headers_for(self.revision, method, named)
        headers |= options.pop("headers", {})
        token = options.pop("token", self.project.agent)
        answer = await self.project.post(path, token, body.encode(), headers=headers, **options)
        lines = [line for line in answer.text.split("\n") if line.startswith("data:")]
        answer.events = [json.loads(line[5:], parse_float=Decimal) for line in lines]
        answer.update(answer.events[-1] if lines else {})
        return answer

    async def call(self, tool, arguments=None, **options):
        answer = await self.send("tools/call", {"name": tool, "arguments": arguments}, **options)
        assert answer.code == 200, answer.text
        return answer["result"]

    async def tools(self, **options):
        listed = (await self.send("tools/list", **options))["result"]["tools"]
        return {tool["name"]: tool for tool in listed}


async def mcp_tool(project, name, result, *, tier="read_only", progress=(), until=None, **fields):
    """Register a tool of a scripted MCP server, which reports `progress` and awaits `until`."""
    upstream = project.upstream

    async def serve(http_request):
        port = http_request.transport.get_extra_info("peername")[1]
        asked = [seen for seen in upstream.requests if seen.client_port == port][-1].json
        reply = {"jsonrpc": "2.0", "id": asked["id"]}
        if asked["method"] != "tools/call":
            offer = {"supportedVersions": [STATELESS], "capabilities": {"tools": {}}, "tools": []}
            return web.json_response({**reply, "result": offer})
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(http_request)
        token = asked["params"].get("_meta", {}).get("progressToken")
        for done in progress if token is not None else ():
            params = {"progressToken": token, "progress": done, "total": 100}
            note = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
            await stream.write(f"data: {json.dumps(note)}\n\n".encode())
        if until:
            await until.wait()
        await stream.write(f"data: {json.dumps({**reply, 'result': result})}\n\n".encode())
        return stream

    upstream.script(f"/{name}", serve)
    where = {"kind": "mcp", "url": f"{upstream.url}/{name}"}
    await project.tool(name, tier, upstream=where, **fields)
