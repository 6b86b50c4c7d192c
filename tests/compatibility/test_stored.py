"""What any release stored opens, whole, and still guards its calls."""

import json
from decimal import Decimal

import pytest

from gateway.database.connection import connect
from tests.compatibility.release import migration_digests, releases
from tests.compatibility.stored import HELD, PAID, UNKNOWN, project_on
from tests.support.upstream import reply

pytestmark = pytest.mark.parametrize("release", releases(), ids=lambda folder: folder.name)


def as_far_as(now, then):
    """`now`, less the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_far_as(now[name], then[name]) for name in now if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


async def restored(postgres, release, written_at):
    """With its clock set back to when it was written, or all in it would have expired."""
    url = await postgres.create_database()
    connection = await connect(url)
    await connection.execute((release / "database.sql").read_text("utf-8"))
    behind = await connection.fetchval("SELECT date_part('epoch', now()) - $1", float(written_at))
    await connection.execute(
        "CREATE OR REPLACE FUNCTION public.tiergate_now() RETURNS timestamptz LANGUAGE sql STABLE "
        f"RETURN statement_timestamp() - make_interval(secs => {behind})"
    )
    await connection.close()
    return url


def test_no_released_migration_has_been_edited(release):
    released = json.loads((release / "migrations.json").read_bytes())

    assert released
    assert as_far_as(migration_digests(), released) == released


async def test_its_database_is_upgraded_and_serves_on(postgres, release):
    record = json.loads((release / "database.json").read_bytes(), parse_float=Decimal)
    calls, tokens = record["calls"], record["tokens"]

    async with project_on(await restored(postgres, release, record["written_at"])) as project:
        for path, then in record["answers"].items():
            assert as_far_as(await project.get(path), then) == then, path

        replayed = await project.call("pay", PAID, key="key-1")
        assert (replayed["call_id"], replayed["replayed"]) == (calls["paid"]["call_id"], True)
        assert (await project.call("pay", PAID))["status"] == "duplicate"
        assert (await project.call("pay", HELD))["call_id"] == calls["held"]["call_id"]
        assert (await project.call("pay", UNKNOWN))["call_id"] == calls["unknown"]["call_id"]
        assert not project.upstream.seen("/pay")

        project.upstream.script("/find", reply(json=calls["warned"]["result"]))
        repeats = [
            await project.call("find", {"query": "x"}, run=run) for run in ("looping", "new")
        ]
        assert [repeat["progress"] for repeat in repeats] == [False, True]
        assert (await project.call("draw"))["status"] == "disabled"
        assert (await project.get("/v1/tools", tokens["kept"])).code == 200
        assert (await project.get("/v1/tools", tokens["revoked"])).code == 401

        assert (await project.decide(calls["held"], "approve"))["outcome"]["status"] == "ok"
        [sent] = project.upstream.seen("/pay")
        assert (sent.json, sent.headers["Key"]) == (HELD, "s3cret")
        await project.upstream.wait_for("/hook")

        # Releases from 0.2.0 on have these.
        for charge in ("ch_1", "ch_2") if "refunded" in calls else ():
            again = await project.call("refund", {"charge": charge, "amount": 9}, run="later")
            assert again["rules"] == ["once"]
        if "voted" in calls:
            second = project.token("approver-2", "approver")
            assert (await project.decide(calls["voted"], "approve", token=second))[
                "state"
            ] == "approved"
            assert project.upstream.seen("/refund")[-1].json["card"] == "4242"
