import pytest

from tests.mcp.wire import HANDSHAKE, STATELESS, Wire
from tests.support.scripted_mcp import ScriptedServer


@pytest.fixture(params=[HANDSHAKE, STATELESS])
def mcp(request, project):
    """Runs a test on both generations of the protocol."""
    return Wire(project, request.param)


@pytest.fixture
def stateless(project):
    return Wire(project, STATELESS)


@pytest.fixture(params=[HANDSHAKE, STATELESS], ids=["old server", "new server"])
async def server(request):
    """Runs a test with a server of each generation behind the gateway."""
    async with ScriptedServer(request.param) as server:
        yield server


@pytest.fixture
async def old_server():
    async with ScriptedServer(HANDSHAKE) as server:
        yield server


@pytest.fixture
async def new_server():
    async with ScriptedServer(STATELESS) as server:
        yield server
