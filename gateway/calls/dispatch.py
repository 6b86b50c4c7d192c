"""The second half of a call: execute it, and record what came of it."""

import asyncio

import structlog
from msgspec import Raw
from msgspec.structs import replace

from gateway.calls.execution import Executor
from gateway.calls.leases import Lease, Leases
from gateway.calls.preparation import Prepared, action_of
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.ledger import Ledger
from gateway.tasks import Tasks
from gateway.upstreams.sending import request_for
from policies.config.policy import DEFAULT_POLICY, Policy
from policies.lifecycle import faults
from policies.lifecycle.settlement import Report, verdict_of
from policies.lifecycle.steps import settling
from policies.loops.results import observe
from policies.state.calls import Send
from policies.values.envelope import Envelope
from policies.values.json_values import decode_stored
from tool_registry.catalog import RegisteredTool

log = structlog.get_logger()


class Dispatcher:
    def __init__(self, ledger: Ledger, executor: Executor, leases: Leases, tasks: Tasks) -> None:
        self._ledger, self._executor, self._leases, self._tasks = ledger, executor, leases, tasks

    async def send(
        self,
        order: Send,
        lease: Lease,
        tool: RegisteredTool,
        policy: Policy,
        prepared: Prepared | None = None,
    ) -> Envelope:
        """Unless it comes `prepared`, it is sent with the arguments that the ledger has for it."""
        self._leases.hold(lease)
        try:
            report = await self._execute(order, lease, tool, policy, prepared)
            envelope = await self._ledger.submit(settling(order, report, policy))
            outcome = report.outcome
        except LedgerUnavailable:
            self._tasks.spawn(self._keep_trying(order, report, policy, lease))
            outcome = faults.unrecorded(
                tool.rules, report.outcome, landed_earlier=report.landed_earlier or order.landed
            )
            envelope = replace(
                verdict_of(outcome),
                call_id=order.call_id,
                run_id=order.run_id,
                attempts=report.attempts,
            )
        except BaseException:
            self._leases.drop(lease)
            raise
        else:
            self._leases.drop(lease)
        if outcome.result is not None:
            envelope.result = Raw(outcome.result)
        return faults.answer_cut(envelope, lease.stop) if lease.stop else envelope

    def abandon(self, order: Send, sender: str) -> None:
        """An admission may have been committed unseen. If so, record that nothing was sent."""
        report = Report(sender=sender, outcome=faults.not_sent(), attempts=0)
        self._tasks.spawn(self._keep_trying(order, report, DEFAULT_POLICY, None))

    async def _execute(
        self,
        order: Send,
        lease: Lease,
        tool: RegisteredTool,
        policy: Policy,
        prepared: Prepared | None,
    ) -> Report:
        if prepared is not None:
            request, action = prepared.request, prepared.call.action
        else:
            try:
                ((stored,),) = await self._ledger.fetch("call_arguments", order.call_id)
            except LedgerUnavailable:
                return Report(sender=lease.sender, outcome=faults.not_sent(), attempts=0)
            arguments = decode_stored(stored)
            request, action = request_for(tool, arguments), action_of(tool.rules, arguments)
        rules = policy.rules(tool.rules, order.profile)
        report = await self._executor.execute(order, tool.rules, rules, request, lease)
        if action is None or not report.attempts or lease.stop is not None:
            return report
        return replace(report, seen=observe(action, report.outcome))

    async def _keep_trying(
        self, order: Send, report: Report, policy: Policy, lease: Lease | None
    ) -> None:
        try:
            while True:
                try:
                    await self._ledger.submit(settling(order, report, policy))
                    return
                except LedgerUnavailable:
                    await asyncio.sleep(0.5)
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
        finally:
            if lease is not None:
                self._leases.drop(lease)
