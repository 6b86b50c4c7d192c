"""One write, as an unreliable agent sends it: twice at once, again later, or hanging up."""

import asyncio
import itertools
import time
from random import Random

import msgspec

from tests.faults.harness.hosts import Host
from tests.faults.harness.records import Request, Told
from tests.faults.harness.rules import TOOLS
from tests.faults.harness.spelling import arguments_of

_read_envelope = msgspec.json.Decoder(Told).decode
_MAX_ROUNDS = 5


class Sending:
    def __init__(self, cluster, requests, write, token, run, seed):
        self._cluster, self._requests = cluster, requests
        self._write, self._token, self._run = write, token, run
        self._random = Random(f"{seed}/write/{write.number}")
        self._keys = self._random.choice(("none", "same", "same", "fresh", "mixed"))
        self._copies = itertools.count(1)
        # Where its first request goes, while that replica is in rotation.
        self.home = None

    async def see_through(self):
        random = self._random
        for round_number in range(_MAX_ROUNDS):
            at_once = random.choice((2, 3)) if random.random() < 0.06 else 1
            replicas = self._cluster.shuffled(random)[:at_once]
            if at_once == 1 and not round_number and self.home and self.home.in_rotation:
                replicas = [self.home]
            told, *_ = await asyncio.gather(*map(self.send, replicas))
            if random.random() >= _chance_of_resend(told):
                return
            if told is None or told.retryable:
                await asyncio.sleep(random.uniform(0, 0.3 * 2**round_number))

    async def send(self, replica):
        random, write, copy = self._random, self._write, next(self._copies)
        origin, key = (write.number, copy), self._key(copy)
        request = Request(write, origin, self._run_of(copy), key, replica.number, time.time())
        self._requests.append(request)
        host = Host(self._cluster, self._token, request, random)
        headers = {"Idempotency-Key": key} if key else {}
        headers |= {"X-Run-Id": request.run} if request.run else {}
        headers |= {"Prefer": "wait=1"} if random.random() < 0.2 else {}
        hang_up_after = random.uniform(0.001, 0.1) if random.random() < 0.04 else None
        if TOOLS[write.tool].by == "hook":
            request.run, request.key = f"{request.run or write.agent}-session", None
            request.told = await host.run_hooked(replica, hang_up_after)
            return request.told
        code, body = await self._cluster.ask(
            replica,
            "POST",
            f"/v1/tools/{write.tool}/calls",
            self._token,
            f'{{"arguments":{arguments_of(request)}}}'.encode(),
            headers,
            patience=hang_up_after,
        )
        request.hung_up = code is None and hang_up_after is not None
        request.told = None if code is None else _told_by(body)
        if request.told and request.told.status == "proceed":
            reported = await host.run_local(request.told.call_id)
            request.told = _told_by(reported) if reported else request.told
        return request.told

    def _key(self, copy):
        keys = {"none": None, "same": f"k{self._write.number}"}
        keys["fresh"] = f"k{self._write.number}-{copy}"
        return keys[self._random.choice(list(keys)) if self._keys == "mixed" else self._keys]

    def _run_of(self, copy):
        """An agent that restarts has a new run. Only a key, or money, is guarded across runs."""
        guarded = self._keys == "same" or TOOLS[self._write.tool].tier == "financial"
        if copy > 1 and guarded and self._random.random() < 0.15:
            return f"{self._write.agent}-restarted"
        return self._run


def _told_by(body):
    """Of its result, which may be large, only the effect is kept."""
    told = _read_envelope(body)
    result = told.result if isinstance(told.result, dict) else {}
    told.result = {"effect": result.get("structuredContent", result).get("effect")}
    return told


def _chance_of_resend(told):
    if told is None:
        return 0.9
    if told.status in ("rate_limited", "pending_approval"):
        return 0.5
    if told.retryable:
        return 0.9
    # Against all advice, as models do.
    return 0.6 if told.executed == "unknown" else 0.15 if told.status == "duplicate" else 0.08
