"""A pretend shop on loopback. It guards against nothing, and `/effects` lists what it did."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

_POLLS_UNTIL_DONE = 8


class Shop:
    def __init__(self) -> None:
        self.url = ""
        self.effects: list[dict[str, Any]] = []
        self._polls: Counter[str] = Counter()

    async def customer(self, request: web.Request) -> web.Response:
        number = request.match_info["id"]
        if len(number) > 3:
            return web.json_response({"message": f"no customer {number}"}, status=404)
        return web.json_response({"id": number, "email": f"customer{number}@example.com"})

    async def charge(self, request: web.Request) -> web.Response:
        charge = {"customer": "cus_7", "amount": 4000, "currency": "usd"}
        return web.json_response({"id": request.match_info["id"], **charge})

    async def report(self, request: web.Request) -> web.Response:
        name = (await request.json())["name"]
        self._polls[name] += 1
        done = self._polls[name] >= _POLLS_UNTIL_DONE
        return web.json_response({"name": name, "status": "done" if done else "running"})

    async def act(self, request: web.Request) -> web.Response:
        asked = await request.json()
        self.effects.append({"path": request.path, "arguments": asked})
        number = len(self.effects)
        if str(asked.get("charge")).endswith("slow"):
            await asyncio.sleep(3)
        return web.json_response({"effect": number})

    async def list_effects(self, _: web.Request) -> web.Response:
        return web.json_response(self.effects)


@asynccontextmanager
async def open_shop() -> AsyncIterator[Shop]:
    shop, app = Shop(), web.Application()
    app.add_routes(
        [
            web.get("/customers/{id}", shop.customer),
            web.get("/charges/{id}", shop.charge),
            web.get("/effects", shop.list_effects),
            web.post("/reports", shop.report),
            web.post("/{anything:.*}", shop.act),
            web.put("/{anything:.*}", shop.act),
        ]
    )
    # A slow handler ends when its caller hangs up, and so is not left to be cut at Ctrl-C.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        shop.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield shop
    finally:
        await runner.cleanup()
