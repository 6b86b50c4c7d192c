"""Slack's Web API and Socket Mode on loopback, as its documents describe them."""

import itertools
import json

from aiohttp import web

from tests.support.gateway import eventually

APP_TOKEN, BOT_TOKEN = "xapp-1-for-tests", "xoxb-for-tests"


class Slack:
    def __init__(self):
        # Each by its `ts`, as it stands now.
        self.messages = {}
        self.ephemerals, self.sockets, self.refusals = [], [], []
        self._acknowledged, self._numbers = set(), itertools.count(1)

    async def __aenter__(self):
        app = web.Application()
        app.add_routes([web.post("/api/{method}", self._api), web.get("/link", self._socket)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def posted(self, channel):
        return [message for message in self.messages.values() if message["channel"] == channel]

    async def message(self, channel, words=""):
        """The channel's only message, once it has these words."""

        async def probe():
            return [each for each in self.posted(channel) if words in text_of(each)]

        found = await eventually(probe)
        assert len(self.posted(channel)) == 1
        return found[0]

    async def connected(self):
        async def probe():
            return self.sockets

        return (await eventually(probe))[-1]

    async def press(self, message, action, user, *, reason=None, team="T1"):
        payload = {
            "type": "block_actions",
            "team": {"id": team},
            "user": {"id": user, "username": f"name-of-{user}", "team_id": team},
            "channel": {"id": message["channel"]},
            "actions": [buttons_of(message)[action]],
            "state": {"values": {"reason": {"reason": {"value": reason}}}},
        }
        await self.deliver(payload)

    async def deliver(self, payload):
        number = str(next(self._numbers))
        envelope = {"type": "interactive", "envelope_id": number, "payload": payload}
        await (await self.connected()).send_json(envelope)

        async def acknowledged():
            return number in self._acknowledged

        await eventually(acknowledged)

    async def rebuff(self, message, action, user, **options):
        """Press, and give what that user alone is told."""
        before = len(self.ephemerals)
        await self.press(message, action, user, **options)

        async def told():
            return self.ephemerals[before:]

        (answer,) = await eventually(told)
        assert (answer["user"], answer["channel"]) == (user, message["channel"])
        return answer["text"]

    async def _api(self, request):
        method = request.match_info["method"]
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return _refusal("invalid_auth")
        if method == "apps.connections.open":
            return web.json_response({"ok": True, "url": f"ws{self.url[4:]}/link"})
        body = await request.json()
        if method == "chat.postEphemeral":
            self.ephemerals.append(body)
            return web.json_response({"ok": True})
        if self.refusals:
            return _refusal(self.refusals.pop())
        sizes = [len(block["text"]["text"]) for block in body["blocks"] if "text" in block]
        if len(body["blocks"]) > 50 or not all(0 < size <= 3000 for size in sizes):
            return _refusal("invalid_blocks")
        if method == "chat.postMessage":
            body["ts"] = f"1700000000.{next(self._numbers):06}"
        elif method != "chat.update" or body["ts"] not in self.messages:
            return _refusal("message_not_found")
        self.messages[body["ts"]] = body
        answer = {"ok": True, "channel": body["channel"], "ts": body["ts"], "message": body}
        return web.json_response(answer)

    async def _socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.sockets.append(socket)
        try:
            async for frame in socket:
                self._acknowledged.add(json.loads(frame.data)["envelope_id"])
        finally:
            self.sockets.remove(socket)
        return socket


def text_of(message):
    return "\n".join(block["text"]["text"] for block in message["blocks"] if "text" in block)


def buttons_of(message):
    buttons = (each for block in message["blocks"] for each in block.get("elements", ()))
    return {button["action_id"]: button for button in buttons}


def _refusal(error):
    return web.json_response({"ok": False, "error": error})
