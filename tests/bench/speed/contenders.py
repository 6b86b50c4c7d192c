"""Starting each contender in front of the upstream, at its best."""

import secrets
import ssl
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import aiohttp
import certifi
import jwt

from policies.config.tiers import Tier
from tests.bench.speed.doors import Direct, Mcp, PassThrough, Rest
from tests.bench.speed.programs import ROOT, Program, cpu_seconds
from tests.bench.speed.workload import READ, SCHEMAS, WRITE
from tests.mcp.wire import HANDSHAKE
from tests.support.gateway import SECRET_KEY, answers_ok
from tests.support.postgres import PostgresServer
from tests.support.project import Project

SLOW = "slow"
_PLENTY = 10**9
_LIMITS = ("max_calls_per_run", "max_calls_per_minute", "max_calls_per_day")
_RAISED = {
    "tiers": {tier: dict.fromkeys(_LIMITS, _PLENTY) for tier in ("read_only", "financial")},
    "profiles": {"default": {"max_calls": _PLENTY, "max_seconds": 86400}},
}
_SPEND = {"amount": "/amount", "approve_above": 100, "max_per_run": _PLENTY, "max_per_day": _PLENTY}


class Field(AsyncExitStack):
    """One Postgres and one upstream, and whatever is started beside them."""

    async def __aenter__(self):
        self.postgres = self.enter_context(PostgresServer())
        self.http = await self.enter_async_context(aiohttp.ClientSession())
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.upstream = await self._start(sys.executable, "-m", f"{__package__}.upstream", "{port}")
        self.direct = Direct(name="No proxy", programs=[self.upstream])
        return self

    def postgres_cpu_seconds(self):
        return cpu_seconds(self.postgres.pid)

    async def upstream_says(self, path):
        async with self.http.get(self.upstream.url + path) as response:
            return await response.json()

    async def pass_through(self):
        module = f"{__package__}.pass_through"
        program = await self._start(sys.executable, "-m", module, "{port}", self.upstream.url)
        return PassThrough(name="Bare pass-through", programs=[program])

    async def far_database(self):
        """A new one, a millisecond away."""
        url = urlsplit(await self.postgres.create_database())
        socket_file = f"{parse_qs(url.query)['host'][0]}/.s.PGSQL.5432"
        link = await self._start(
            sys.executable, "-m", f"{__package__}.slow_link", "{port}", socket_file
        )
        return f"postgres://tiergate@127.0.0.1:{link.port}{url.path}?sslmode=disable"

    async def fastmcp(self, upstream_kind):
        return await self._start(
            *(_python_of("fastmcp"), "-m", f"{__package__}.fastmcp_proxy"),
            *("{port}", self.upstream.url, upstream_kind),
            SSL_CERT_FILE=self._one_certificate(),
            FASTMCP_CHECK_FOR_UPDATES="off",
            FASTMCP_TELEMETRY_MODE="off",
            FASTMCP_LOG_LEVEL="ERROR",
        )

    async def contextforge(self):
        database, key = await self.postgres.create_database(), secrets.token_urlsafe(48)
        program = await self._start(
            *(_python_of("contextforge"), "-m", "uvicorn", "mcpgateway.main:app"),
            *("--port", "{port}", "--no-access-log", "--log-level", "error"),
            ready=lambda url: answers_ok(f"{url}/health"),
            folder=self._folder,
            DATABASE_URL=database.replace("postgresql:", "postgresql+psycopg:"),
            DB_POOL_SIZE=50,
            JWT_SECRET_KEY=key,
            AUTH_ENCRYPTION_SECRET=secrets.token_urlsafe(48),
            PLATFORM_ADMIN_PASSWORD=secrets.token_urlsafe(24) + "aA1!",
            DEFAULT_USER_PASSWORD=secrets.token_urlsafe(24) + "aA1!",
            BASIC_AUTH_PASSWORD=secrets.token_urlsafe(24) + "aA1!",
            SSL_CERT_FILE=self._one_certificate(),
            SSRF_ALLOW_LOCALHOST="true",
            RATE_LIMITING_ENABLED="false",
            RATE_LIMITING_REDIS_ENABLED="false",
            MCPGATEWAY_CATALOG_ENABLED="false",
            MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK="false",
            LLMCHAT_ENABLED="false",
            LOG_LEVEL="ERROR",
        )
        claims = {"sub": "admin@example.com", "iss": "mcpgateway", "aud": "mcpgateway-api"}
        claims |= {"jti": "bench", "exp": time.time() + 86400, "is_admin": True, "teams": None}
        bearer = {"Authorization": f"Bearer {jwt.encode(claims, key)}"}
        for name, where in self._http_upstreams().items():
            tool = {"name": name, "url": where["url"], "request_type": where["method"]}
            tool |= {"integration_type": "REST", "input_schema": SCHEMAS[name]}
            sending = self.http.post(f"{program.url}/tools", json={"tool": tool}, headers=bearer)
            async with sending as response:
                assert response.ok, await response.text()
        return Mcp(
            name="ContextForge",
            programs=[program],
            identity=lambda _: bearer,
            revision=HANDSHAKE,
            path="/rpc",
            renamed=lambda tool: tool.replace("_", "-"),
        )

    async def tiergate(self, database=None, source=ROOT):
        database = database or await self.postgres.create_database()
        program = await self._start(
            *(sys.executable, "-m", "gateway", "serve", "--port", "{port}"),
            ready=lambda url: answers_ok(f"{url}/readyz"),
            folder=source,
            TIERGATE_DATABASE_URL=database,
            TIERGATE_SECRET_KEY=SECRET_KEY,
        )
        program.database = database
        return program

    async def project(self, gateway, upstream_kind="http", **of_write):
        """A new project with the two tools and raised limits. `of_write` adds to the write tool."""
        project = Project(self.http, [gateway], self.upstream)
        await project.policy(**_RAISED)
        over_mcp = {tool: {"kind": "mcp", "url": f"{self.upstream.url}/mcp"} for tool in SCHEMAS}
        where = over_mcp if upstream_kind == "mcp" else self._http_upstreams()
        await project.tool(READ, "read_only", upstream=where[READ], input_schema=SCHEMAS[READ])
        write = {"input_schema": SCHEMAS[WRITE], "spend": _SPEND, **of_write}
        await project.tool(WRITE, "financial", upstream=where[WRITE], **write)
        slow = {"method": "GET", "url": f"{self.upstream.url}/slow/{{id}}"}
        await project.tool(SLOW, "read_only", upstream=slow, policy={"timeout_seconds": 300})
        return project

    async def rest(self, *gateways, name="Tiergate", project=None):
        project = project or await self.project(gateways[0])
        return Rest(name=name, programs=gateways, identity=own_runs(project))

    def _http_upstreams(self):
        return {
            READ: {"method": "GET", "url": f"{self.upstream.url}/items/{{id}}"},
            WRITE: {"method": "POST", "url": f"{self.upstream.url}/refunds"},
        }

    def _one_certificate(self):
        """Both peers load the whole bundle again and again, which would be most of their cost."""
        first = Path(certifi.where()).read_text().partition(ssl.PEM_FOOTER)[0]
        (bundle := self._folder / "one.pem").write_text(f"{first}{ssl.PEM_FOOTER}\n")
        return bundle

    async def _start(self, *command, **options):
        return await self.enter_async_context(Program(*command, **options))


def own_runs(project, run=None):
    """Each caller is an agent with a token and, unless they share `run`, a run of its own."""
    prefix, known = secrets.token_hex(4), {}

    def identity(caller):
        if caller not in known:
            token = project.token(f"agent-{caller}", "agent", tiers=list(Tier), run=run)
            known[caller] = {"Authorization": f"Bearer {token}", "X-Run-Id": f"{prefix}-{caller}"}
        return known[caller]

    return identity


def _python_of(peer):
    python = ROOT / ".peers" / peer / "bin" / "python"
    if not python.exists():
        sys.exit(f"{peer} is not installed. Run .ci/install-bench, as `make bench` does.")
    return python
