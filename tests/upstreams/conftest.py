import pytest

from gateway.upstreams.hosts import HostRules
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import build_request
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.replies.classification import classify
from tests.support.upstream import Upstream
from tool_registry.upstreams.http_upstream import HttpUpstream


@pytest.fixture
async def upstream():
    async with Upstream() as upstream:
        yield upstream


@pytest.fixture
async def sender():
    async with HttpSender(HostRules(), max_result_bytes=100_000) as sender:
        yield sender


@pytest.fixture
def call(upstream, sender):
    """Send one call to `/tool` and classify the reply. Other keywords configure the upstream."""

    async def call(
        tier=Tier.READ_ONLY, arguments=None, *, timeout=30, via=sender, now=0, errors=(), **fields
    ):
        target = HttpUpstream(**{"url": f"{upstream.url}/tool", **fields})
        tool = Tool(name="tool", tier=tier, keyed=bool(target.idempotency_header), errors=errors)
        request = build_request(target, arguments or {})
        reply = await via.send(request, key="call-1", timeout_seconds=timeout, safe=tool.safe)
        return classify(reply, tool, now)

    return call
