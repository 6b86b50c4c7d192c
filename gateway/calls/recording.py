"""Getting what came of a call into the ledger, whatever stands in the way."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import structlog
from msgspec.structs import replace

from gateway.ledger.documents import NOT_STORED
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.ledger import Ledger
from gateway.ledger.results import Results, is_large
from gateway.tasks import Tasks
from policies.config.policy import Policy
from policies.lifecycle import resends
from policies.lifecycle.settlement import Report
from policies.lifecycle.steps import settling, step_for
from policies.loops.actions import Action
from policies.loops.results import Observation, observe
from policies.replies import faults
from policies.replies.outcomes import Outcome
from policies.state.calls import Call, Send
from policies.values.envelope import Envelope

log = structlog.get_logger()


def observed(describe: Callable[[], Action | None], outcome: Outcome) -> Observation | None:
    """The loop rules only guess, so no fault of theirs may cost an outcome."""
    try:
        return None if (action := describe()) is None else observe(action, outcome)
    except Exception:
        log.exception("loop rules failed")
        return None


@dataclass(frozen=True)
class Recorder:
    ledger: Ledger
    results: Results
    tasks: Tasks

    async def record(self, order: Send, report: Report, policy: Policy) -> Envelope:
        """One try. Whatever goes wrong is raised as `LedgerUnavailable`."""
        result, brief = report.outcome.result, report
        if is_large(result):
            brief = replace(report, outcome=replace(report.outcome, result=NOT_STORED))
        try:
            envelope = await self.ledger.submit(settling(order, brief, policy))
        except LedgerUnavailable:
            raise
        except Exception:
            log.exception("recording failed", call_id=order.call_id)
            if report.seen is None:
                raise LedgerUnavailable from None
            return await self.record(order, replace(report, seen=None), policy)
        if result is not None and brief is not report:
            # Its caller waits a while too, so that a flood of large results slows its own source.
            await asyncio.wait(
                [self.tasks.spawn(self.results.store(order.call_id, result, sealed=order.sealed))],
                timeout=10,
            )
        return envelope

    async def insist(self, order: Send, report: Report, policy: Policy) -> None:
        try:
            await _until_done(lambda: self.record(order, report, policy))
        except asyncio.CancelledError:
            # The last trace of the truth, for whoever has to resolve this call.
            outcome = report.outcome
            log.error(
                "outcome never recorded",
                call_id=order.call_id,
                status=outcome.status,
                executed=outcome.executed,
            )
            raise

    def abandon(self, order: Send, sender: str, policy: Policy) -> None:
        """A start may have been committed unseen. If so, record that nothing was sent."""
        report = Report(sender=sender, outcome=faults.not_sent(), attempts=0)
        self.tasks.spawn(self.insist(order, report, policy))

    def unhear(self, call: Call) -> None:
        """So may the telling of an outcome, which its agent then never heard."""
        step = step_for(call, lambda facts: resends.unhear(facts, call))
        self.tasks.spawn(_until_done(lambda: self.ledger.submit(step)))


async def _until_done(write: Callable[[], Awaitable[Any]]) -> None:
    while True:
        try:
            await write()
            return
        except LedgerUnavailable:
            await asyncio.sleep(0.5)
