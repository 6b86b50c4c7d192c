"""Three replicas, each with a proxy of its own to the primary, and the last behind PgBouncer."""

import asyncio
import json
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from tests.faults.harness.rules import LEASE_SECONDS, MAIN_PROJECT, definition_of
from tests.support.database_proxy import DatabaseProxy
from tests.support.gateway import Gateway
from tests.support.pgbouncer import through_pgbouncer
from tests.support.releases import source_of
from tests.support.replication import Pair, replicated

# Longer than any freeze, so that what a replica says on waking is heard.
PATIENCE_SECONDS = 30


class Replica(Gateway):
    def __init__(self, number, proxy, url, config, *, plant, source):
        options = ("--config", config, "--project", MAIN_PROJECT)
        super().__init__(url, *options, lease_seconds=LEASE_SECONDS, planted=plant)
        self.number, self.proxy, self.source = number, proxy, source
        self.module = "tests.faults.harness.planted" if plant else "gateway"
        self.in_rotation = True
        # Held by a fault, so that no other thaws or restarts it meanwhile.
        self.troubled = asyncio.Lock()

    def failures(self):
        if self.process.poll() is not None:
            yield f"replica {self.number} ended by itself, with {self.process.returncode}"
        for line in self.log.splitlines():
            is_error = '"level":"error"' in line and '"database unusable"' not in line
            if is_error or "Traceback" in line:
                yield f"replica {self.number} logged {line[:200]} ... {line[200:][-1500:]}"


@dataclass
class Cluster:
    postgres: Pair
    upstream_url: str
    replicas: list[Replica]
    session: aiohttp.ClientSession

    def shuffled(self, random):
        """As a load balancer would have them: those that pass its checks, if any do."""
        replicas = random.sample(self.replicas, len(self.replicas))
        return [replica for replica in replicas if replica.in_rotation] or replicas

    async def ask(self, replica, method, path, token, body=None, headers=(), *, patience=None):
        """The status and the body, or (None, None) if no answer came."""
        headers = {"Authorization": f"Bearer {token}", **dict(headers)}
        try:
            async with (
                asyncio.timeout(patience or PATIENCE_SECONDS),
                self.session.request(
                    method, replica.url + path, data=body, headers=headers
                ) as reply,
            ):
                return reply.status, await reply.read()
        except (aiohttp.ClientError, OSError):
            return None, None


@asynccontextmanager
async def running_cluster(upstream_url, *, plant, release):
    async with AsyncExitStack() as stack:
        postgres = await stack.enter_async_context(replicated())
        # As some providers have it. The gateway has to insist on its own commits.
        await postgres.primary.set("synchronous_commit", "off")
        await postgres.standby.set("synchronous_commit", "off")
        source = release and stack.enter_context(source_of(release))
        config = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "tools.json"
        command = {"name": "pay_stdio", **definition_of("pay_stdio", upstream_url)}
        config.write_text(json.dumps({"tools": [command]}))
        replicas = []
        for number in range(3):
            proxy = DatabaseProxy(postgres.primary.url, lambda: postgres.primary.port)
            url = (await stack.enter_async_context(proxy)).url
            if number == 2:
                url = await stack.enter_async_context(through_pgbouncer(url))
                url += "&pgbouncer=true" * bool(release)
            replicas.append(Replica(number, proxy, url, config, plant=plant, source=source))
        await asyncio.gather(*map(stack.enter_async_context, replicas))
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )
        yield Cluster(postgres, upstream_url, replicas, await stack.enter_async_context(session))
