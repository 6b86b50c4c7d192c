import pytest

from tests.mcp.wire import HANDSHAKE, STATELESS, Wire


@pytest.fixture(params=[HANDSHAKE, STATELESS])
def mcp(request, project):
    """Runs a test on both generations of the protocol."""
    return Wire(project, request.param)


@pytest.fixture
def stateless(project):
    return Wire(project, STATELESS)
