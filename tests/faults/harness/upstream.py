"""An upstream that misbehaves, and keeps its own record of what it did."""

import asyncio
import itertools
import json
import secrets
import time
from collections import Counter

from aiohttp import web

from tests.faults.harness.records import Arrival
from tests.faults.harness.rules import TIMEOUT_SECONDS
from tests.faults.harness.spelling import amount_in, origin_of

MISBEHAVIOURS = (
    *("stall_before_acting", "stall_after_acting", "reset_before_acting", "reset_after_acting"),
    *("fail_before_acting", "fail_after_acting", "rate_limit", "decline"),
    *("hang_after_acting", "lose_session_after_acting", "say_much_after_acting"),
)
_ACTS = {"answer", "stall_before_acting", *(name for name in MISBEHAVIOURS if "after" in name)}
_SHARE_IN_STORM, _HANG_SECONDS, _MUCH = 0.3, 6, "much " * 400_000
_OFFER = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}


class RecordingUpstream:
    def __init__(self, arrivals, random, share_in_calm):
        self._arrivals, self._random, self._share_in_calm = arrivals, random, share_in_calm
        # Effects by the gateway's id for their call, where it sends that.
        self._of_call, self._sessions = {}, set()
        self._serials = itertools.count(1)
        # By key: the effect, or None for a refusal.
        self._remembered = {}
        self._at_work, self._acted = Counter(), set()
        # The misbehaviours that are frequent just now.
        self.storms = []

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None))
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def took_effect(self, origin):
        """What a person who checks would find. None while a request is still being worked on."""
        return None if self._at_work[origin] else origin in self._acted

    async def _handle(self, request):
        if request.path == "/find":
            found = self._of_call.get(request.query["call"])
            status = 500 if self._random.random() < 0.2 else 200
            return web.json_response({"found": [{"effect": found}] * bool(found)}, status=status)
        try:
            text = await request.text()
        except OSError:  # Its sender died between the headers and the body.
            return web.Response(status=400)
        message = json.loads(text or "{}")
        if request.path == "/pay_mcp" and (answer := self._of_the_protocol(request, message)):
            return answer[0]
        origin, behaviour = origin_of(text), self._choose_behaviour(request.path)
        self._arrivals.append(
            arrival := Arrival(origin, time.time(), behaviour, None, amount_in(text))
        )
        self._at_work[origin] += 1
        try:
            return await self._behave(request, message, arrival)
        finally:
            self._at_work[origin] -= 1

    def _of_the_protocol(self, request, message):
        """The answer in a list, unless this is a call in a session that stands."""
        method, session = message.get("method"), request.headers.get("Mcp-Session-Id")
        if method == "initialize":
            self._sessions.add(session := secrets.token_hex(8))
            return [_result(message, _OFFER, {"Mcp-Session-Id": session})]
        if session not in self._sessions:
            return [web.Response(status=404 if session else 400, text="No such session.")]
        if method == "tools/call":
            return []
        return [_result(message, {}) if "id" in message else web.Response(status=202)]

    def _choose_behaviour(self, path):
        # Every call to it was approved, so this gives approvers something to retry.
        if path == "/grant" and self._random.random() < _SHARE_IN_STORM:
            return "decline"
        if self.storms and self._random.random() < _SHARE_IN_STORM:
            return self._random.choice(self.storms)
        if self._random.random() < self._share_in_calm:
            return self._random.choice(MISBEHAVIOURS)
        return "answer"

    async def _behave(self, request, message, arrival):
        behaviour, key, effect = arrival.behaviour, request.headers.get("Idempotency-Key"), None
        stall = self._random.uniform(0.3, 2) * TIMEOUT_SECONDS
        if behaviour == "stall_before_acting":
            await asyncio.sleep(stall)
        if behaviour in _ACTS or behaviour == "decline":
            effect = self._remembered[key] if key in self._remembered else self._act(arrival)
            if key is not None:
                self._remembered[key] = effect
            if effect and "call" in message:
                self._of_call[message["call"]] = effect
        hangs, is_stdio = behaviour == "hang_after_acting", request.path == "/pay_stdio"
        if behaviour == "stall_after_acting" or (hangs and not is_stdio):
            await asyncio.sleep(_HANG_SECONDS if hangs else stall)
        if behaviour == "lose_session_after_acting" and request.path == "/pay_mcp":
            self._sessions.discard(request.headers["Mcp-Session-Id"])
            return web.Response(status=404, text="No such session.")
        if behaviour.startswith("reset") and request.transport is not None:
            request.transport.abort()
        if behaviour.startswith(("fail", "reset")):
            return web.Response(status=self._random.choice((500, 502, 503, 504)), text="Broken.")
        if behaviour == "rate_limit":
            return web.Response(status=429, headers={"Retry-After": self._random.choice("0019")})
        if effect is None:
            return web.Response(status=402, text="Declined.")
        said = {"effect": effect} | ({"more": _MUCH} if behaviour.startswith("say_much") else {})
        if request.path == "/pay_mcp":
            return _result(message, {"content": [], "structuredContent": said})
        return web.json_response(said, headers={"Hang": str(_HANG_SECONDS * hangs)})

    def _act(self, arrival):
        if arrival.behaviour != "decline":
            arrival.effect = next(self._serials)
            self._acted.add(arrival.origin)
        return arrival.effect


def _result(message, result, headers=None):
    return web.json_response(
        {"jsonrpc": "2.0", "id": message["id"], "result": result}, headers=headers
    )
