"""`tiergate suggest` and its route, over a history that agents made."""

import asyncio
from decimal import Decimal
from functools import partial

import pytest
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.database.connection import create_engine
from gateway.ledger.reads import past
from gateway.ledger.reads.reader import Reader
from tests.support.gateway import eventually
from tests.support.project import SPEND, Project
from tests.support.upstream import reply

DAY = 86400


@pytest.fixture
async def history(project, upstream):
    """24 runs of three reads and a refund. Some of what they sent is sealed."""
    headers = {"X-Key": "hunter2"}
    await project.tool("look", "read_only", redact=["/card"], labels={"customer": "args.id"})
    await project.tool(
        "refund", "financial", spend=SPEND, upstream={"headers": headers}, description="${HOME}"
    )
    await project.policy(mode="shadow", tiers={"financial": {"max_calls_per_minute": 1000}})

    async def work(n):
        for step in range(3):
            await project.call("look", {"id": f"cus_{n}", "card": f"4242-{step}"}, run=f"run-{n}")
        await project.call("refund", {"amount": 50 if n == 0 else n}, run=f"run-{n}")

    upstream.script("/look", *(reply(json={"thing": n}) for n in range(72)))
    await asyncio.gather(*map(work, range(24)))


@pytest.fixture
def cli(terminal, gateway, project):
    target = {"TIERGATE_URL": gateway.url, "TIERGATE_TOKEN": project.admin}
    return partial(asyncio.to_thread, terminal.output, **target)


async def test_what_is_printed_can_be_applied_and_nothing_changes_before(
    project, history, cli, tmp_path, upstream
):
    before = await project.get("/v1/policy")
    (patch := tmp_path / "patch.yaml").write_text(printed := await cli("suggest"))
    (manifest := tmp_path / "all.yaml").write_text(await cli("suggest", "--manifest"))

    assert "# profiles.default.max_calls: 200 -> 20\n" in printed
    assert "It would have held 1 of 24 calls (1 a day)." in printed
    assert "hunter2" not in manifest.read_text()
    assert await project.get("/v1/policy") == before

    await cli("policy", "patch", patch)
    assert list((await project.get("/v1/suggestions"))["patch"]) == []
    changes = await cli("apply", manifest)
    assert [line for line in changes.splitlines() if "->" in line] == [
        "  spend.approve_above: 100 -> 25"
    ]
    assert "There is nothing to suggest." in await cli("suggest")
    assert (await project.call("refund", {"amount": 26}))["status"] == "pending_approval"
    assert (await project.call("refund", {"amount": 25}, run="other"))["status"] == "ok"
    assert upstream.seen("/refund")[-1].headers["X-Key"] == "hunter2"


async def test_erasing_calls_changes_no_suggestion(project, history):
    before = await project.get("/v1/suggestions")
    erasure = await project.post("/v1/erasures", project.admin, {"label": "customer:cus_7"})

    async def is_done():
        return (await project.get(f"/v1/erasures/{erasure['id']}"))["finished_at"]

    await eventually(is_done, 30)
    assert await project.get("/v1/suggestions") == before
    assert before["basis"]["calls"] == 96


async def test_only_this_project_and_this_period_count(
    project, history, http, replicas, upstream, clock
):
    neighbour = await Project(http, replicas, upstream).get("/v1/suggestions")
    assert (neighbour["basis"]["calls"], neighbour["patch"]) == (0, {})

    await project.call("refund", {"amount": 60}, run=None)
    await clock.advance(4 * DAY)
    await project.call("refund", {"amount": 70}, run=None)
    everything = await project.get("/v1/suggestions")
    lately = await project.get(f"/v1/suggestions?seconds={DAY}")

    assert (everything["basis"]["calls"], lately["basis"]["calls"]) == (98, 1)
    assert everything["suggestions"][-1]["with_suggested"] == {
        "stopped": 1,
        "holds_per_day": Decimal("0.25"),
    }
    assert (await project.get("/v1/suggestions?seconds=0")).code == 400


async def test_a_large_history_is_sampled_and_its_rates_are_scaled_up(
    project, history, gateway, monkeypatch
):
    for n in range(12):
        await project.call("look", {"id": f"other_{n}"}, run=None)
    for name, most in {"MOST_CALLS": 25, "MOST_IMPLICIT_CALLS": 7, "PAGE": 5}.items():
        monkeypatch.setattr(past, name, most)
    engine = create_engine(gateway.database_url)
    async with AsyncSession(engine) as session:
        reader = Reader(session, project.name, None)
        sample = await past.draw_sample(reader, DAY)
        pages = [[*await past.read_page(reader, page, sample.since)] for page in sample.pages()]
    await engine.dispose()

    runs = [run for page in pages for run in page]
    assert sample.is_partial
    assert max(sum(len(run.calls) for run in page) for page in pages) == 5
    assert sum(len(run.calls) for run in runs) == 24 + 7
    assert sum(len(run.calls) * run.per_day for run in runs) == pytest.approx(96 + 12)
