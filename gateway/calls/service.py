"""A call from any door, to its envelope."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Raw

from gateway.auth.tokens import Credential
from gateway.calls.dispatch import Dispatcher
from gateway.calls.ids import new_id
from gateway.calls.leases import Lease
from gateway.calls.preparation import CallRequest, Prepared, action_of, prepare
from gateway.calls.watching import Watcher
from gateway.ledger.errors import OUTAGES, LedgerUnavailable, StaleCatalog
from gateway.ledger.ledger import Ledger
from gateway.ledger.reads.reader import StoredCall
from gateway.tasks import Tasks
from gateway.telemetry import metrics
from gateway.telemetry.answers import account
from gateway.telemetry.traces import call_span
from policies.access.capacity import Capacity, Seat, refuse_crowded, seats_of
from policies.access.principals import Role
from policies.lifecycle import faults
from policies.lifecycle.local_results import LocalResult, local_outcome
from policies.lifecycle.resends import collect
from policies.lifecycle.settlement import Report, settle, verdict_of
from policies.lifecycle.steps import admitting, step_on
from policies.loops.results import observe
from policies.state.books import Step
from policies.state.calls import Call, CallRecord, CallState, Decision, Send, Wait
from policies.state.facts import Facts
from policies.values.envelope import Envelope, Executed, Status
from policies.values.errors import Conflict
from policies.values.json_values import decode_stored
from policies.values.names import is_simple_name
from tool_registry.catalog import Catalog
from tool_registry.registry import Registry

_Handled = tuple[Envelope | Wait, Call | None]
_WITHOUT_RESULT = frozenset({Status.PENDING_APPROVAL, Status.IN_PROGRESS, Status.PROCEED})


@dataclass(frozen=True)
class Calls:
    registry: Registry
    ledger: Ledger
    dispatcher: Dispatcher
    watcher: Watcher
    tasks: Tasks
    capacity: Capacity
    lease_seconds: float

    async def call(self, credential: Credential, asked: CallRequest) -> Envelope:
        credential.principal.require(Role.AGENT)
        decision, call = await self._take_on(credential, asked)
        if not isinstance(decision, Wait):
            return decision
        assert call is not None
        seats = seats_of(call.caller.project, call.caller.sub, None)
        if not asked.wait_seconds or self.capacity.take(seats):
            return decision.envelope
        try:
            if current := await self._wait(call, decision.envelope, asked.wait_seconds):
                return current
        finally:
            self.capacity.leave(seats)
        # It is a local call, now approved, and the resend is what gets `proceed`.
        decision, _ = await self._take_on(credential, asked)
        return decision.envelope if isinstance(decision, Wait) else decision

    async def _take_on(self, credential: Credential, asked: CallRequest) -> _Handled:
        caller = credential.principal
        seats = seats_of(caller.project, caller.sub, asked.tool)
        if crowd := self.capacity.take(seats):
            metrics.OVERLOADS[crowd,].inc()
            account(refusal := refuse_crowded(crowd), project=caller.project, agent=caller.sub)
            return refusal, None
        # A task of its own, so that a caller who hangs up cancels nothing.
        return await asyncio.shield(self.tasks.spawn(self._handle(credential, asked, seats)))

    async def _handle(
        self, credential: Credential, asked: CallRequest, seats: tuple[Seat, ...]
    ) -> _Handled:
        caller, started = credential.principal, time.monotonic()
        name = asked.tool if is_simple_name(asked.tool) else "invalid"
        metrics.IN_FLIGHT.inc()
        try:
            with call_span(name, asked.trace, over_mcp=asked.over_mcp) as span:
                decision, call = await self._carry_out(credential, asked, started)
                account(
                    decision.envelope if isinstance(decision, Wait) else decision,
                    project=caller.project,
                    agent=caller.sub,
                    tool=name,
                    tier=call.tool.tier if call and call.tool else None,
                    seconds=time.monotonic() - started,
                    span=span,
                )
                return decision, call
        finally:
            metrics.IN_FLIGHT.dec()
            self.capacity.leave(seats)

    async def _wait(self, call: Call, pending: Envelope, seconds: float) -> Envelope | None:
        assert pending.call_id is not None
        await self.watcher.wait(pending.call_id, seconds)
        try:
            # Also when the wait ran out: by now a held call may be approved, and running.
            return await self._collect(call, pending)
        except LedgerUnavailable:
            return pending

    async def report(self, stored: StoredCall, reported: LocalResult, catalog: Catalog) -> Envelope:
        """Settle a local call with what its host says came of it."""
        outcome, seen = local_outcome(stored.record, reported), None
        if tool := catalog.tools.get(stored.record.tool):
            seen = observe(action_of(tool.rules, decode_stored(stored.arguments)), outcome)

        def decide(facts: Facts, call: CallRecord) -> Envelope:
            if not call.local or call.sender is None:
                raise Conflict("Only a call that was answered `proceed` takes a result")
            report = Report(sender=call.sender, outcome=outcome, attempts=1, seen=seen)
            return settle(facts, call, report, catalog.policy)

        call = stored.record
        step = step_on(call, decide)
        step.size = len(outcome.result or "")
        step.capped = catalog.policy.caps_project and outcome.executed is Executed.NO
        envelope = await self._with_result(await self.ledger.submit(step))
        account(envelope, project=call.project, agent=call.agent, tool=call.tool, tier=call.tier)
        return envelope

    async def _carry_out(
        self, credential: Credential, asked: CallRequest, started: float
    ) -> _Handled:
        try:
            decision, prepared, catalog = await self._admit(credential, asked)
            if isinstance(decision, Envelope) and (decision.replayed or decision.duplicate_of):
                await self._with_result(decision)
        except OUTAGES:
            return verdict_of(faults.not_sent()), None
        call = prepared.call
        if not isinstance(decision, Send):
            return decision, call
        assert prepared.tool is not None
        # A resumed call goes out exactly as it first did, however this resend spells it.
        fresh = prepared if decision.call_id == call.id else None
        lease = Lease(decision.call_id, call.id, started, None if fresh else call.run_id)
        sent = await self.dispatcher.send(decision, lease, prepared.tool, catalog.policy, fresh)
        return sent, call

    async def _admit(
        self, credential: Credential, asked: CallRequest
    ) -> tuple[Decision, Prepared, Catalog]:
        caller, call_id = credential.principal, new_id("call")
        catalog = await self.registry.cached(caller.project)
        while True:
            credential.check_not_revoked(catalog.revocations)
            prepared = prepare(call_id, caller, asked, catalog, self.lease_seconds)
            try:
                return (
                    await self.ledger.submit(
                        admitting(prepared.call, catalog.policy, catalog.revision)
                    ),
                    prepared,
                    catalog,
                )
            except StaleCatalog as stale:
                catalog = await self.registry.at_least(caller.project, stale.revision)
            except LedgerUnavailable as outage:
                if outage.in_doubt:
                    order = Send(caller.project, caller.sub, prepared.call.run_id, call_id)
                    self.dispatcher.abandon(order, call_id)
                raise

    async def _collect(self, call: Call, pending: Envelope) -> Envelope | None:
        awaited_id = pending.call_id

        def decide(facts: Facts) -> Envelope | None:
            assert facts.call is not None
            if facts.call.state is CallState.APPROVED and facts.call.local:
                return None
            if facts.call.state is CallState.HELD:
                return pending
            return collect(facts, facts.call, replayed=awaited_id != call.id)

        caller = call.caller
        envelope = await self.ledger.submit(
            Step(
                project=caller.project,
                agent=caller.sub,
                run_id=call.run_id,
                call_id=awaited_id,
                decide=decide,
            )
        )
        return envelope and await self._with_result(envelope)

    async def _with_result(self, envelope: Envelope) -> Envelope:
        """Results are read outside the transaction, since one can be megabytes."""
        if envelope.status in _WITHOUT_RESULT:
            return envelope
        # Better without its result than as "not executed".
        with suppress(LedgerUnavailable):
            rows = await self.ledger.fetch("call_result", envelope.duplicate_of or envelope.call_id)
            if rows and rows[0][0] is not None:
                envelope.result = Raw(rows[0][0])
        return envelope
