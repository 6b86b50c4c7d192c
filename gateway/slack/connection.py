"""The Socket Mode connection. Only this module needs the `slack` extra."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from gateway.services import WORKERS_FOLDER, Services
from gateway.slack import clicks
from gateway.tasks import Tasks, attempt, repeat

_PATIENCE_SECONDS = 30


@asynccontextmanager
async def listening(services: Services) -> AsyncIterator[None]:
    """In the background, so that the gateway serves whether or not Slack answers."""
    connection, work = Tasks(), Tasks()
    connection.spawn(_listen(services, work))
    try:
        yield
    finally:
        await connection.finish(0)
        await work.finish(5)


async def _listen(services: Services, work: Tasks) -> None:
    connect = partial(_stay_connected, services, work)
    if sys.platform == "win32" or not (folder := os.environ.get(WORKERS_FOLDER)):
        return await repeat(connect, 1)
    import fcntl

    # Slack allows an app ten connections. One worker holds this lock, and another if it dies.
    with (Path(folder) / "slack.lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await asyncio.sleep(1)
            else:
                await repeat(connect, 1)


async def _stay_connected(services: Services, work: Tasks) -> None:
    """The SDK reconnects, but can keep trying an address that has lapsed. Then this returns."""
    settings = services.settings
    through = settings.network.proxy_for(URL(settings.slack_api_url))
    proxy, trusted = str(through) if through else "", settings.network.context(None)
    web = AsyncWebClient(settings.slack_bot_token, base_url=settings.slack_api_url, ssl=trusted)
    # Afterwards, or the SDK would take one from the environment unasked.
    web.proxy = proxy or None

    async def act(click: clicks.Click) -> None:
        if message := await clicks.answer(services, click):
            await web.chat_postEphemeral(channel=click.channel, user=click.user.id, **message)

    async def receive(client: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        await client.send_socket_mode_response(SocketModeResponse(request.envelope_id))
        if click := clicks.read_click(request.payload):
            work.spawn(attempt(partial(act, click)))

    client = SocketModeClient(settings.slack_app_token or "", web_client=web)
    client.proxy = web.proxy
    client.socket_mode_request_listeners.append(receive)
    connecting = asyncio.create_task(client.connect())  # type: ignore[no-untyped-call]
    try:
        seconds_down = 0
        while seconds_down < _PATIENCE_SECONDS:
            await asyncio.sleep(1)
            seconds_down = 0 if await client.is_connected() else seconds_down + 1
    finally:
        connecting.cancel()
        await client.close()  # type: ignore[no-untyped-call]
