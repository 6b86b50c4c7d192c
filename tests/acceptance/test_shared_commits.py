"""Steps that share a transaction give what they would have given one after another."""

import asyncio
from contextlib import asynccontextmanager

from tests.acceptance.test_export import LOOP, agreed_verdict
from tests.support.upstream import reply


@asynccontextmanager
async def piling_up(project, clock):
    """The steps that arrive meanwhile wait for a lock, and so are committed together."""
    async with clock.connection.transaction():
        lock = "SELECT FROM agents WHERE project = $1 FOR UPDATE"
        await clock.connection.execute(lock, project.name)
        yield
        await asyncio.sleep(0.3)


async def test_answers_replay_in_the_order_that_they_came(project, upstream, gateway, clock):
    await project.tool("search", "read_only")
    releases = [asyncio.Event() for _ in range(8)]
    upstream.script("/search", *(reply(json={"hits": []}, until=each) for each in releases))
    calls = []
    for sent in range(1, 9):
        calls.append(asyncio.create_task(project.call("search", via=gateway)))
        await upstream.wait_for("/search", sent)

    async with piling_up(project, clock):
        for release in reversed(releases):
            release.set()
            await asyncio.sleep(0.01)
    await asyncio.gather(*calls)
    await project.call("search")

    assert await agreed_verdict(project) == LOOP


async def test_each_run_is_new_to_just_one_of_those_who_open_it(project, gateway, clock):
    await project.open_run("earlier")

    async with piling_up(project, clock):
        opening = asyncio.gather(
            *(
                project.request("PUT", f"/v1/runs/{run}", project.host, {}, via=gateway)
                for run in "aaabbb"
            )
        )

    opened = sorted((answer["id"], answer.code) for answer in await opening)
    assert opened == [(run, code) for run in "ab" for code in (200, 200, 201)]
