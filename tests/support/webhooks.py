"""Adding webhooks to a project, and waiting on its outbox."""

import pytest

from tests.support.gateway import eventually


async def subscribe(project, path="/hook", **fields):
    body = {"url": project.upstream.url + path, **fields} if path else fields
    answer = await project.post("/v1/webhooks", project.admin, body)
    assert answer.code == 201, answer
    return answer


@pytest.fixture
async def unsubscribe(project):
    """Or the replicas would go on sending to a port that is no longer this test's."""
    yield
    for hook in (await project.get("/v1/webhooks"))["items"]:
        await project.request("DELETE", f"/v1/webhooks/{hook['id']}", project.admin)


async def drained(project, clock, *, but=0):
    """Wait until each event has been delivered or left out, so that an absence means something."""
    query = """
        SELECT count(*) <= $2 FROM outbox JOIN webhooks w ON w.id = webhook_id WHERE project = $1
    """
    await eventually(lambda: clock.connection.fetchval(query, project.name, but))


async def shows(project, field):
    """Wait until the project's only webhook has this field, and give it."""

    async def probe():
        return (await project.get("/v1/webhooks"))["items"][0][field]

    return await eventually(probe)
