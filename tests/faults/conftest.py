"""Replicas that a test may kill or freeze, beside the shared ones that survive."""

import pytest

from tests.support.gateway import Gateway


@pytest.fixture
async def victim(gateway):
    async with Gateway(gateway.database_url, lease_seconds=3) as replica:
        yield replica
