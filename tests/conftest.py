"""One Postgres and two replicas serve a whole session. Each test has a project of its own."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import pytest
from hypothesis import settings
from hypothesis.internal import constants_ast
from hypothesis.internal.conjecture import providers
from playwright.async_api import async_playwright

from tests.peers.programs import CHROMIUM
from tests.support.gateway import Clock, Gateway
from tests.support.pgbouncer import through_pgbouncer
from tests.support.postgres import PostgresServer, reachable_folder
from tests.support.project import Project
from tests.support.terminal import Terminal
from tests.support.upstream import Upstream

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whatever source is loaded, which would undo the seed.
providers._get_local_constants = constants_ast.Constants


def pytest_addoption(parser):
    parser.addoption("--pgbouncer", action="store_true", help="Put it before the shared replicas.")


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
async def replicas(postgres, pytestconfig):
    url = await postgres.create_database()
    async with AsyncExitStack() as stack:
        if pytestconfig.getoption("--pgbouncer"):
            url = await stack.enter_async_context(through_pgbouncer(url))
        yield await asyncio.gather(*(stack.enter_async_context(Gateway(url)) for _ in range(2)))


@pytest.fixture(scope="session")
def gateway(replicas):
    return replicas[0]


@pytest.fixture(scope="session")
async def clock(gateway):
    async with Clock(gateway.database_url) as clock:
        yield clock


@pytest.fixture
async def http():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield session


@pytest.fixture
async def upstream():
    async with Upstream() as upstream:
        yield upstream


@pytest.fixture(scope="module")
def terminal():
    with reachable_folder() as folder:
        yield Terminal(Path(folder) / "my data")


@pytest.fixture
def project(http, replicas, upstream, clock):
    """Depends on the clock, which starts the day afresh so that no test runs over midnight."""
    return Project(http, replicas, upstream)


@pytest.fixture(scope="module")
async def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    # No name resolves, so nothing leaves loopback: the provider's own page asks for a stylesheet.
    flags = ["--disable-gpu", "--disable-quic"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser
        await browser.close()
