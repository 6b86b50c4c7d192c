"""Agents that come, write and go. Each is new to its limits, so those are met again and again."""

import asyncio
import itertools
from random import Random

from tests.faults.harness.records import Write
from tests.faults.harness.rules import (
    APPROVE_ABOVE,
    CAPPED_PROJECT,
    MAIN_PROJECT,
    SPEND_CAPS,
    TOOLS,
)
from tests.faults.harness.sending import Sending

_TIERS = sorted({tool.tier for tool in TOOLS.values()})
# Of how often each is called in ordinary work. The others have 1.
_WEIGHTS = {"grant": 0.1, "pay_voted": 0.2, "pay_edited": 0.2, "pay_granted": 0}
_OFTEN_HELD = ("pay_voted", "pay_edited")
# More than any one agent makes.
_WRITES_PER_AGENT = 1000


class Agents:
    def __init__(self, cluster, projects, records, seed, tools):
        self._tools, self._weights = tools, [_WEIGHTS.get(name, 1) or 1e-9 for name in tools]
        self._cluster, self._projects, self._records, self._seed = cluster, projects, records, seed
        self._numbers = itertools.count(1)
        self._lives = (
            *(self._work, self._press_run, self._work, self._press_minute, self._work),
            *(self._press_day, self._work, self._overspend, self._work, self._get_killed),
            *(
                self._work,
                self._work,
                self._press_project,
                self._work,
                self._press_in_turn,
                self._work,
            ),
        )
        if "pay" not in tools or "update" not in tools:
            self._lives = (self._work,)
        self._lives += (self._get_a_grant,) * ("pay_granted" in tools)
        self.writes = 0
        # Approvers leave these runs' held calls for the kill to cancel.
        self.doomed_runs = set()

    async def run(self, at_once, wanted):
        """`wanted()` says whether to bring in one more."""

        async def one_after_another():
            while wanted():
                agent = self._new_agent()
                await self._lives[agent.number % len(self._lives)](agent)

        await asyncio.gather(*(one_after_another() for _ in range(at_once)))

    async def is_served_by(self, replica):
        told = await self._sending(self._new_agent(), None, "update").send(replica)
        return told is not None and told.status == "ok"

    async def _work(self, agent):
        """Each run does one thing at a time, which leaves no excuse for a repeated mutation."""
        random = agent.random

        async def work_in(run, tools):
            for sending in [self._sending(agent, run, tool) for tool in tools]:
                await sending.see_through()

        runs = (None, f"{agent.name}-1", f"{agent.name}-2")
        await asyncio.gather(
            *(work_in(run, random.choices(self._tools, self._weights, k=10)) for run in runs)
        )

    async def _press_run(self, agent):
        agent.profile = "short_run"
        await self._burst(agent, 1, agent.random.choice(("update", "email", "pay_keyed")), 16)

    async def _press_minute(self, agent):
        agent.profile = "slow"
        await self._burst(agent, 3, agent.random.choice(("update_keyed", "email", "pay")), 16)

    async def _press_day(self, agent):
        agent.profile = "short_day"
        await self._burst(agent, 3, agent.random.choice(("update", "email_keyed", "pay")), 16)

    async def _press_in_turn(self, agent):
        """Each run stays with one replica, which then remembers the agent as it last saw it."""
        agent.profile = "short_day"
        for index in range(24):
            sending = self._sending(agent, f"{agent.name}-{index % 2}", "update")
            sending.home = self._cluster.replicas[index % 2]
            await sending.see_through()

    async def _press_project(self, agent):
        agent.project = CAPPED_PROJECT
        await self._burst(agent, 3, agent.random.choice(("update", "email_keyed", "pay")), 20)

    async def _overspend(self, agent):
        random = agent.random
        tool, runs = random.choice(("pay", "pay_keyed")), agent.number // len(self._lives) % 2 + 1
        amounts = [SPEND_CAPS["max_per_call"] + 1, 400, 400]
        amounts += [random.randint(80, APPROVE_ABOVE) for _ in range(10 * runs)]
        await self._burst(agent, runs, tool, len(amounts), random.sample(amounts, len(amounts)))

    async def _get_a_grant(self, agent):
        """Its first call is approved with one, which the rest compete for."""
        await self._sending(agent, f"{agent.name}-0", "pay_granted", 150).see_through()
        await asyncio.sleep(1.5)
        await self._burst(agent, 3, "pay_granted", 6, [150] * 6)

    async def _get_killed(self, agent):
        run = f"{agent.name}-0"
        await self._sending(agent, run, "update").see_through()
        self.doomed_runs.add(run)
        await self._sending(agent, run, "grant").see_through()
        await asyncio.gather(self._burst(agent, 1, "pay", 3), self._kill(agent, run))

    async def _kill(self, agent, run):
        """Never again once it shows as killed: the gateway must finish the job by itself."""
        host, path = self._projects[agent.project].host, f"/v1/runs/{run}"
        while True:
            replica = self._cluster.shuffled(agent.random)[0]
            code, body = await self._cluster.ask(replica, "GET", path, host)
            if code == 404:
                self.doomed_runs.remove(run)
            if code == 404 or (code == 200 and b'"state":"killed"' in body):
                return
            if code == 200:
                await self._cluster.ask(replica, "POST", f"{path}/kill", host, b"{}")
            await asyncio.sleep(0.2)

    async def _burst(self, agent, runs, tool, count, amounts=None):
        """All at once, so that replicas compete for the last of a limit."""
        sendings = [
            self._sending(agent, f"{agent.name}-{index % runs}", tool, amounts and amounts[index])
            for index in range(count)
        ]
        await asyncio.gather(*(sending.see_through() for sending in sendings))

    def _new_agent(self):
        number = next(self._numbers)
        return _Agent(number, Random(f"{self._seed}/agent/{number}"))

    def _sending(self, agent, run, tool, amount=None):
        if amount is None and TOOLS[tool].tier == "financial":
            large = agent.random.random() < (0.5 if tool in _OFTEN_HELD else 0.05)
            large &= tool != "pay_granted"
            amount = agent.random.randint(1, 60) + APPROVE_ABOVE * large
        agent.token = agent.token or self._projects[agent.project].token(
            agent.name, "agent", tiers=_TIERS, profile=agent.profile
        )
        self.writes += 1
        write = Write(
            next(agent.writes), agent.project, agent.name, agent.profile, tool, amount or 0
        )
        write.charge = f"ch_{agent.number // 3}" if tool == "refund" else ""
        sending = Sending(
            self._cluster, self._records.requests, write, agent.token, run, self._seed
        )
        # Most keep a connection open, and so come back to one replica.
        sending.home = self._cluster.replicas[agent.number % 3] if agent.number % 5 else None
        return sending


class _Agent:
    def __init__(self, number, random):
        self.number, self.name, self.random = number, f"agent-{number}", random
        self.project, self.profile, self.token = MAIN_PROJECT, "roomy", None
        self.writes = itertools.count(number * _WRITES_PER_AGENT)
