"""Refunds at localstripe, behind a relay that drops, delays and loses answers."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import aiohttp
from aiohttp import web

from tests.peers import programs
from tests.peers.stripe import installed, localstripe, manifest
from tests.support.gateway import Gateway, eventually
from tests.support.project import Project
from tests.support.upstream import Upstream, reset

pytestmark = [programs.installed, installed]

REFUNDS, AGENTS, TIMEOUT = 1000, 20, 2
ROOMY = dict.fromkeys(("max_calls_per_run", "max_calls_per_minute"), 10_000)


class Relay(Upstream):
    def __init__(self, session, target):
        super().__init__()
        self._session, self._target, self._random = session, target, random.Random(1)
        self.late = []

    async def _handle(self, request):
        body, pays = await request.content.read(), request.method == "POST"
        odds = {"answered": 80, "dropped": 7, "lost": 7, "answered late": 3, "sent late": 3}
        odds = odds if pays else {"answered": 94, "dropped": 3, "lost": 3}
        (fate,) = self._random.choices(list(odds), list(odds.values()))
        if fate == "dropped":
            return await reset()(request)
        # It goes on after the gateway has hung up, as a request on its way does.
        self.late.append(sending := asyncio.create_task(self._forward(request, body, fate)))
        answer = await asyncio.shield(sending)
        return await reset()(request) if fate == "lost" else answer

    async def _forward(self, request, body, fate):
        await asyncio.sleep((TIMEOUT + 1) * (fate == "sent late"))
        headers = {
            k: v for k, v in request.headers.items() if k in ("Authorization", "Content-Type")
        }
        url = self._target + request.raw_path
        async with self._session.request(request.method, url, data=body, headers=headers) as answer:
            reply = web.Response(
                status=answer.status, body=await answer.read(), content_type="application/json"
            )
        await asyncio.sleep((TIMEOUT + 1) * (fate == "answered late"))
        return reply


async def test_each_is_paid_at_most_once_and_the_unknown_ones_settle_by_themselves(
    postgres, http, capsys
):
    url = await postgres.create_database()
    async with (
        localstripe() as stripe,
        Relay(http, stripe.url) as relay,
        Gateway(url, lease_seconds=4) as doomed,
        Gateway(url, lease_seconds=4) as survivor,
    ):
        project, document = Project(http, [survivor], relay), manifest(relay.url)
        refund = document["tools"][-1]
        refund["policy"] = ROOMY | {"timeout_seconds": TIMEOUT, "breaker_failures": 0}
        refund["verify"] |= {"absent_after_seconds": 10, "ask_after_seconds": 120}
        assert (await project.post("/v1/manifests", project.admin, document)).code == 200
        customers = [await stripe.customer() for _ in range(AGENTS)]
        charges = [await stripe.charge(500, "usd", customers[n % AGENTS]) for n in range(REFUNDS)]
        heard, waiting = [], list(charges)

        async def work(number):
            token = project.token(f"agent-{number}", "agent", tiers=["financial"])
            while waiting:
                charge = waiting.pop()
                if len(waiting) == REFUNDS // 2:
                    doomed.kill()
                # It sends a call again at once when it gets no answer, or is told that it may.
                for via in (doomed if number % 2 else survivor, survivor, survivor):
                    with suppress(aiohttp.ClientError):
                        asked = {"charge": charge}
                        answer = await project.call(
                            "refund", asked, run=charge, token=token, via=via
                        )
                        heard.append(answer)
                        if not answer["retryable"] or answer["status"] == "pending_approval":
                            break

        await asyncio.gather(*map(work, range(AGENTS)))

        async def stored():
            pages = [await project.get(f"/v1/runs/{charge}/calls") for charge in charges]
            calls = [call for page in pages for call in page["items"]]
            unsure = [call for call in calls if call["executed"] == "unknown"]
            asked = {each["call_id"] for each in await project.escalations()}
            return all(call["call_id"] in asked for call in unsure) and calls

        calls = await eventually(stored, 150)
        await asyncio.gather(*relay.late, return_exceptions=True)
        made = await stripe.refunds()
        escalations = (await project.get("/v1/escalations"))["items"]

    paid = {each["metadata"]["call"] for each in made}
    assert set(Counter(each["charge"] for each in made).values()) == {1}
    for said in (*calls, *heard):
        is_about_itself = said["status"] not in ("duplicate", "pending_approval")
        if said["executed"] != "unknown" and is_about_itself:
            assert (said["executed"] == "yes") == (said["call_id"] in paid), said
    verified = Counter(call["executed"] for call in calls if call["verified"])
    with capsys.disabled():
        print(f"\nPaid: {len(made)}. Verified: {dict(verified)}. For people: {len(escalations)}.")
    assert min(verified["yes"], verified["no"]) > 30
    assert len(escalations) <= verified.total() / 100
