"""An MCP server on loopback whose every part a test can change, and which records what it hears.

async with ScriptedServer(HANDSHAKE) as server:
    server.handlers["buy"] = lambda call: said("Bought.")
"""

import asyncio
import inspect
import json
import secrets
from dataclasses import dataclass

from aiohttp import web

from tests.mcp.wire import STATELESS, text

QUESTION = {
    "method": "elicitation/create",
    "params": {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}},
}


def said(words):
    return {"content": [text(words)]}


class Fault(Exception):
    def __init__(self, code, message="No.", status=200):
        self.error, self.status = {"code": code, "message": message}, status


class _Asks(Exception):
    pass


@dataclass
class Heard:
    server: "ScriptedServer"
    method: str
    params: dict
    session: str | None
    headers: dict
    stream: web.StreamResponse | None = None
    _asked: int = 0

    async def ask(self, question=QUESTION):
        """The user's answer, in the way of the server's revision. None if the client refused."""
        if self.server.revision == STATELESS:
            self._asked += 1
            known = json.loads(self.params.get("requestState", "{}"))
            known |= self.params.get("inputResponses", {})
            if (key := f"q{self._asked}") not in known:
                raise _Asks({"inputRequests": {key: question}, "requestState": json.dumps(known)})
            return known[key]
        answer = self.server.awaited[name := secrets.token_hex(4)] = asyncio.Future()
        await _write(self.stream, {"id": name, **question})
        return await answer


class ScriptedServer:
    def __init__(self, revision):
        self.revision, self.instructions = revision, None
        self.tools, self.handlers, self.resources, self.prompts = [], {}, {}, {}
        self.sessions, self.ended, self.heard, self.awaited = set(), [], [], {}
        self.listeners, self.is_down = [], False

    async def __aenter__(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/mcp"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def seen(self, method="tools/call"):
        return [each for each in self.heard if each.method == method]

    async def announce(self):
        for stream in self.listeners:
            await _write(stream, {"method": "notifications/tools/list_changed"})

    async def _handle(self, request):
        message = await request.json() if request.can_read_body else {}
        method, session = message.get("method"), request.headers.get("Mcp-Session-Id")
        if self.is_down:
            return web.Response(status=503)
        if method == ("server/discover" if self.revision == STATELESS else "initialize"):
            return self._greet(message)
        if self.revision != STATELESS and session not in self.sessions:
            lost = {"id": message.get("id"), "error": {"code": -32001, "message": "No session"}}
            return web.json_response(lost, status=404 if session else 400)
        if request.method == "DELETE":
            self.sessions.remove(session)
            self.ended.append(session)
        elif request.method == "GET" or method == "subscriptions/listen":
            self.listeners.append(stream := await _stream(request))
            try:
                await asyncio.Future()
            finally:
                self.listeners.remove(stream)
        elif method is None:
            self.awaited.pop(message["id"]).set_result(message.get("result"))
        elif "id" in message:
            self.heard.append(Heard(self, method, message["params"], session, request.headers))
            return await self._answer(request, message["id"], self.heard[-1])
        return web.Response(status=202)

    def _greet(self, message):
        offers = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
        result = {"protocolVersion": self.revision, "supportedVersions": [self.revision]}
        result |= {"capabilities": offers, "instructions": self.instructions}
        headers = {}
        if self.revision != STATELESS:
            self.sessions.add(headers.setdefault("Mcp-Session-Id", secrets.token_hex(6)))
        return web.json_response({"id": message["id"], "result": result}, headers=headers)

    async def _answer(self, request, request_id, call):
        handler = self.handlers.get(call.params.get("name"))
        if call.method == "tools/call" and inspect.iscoroutinefunction(handler):
            call.stream = await _stream(request)
        status = 200
        try:
            result = self._result(call, handler)
            answer = {"result": await result if inspect.isawaitable(result) else result}
        except _Asks as asks:
            answer = {"result": {"resultType": "input_required", **asks.args[0]}}
        except Fault as fault:
            answer, status = {"error": fault.error}, fault.status
        if call.stream is None:
            return web.json_response({"id": request_id, **answer}, status=status)
        await _write(call.stream, {"id": request_id, **answer})
        return call.stream

    def _result(self, call, handler):
        name, uri = call.params.get("name"), call.params.get("uri")
        match call.method:
            case "tools/call" | "prompts/get" if handler:
                return handler(call)
            case "tools/call":
                return said(call.session or "Done.")
            case "tools/list":
                return {"tools": self.tools}
            case "resources/list":
                return {"resources": [{"uri": uri, "name": uri} for uri in self.resources]}
            case "resources/templates/list":
                return {"resourceTemplates": [{"uriTemplate": "doc://{page}", "name": "page"}]}
            case "resources/read" if uri in self.resources:
                return {"contents": [{"uri": uri, "text": self.resources[uri]}]}
            case "prompts/list":
                return {"prompts": [{"name": name} for name in self.prompts]}
            case "prompts/get" if name in self.prompts:
                return {"messages": [{"role": "user", "content": text(self.prompts[name])}]}
            case "completion/complete":
                typed = call.params["argument"]["value"]
                known = [word for word in self.prompts.values() if word.startswith(typed)]
                return {"completion": {"values": known}}
            case "ping":
                return {}
        raise Fault(-32602, "Not found")


async def _stream(request):
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await stream.prepare(request)
    return stream


async def _write(stream, message):
    await stream.write(f"data: {json.dumps({'jsonrpc': '2.0', **message})}\n\n".encode())
