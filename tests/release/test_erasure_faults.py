"""An erasure whose replica is killed, and a ledger whose key is rotated or lost."""

import asyncio

from click.testing import CliRunner

from gateway.cli import main
from gateway.database.connection import connect
from tests.support.gateway import SECRET_KEY, Gateway, eventually
from tests.support.postgres import run_program
from tests.support.project import SPEND, Project

COPIES = """
WITH copies AS (
    INSERT INTO calls (id, project, run_id, index, agent, tool, fingerprint, state, exclusive,
                       updated_at, document, arguments, result)
    SELECT id || n, project, run_id, -n, agent, tool, md5(n::text), state, false, updated_at,
           replace(document, id, id || n), arguments, result
    FROM calls, generate_series(1, 9999) n RETURNING id
)
INSERT INTO call_tags SELECT project, tag, id FROM copies, call_tags
"""


async def test_an_erasure_of_10000_calls_survives_a_kill(postgres, http, upstream):
    url = await postgres.create_database()
    async with Gateway(url, lease_seconds=2) as replica:
        project, database = Project(http, [replica], upstream), await connect(url)
        await project.tool("pay", "financial", spend=SPEND, labels={"customer": "args.to"})
        await project.call("pay", {"to": "cus_many", "amount": 5})
        await database.execute(COPIES)
        body, at_once = {"label": "customer:cus_many"}, {"Prefer": "wait=0"}
        begun = await project.post("/v1/erasures", project.admin, body, headers=at_once)

        await eventually(lambda: database.fetchval("SELECT erased_calls > 2000 FROM erasures"))
        replica.kill()
        assert (begun.code, await database.fetchval("SELECT finished_at FROM erasures")) == (
            202,
            None,
        )
        await database.close()
        await replica.start()

        done = await project.get(f"/v1/erasures/{begun['id']}", headers={"Prefer": "wait=100"})
        assert (done["state"], done["erased_calls"]) == ("done", 10_000)
        assert b"cus_many" not in run_program("pg_dump", url)
        again = await project.call("pay", {"to": "cus_many", "amount": 5})
        assert again["status"] == "duplicate"


async def test_what_is_sealed_and_counted_outlasts_a_rotation_and_fails_shut_without_its_key(
    postgres, http, upstream
):
    url, new_key = await postgres.create_database(), "n" * 32

    async def reseal(keys, *flags):
        variables = {"TIERGATE_DATABASE_URL": url, "TIERGATE_SECRET_KEY": keys}
        return await asyncio.to_thread(CliRunner().invoke, main, ["reseal", *flags], env=variables)

    async def restart(keys):
        await replica.stop()
        replica.settings["secret_key"] = keys
        await replica.start()

    async with Gateway(url) as replica:
        project, once = Project(http, [replica], upstream), {"once": {"max_calls": 1}}
        await project.tool("pay", "financial", spend=SPEND, redact=["/card"])
        await project.tool("ship", "mutation", limits=once)
        held = [await project.call("pay", {"card": card, "amount": 500}) for card in "ab"]
        await project.call("ship", {"n": 1})

        # From here on only the new key opens the ledger's. The old one still signs the tokens.
        assert (await reseal(f"{new_key},{SECRET_KEY}")).exit_code == 0
        await restart(SECRET_KEY)
        void = (await project.decide(held[0], "approve"))["outcome"]
        assert (void["status"], void["executed"]) == ("upstream_auth", "no")
        assert (await project.call("ship", {"n": 2}))["status"] == "upstream_auth"
        assert "--replace-lost-key" in (await reseal(SECRET_KEY)).output

        await restart(f"{SECRET_KEY},{new_key}")
        assert (await project.decide(held[1], "approve"))["outcome"]["status"] == "ok"
        assert (await project.call("ship", {"n": 3}))["status"] == "limit_exceeded"

        assert (await reseal(SECRET_KEY, "--replace-lost-key")).exit_code == 0
        await restart(SECRET_KEY)
        assert (await project.call("ship", {"n": 4}))["status"] == "ok"
    assert [request.json["card"] for request in upstream.seen("/pay")] == ["b"]
