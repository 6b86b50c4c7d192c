"""Sending an admitted call, as many times as is safe and useful."""

import asyncio
import random
import time
from contextlib import suppress
from functools import partial
from typing import Any

from cachetools import LRUCache

from gateway.calls.leases import Lease, Leases
from gateway.calls.questions import Questions
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.results import is_large
from gateway.telemetry import metrics
from gateway.upstreams.callers import Caller
from gateway.upstreams.sending import Request, Upstreams
from policies.config.tiers import TierRules
from policies.config.tools import Tool
from policies.lifecycle.settlement import Report
from policies.replies import faults
from policies.replies.classification import classify
from policies.replies.retries import ToolHealth, retry_delay
from policies.state.calls import Send
from policies.values.envelope import Executed

# About as fast as replies are read, so that everyone else gets half of the time.
_BYTES_A_SECOND = 150 * 2**20


class Executor:
    def __init__(self, upstreams: Upstreams, leases: Leases, questions: Questions) -> None:
        self._upstreams, self._leases, self._questions = upstreams, leases, questions
        self._turn = asyncio.Lock()
        # By version too, so that mending a tool closes its breaker.
        self.health: LRUCache[tuple[str, str, int], ToolHealth] = LRUCache(maxsize=50_000)

    async def execute(
        self, order: Send, tool: Tool, rules: TierRules, request: Request | None, lease: Lease
    ) -> Report:
        if request is None:
            outcome = faults.unreadable_credentials(tool.name)
            return Report(sender=lease.sender, outcome=outcome, attempts=0)
        health = self.health.get(name := (order.project, tool.name, tool.version))
        if health is None:
            health = self.health[name] = ToolHealth()
        if refusal := health.refuse(tool.name, rules, time.monotonic()):
            metrics.BREAKER_REFUSALS.inc()
            return Report(sender=lease.sender, outcome=refusal, attempts=0)
        health.active += 1
        try:
            report = await self._attempts(order, tool, rules, request, lease, health)
        finally:
            health.active -= 1
        if report.attempts and lease.stop is None:
            health.record(report.outcome, rules, time.monotonic())
        return report

    async def _attempts(
        self,
        order: Send,
        tool: Tool,
        rules: TierRules,
        request: Request,
        lease: Lease,
        health: ToolHealth,
    ) -> Report:
        outcome, attempts, landed, retrying, on_the_wire = None, 0, False, False, False
        caller = Caller(
            order.project, order.agent, order.on_behalf_of, order.run_id, order.question_modes
        )
        notices: tuple[str, ...] = ()
        try:
            async with asyncio.timeout(None) as lease.sending:
                while await self._holds(lease):
                    just_landed = outcome is not None and outcome.executed is not Executed.NO
                    is_resend = tool.writes and (order.landed or landed or just_landed)
                    if is_resend and time.monotonic() >= lease.resend_until:
                        break
                    landed |= just_landed
                    attempts, on_the_wire, began = attempts + 1, True, time.monotonic()
                    metrics.ATTEMPTS[tool.tier,].inc()
                    reply = await self._upstreams.send(
                        request,
                        caller,
                        key=order.key,
                        timeout_seconds=rules.timeout_seconds,
                        safe=tool.safe,
                        ask=partial(self._ask, lease),
                        on_unanswered=partial(setattr, lease, "late_reply"),
                    )
                    notices += reply.notices
                    metrics.UPSTREAM_SECONDS[tool.tier].observe(time.monotonic() - began)
                    if is_large(reply.body) and lease.stop is None:
                        await self._wait_for_a_turn(lease, len(reply.body))
                    outcome, on_the_wire = classify(reply, tool, time.time()), False
                    delay = retry_delay(outcome, attempts, rules, random.random())
                    if delay is None or not (retrying or health.may_retry()):
                        break
                    health.retrying += not retrying
                    retrying = True
                    await asyncio.sleep(delay)
            # It may have been marked for cutting just as it finished by itself.
            lease.stop = None
        except TimeoutError:
            assert lease.stop is not None
            on_the_wire |= outcome is not None and outcome.executed is not Executed.NO
            outcome = faults.cut_short(tool, lease.stop, on_the_wire=on_the_wire)
        finally:
            lease.sending = None
            health.retrying -= retrying
        return Report(
            sender=lease.sender,
            outcome=outcome or faults.not_sent(),
            attempts=attempts,
            landed_earlier=landed,
            notices=tuple(dict.fromkeys(notices)),
        )

    async def _ask(self, lease: Lease, requests: dict[str, Any]) -> dict[str, Any] | None:
        answers = requests and await self._questions.put(lease.call_id, requests, lease.on_question)
        # Its tool acts on them, so this is as good as another attempt.
        try:
            await self._leases.cut_stopped()
        except LedgerUnavailable:
            return None
        await asyncio.sleep(0)  # A cut lands here.
        return answers if await self._holds(lease) else None

    async def _wait_for_a_turn(self, lease: Lease, size: int) -> None:
        """Reading a large reply holds the event loop, so many at once would starve other calls."""
        # Its outcome is in hand, so there is nothing left to cut.
        sending, lease.sending = lease.sending, None
        async with self._turn:
            await asyncio.sleep(size / _BYTES_A_SECOND)
        lease.sending = sending

    async def _holds(self, lease: Lease) -> bool:
        if not self._leases.is_good(lease):
            with suppress(LedgerUnavailable):
                await self._leases.renew([lease])
        return self._leases.is_good(lease)
