"""The second half of a call: execute it, and record what came of it."""

import asyncio
import time
from dataclasses import dataclass

import structlog
from msgspec import Raw
from msgspec.structs import replace

from gateway.calls.execution import Executor
from gateway.calls.leases import Lease, Leases
from gateway.calls.preparation import Prepared
from gateway.calls.recording import Recorder, observed
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.ledger import Ledger
from gateway.tasks import Tasks
from gateway.upstreams.sending import request_for
from policies.config.policy import Policy
from policies.config.tools import STOPPED_WITHIN, Tool
from policies.lifecycle.settlement import Report, verdict_of
from policies.preparation.fills import with_fills
from policies.replies import faults
from policies.replies.classification import classify
from policies.replies.reply import Reply
from policies.state.calls import Send
from policies.values.envelope import Envelope

log = structlog.get_logger()


@dataclass(frozen=True)
class Dispatcher:
    ledger: Ledger
    executor: Executor
    leases: Leases
    recorder: Recorder
    tasks: Tasks
    # These end after the stdio servers, whose end is an answer too.
    late_tasks: Tasks

    async def send(self, order: Send, lease: Lease, prepared: Prepared, policy: Policy) -> Envelope:
        tool = prepared.call.tool
        assert tool is not None
        lease.resend_until = lease.granted_at + order.resend_seconds
        self.leases.hold(lease)
        try:
            report = await self._execute(order, lease, prepared, policy)
            try:
                envelope = await self.recorder.record(order, report, policy)
            except asyncio.CancelledError:
                # A server that is stopping ends its requests a little before this work.
                self.tasks.spawn(self.recorder.insist(order, report, policy))
                raise
            outcome = report.outcome
        except LedgerUnavailable:
            self.tasks.spawn(self._insist(order, lease, tool, policy, report))
            landed = report.landed_earlier or order.landed
            outcome = faults.unrecorded(tool, report.outcome, landed_earlier=landed)
            envelope = replace(
                verdict_of(outcome),
                call_id=order.call_id,
                run_id=order.run_id,
                attempts=report.attempts,
            )
        except BaseException:
            self.leases.drop(lease)
            raise
        else:
            self.leases.drop(lease)
            self._listen_on(order, lease, tool, policy)
        if outcome.result is not None:
            envelope.result = Raw(outcome.result)
        run_id = lease.resumed_in or order.run_id
        return faults.answer_cut(envelope, lease.stop, run_id) if lease.stop else envelope

    async def _execute(
        self, order: Send, lease: Lease, prepared: Prepared, policy: Policy
    ) -> Report:
        unsent, request, tool = True, prepared.request, prepared.call.tool
        assert tool is not None
        assert prepared.tool is not None
        try:
            if order.call_id != prepared.call.id:
                # A resumed call goes out exactly as it first did, however this resend spells it.
                request = None
                if stored := await self.ledger.arguments_of(order.call_id):
                    arguments = with_fills(stored[0], stored[1].fills)
                    request = request_for(
                        prepared.tool, arguments, writes=tool.writes, is_heard=True
                    )
            rules, unsent = policy.tier_rules(tool, order.profile), False
            report = await self.executor.execute(order, tool, rules, request, lease)
        except Exception as error:
            if not isinstance(error, LedgerUnavailable):
                log.exception("sending failed", call_id=order.call_id)
            outcome = faults.not_sent() if unsent else faults.internal_error()
            return Report(sender=lease.sender, outcome=outcome, attempts=int(not unsent))
        if lease.late_reply is not None:
            report = replace(report, busy_seconds=STOPPED_WITHIN)
        if not report.attempts or lease.stop is not None:
            return report
        seen = observed(lambda: prepared.call.action, report.outcome)
        outcome = report.outcome.noting(report.notices).without(prepared.call.meaning.secrets)
        return replace(report, seen=seen, outcome=outcome)

    async def _insist(
        self, order: Send, lease: Lease, tool: Tool, policy: Policy, report: Report
    ) -> None:
        try:
            await self.recorder.insist(order, report, policy)
        finally:
            self.leases.drop(lease)
        self._listen_on(order, lease, tool, policy)

    def _listen_on(self, order: Send, lease: Lease, tool: Tool, policy: Policy) -> None:
        async def record(late: asyncio.Future[Reply]) -> None:
            for reply in (await asyncio.wait([late], timeout=STOPPED_WITHIN))[0]:
                outcome = classify(replace(reply.result(), mcp=True), tool, time.time())
                report = Report(sender=lease.sender, outcome=outcome, attempts=0)
                await self.recorder.insist(order, report, policy)

        if lease.late_reply is not None:
            self.late_tasks.spawn(record(lease.late_reply))
