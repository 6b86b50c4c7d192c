"""A worker that dies is replaced, whatever state the database is in."""

import psutil

from tests.support.database_proxy import DatabaseProxy
from tests.support.gateway import Gateway, answers_ok, eventually
from tests.support.project import SPEND, Project


async def test_workers_are_replaced_while_the_database_is_down(postgres, http, upstream):
    url = await postgres.create_database()
    async with DatabaseProxy(url) as proxy, Gateway(proxy.url, "--workers", "2") as replica:
        project = Project(http, [replica], upstream)
        once = {"once": {"per": ["charge"], "max_calls": 1}}
        labels = {"charge": "args.charge"}
        await project.tool("pay", "financial", spend=SPEND, labels=labels, limits=once)
        assert (await project.call("pay", {"charge": "ch_1", "amount": 1}))["status"] == "ok"

        proxy.refusing = True
        proxy.cut()
        children = psutil.Process(replica.process.pid).children()
        first, second = (each for each in children if "--multiprocessing-fork" in each.cmdline())
        first.kill()
        second.kill()

        async def has_answered_or_ended():
            return await answers_ok(f"{replica.url}/healthz") or replica.process.poll() is not None

        await eventually(has_answered_or_ended)
        assert replica.process.poll() is None, replica.log
        during = await project.call("pay", {"charge": "ch_2", "amount": 1})
        proxy.refusing = False
        after = await project.call("pay", {"charge": "ch_1", "amount": 2})

        assert (during["status"], after["status"]) == ("unavailable", "limit_exceeded")
        assert "Traceback" not in replica.log
        assert len(upstream.requests) == 1
