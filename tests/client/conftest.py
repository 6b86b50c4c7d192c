import asyncio
from contextlib import AsyncExitStack

import aiohttp
import pytest
from aiohttp import web

import tiergate
from policies.config.tiers import Tier
from tests.support.upstream import Upstream, reset


class Proxy(Upstream):
    """Passes requests on to the gateway, except where a path has a script."""

    def __init__(self, session, target):
        super().__init__()
        self._session, self._target = session, target
        self._faults = {}

    def on(self, ending, *steps):
        """The next requests whose paths end so get these steps, one each."""
        self._faults[ending] = list(steps)

    def sent(self, ending):
        return [request for request in self.requests if request.path.endswith(ending)]

    async def forward(self, request):
        headers = {k: v for k, v in request.headers.items() if k.lower() != "content-length"}
        url = aiohttp.client.URL(self._target + request.raw_path, encoded=True)
        body = self.sent(request.path)[-1].body
        async with self._session.request(request.method, url, data=body, headers=headers) as answer:
            return web.Response(status=answer.status, body=await answer.read())

    async def lose_answer(self, request):
        await self.forward(request)
        return await reset()(request)

    async def _handle(self, request):
        faults = (steps for end, steps in self._faults.items() if request.path.endswith(end))
        steps = next(faults, None)
        self.script(request.path, steps.pop(0) if steps else self.forward)
        return await super()._handle(request)


class Threaded:
    """A sync client or run, with the async one's manners."""

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if name == "join_run":
            return lambda run_id: Threaded(member(run_id))
        if not callable(member):
            return member

        async def call(*args, **kwargs):
            value = await asyncio.to_thread(member, *args, **kwargs)
            return Threaded(value) if isinstance(value, tiergate.Run) else value

        return call

    async def __aenter__(self):
        self._target.__enter__()
        return self

    async def __aexit__(self, *details):
        return await asyncio.to_thread(self._target.__exit__, *details)


@pytest.fixture
def token(project):
    return project.token("host-1", "host", "agent", tiers=list(Tier))


@pytest.fixture
async def proxy(http, gateway):
    async with Proxy(http, gateway.url) as proxy:
        yield proxy


@pytest.fixture
async def connect(project, gateway, token):
    """Registers the local tools it is given, and makes a client that can run them."""
    async with AsyncExitStack() as stack:

        async def connect(*tools, sync=False, **options):
            if tools:
                manifest = tiergate.manifest(tools).encode()
                applied = await project.post("/v1/manifests", project.admin, manifest)
                assert applied.code == 200, applied
            options = {"url": gateway.url, "token": token, "local_tools": tools, **options}
            client = (
                Threaded(tiergate.Client(**options)) if sync else tiergate.AsyncClient(**options)
            )
            return await stack.enter_async_context(client)

        yield connect


@pytest.fixture(params=[True, False], ids=["sync", "async"])
def sync(request):
    return request.param
