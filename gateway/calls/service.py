"""A call from any door, to its envelope."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from gateway.auth.tokens import Credential
from gateway.calls.dispatch import Dispatcher
from gateway.calls.ids import new_id
from gateway.calls.leases import Lease
from gateway.calls.preparation import CallRequest, Prepared, Preparer, action_of
from gateway.calls.recording import Recorder, observed
from gateway.calls.verifier import Verifier
from gateway.ledger.documents import load_call
from gateway.ledger.errors import OUTAGES, LedgerUnavailable, StaleCatalog
from gateway.ledger.ledger import Ledger
from gateway.ledger.reads.reader import StoredCall
from gateway.ledger.results import Results
from gateway.ledger.watching import Watcher
from gateway.tasks import Tasks
from gateway.telemetry import metrics
from gateway.telemetry.answers import account
from gateway.telemetry.traces import call_span
from policies.access.capacity import Capacity, refuse_crowded, seats_of
from policies.access.principals import Role
from policies.config.policy import Policy
from policies.lifecycle import resends
from policies.lifecycle.settlement import Report, verdict_of
from policies.lifecycle.starting import seconds_to_proceed
from policies.lifecycle.steps import admitting, collecting, step_on
from policies.replies import faults
from policies.replies.local_results import LocalResult, local_outcome
from policies.state.books import Step
from policies.state.calls import Call, CallRecord, CallState, Decision, Send, Wait
from policies.values.envelope import Envelope, Status
from policies.values.errors import Conflict, NotFound
from policies.values.json_values import decode_stored
from policies.values.names import is_simple_name
from policies.values.redaction import secrets_in
from tool_registry.catalog import Catalog
from tool_registry.registry import Registry

_Handled = tuple[Envelope | Wait, Call | None]


@dataclass(frozen=True)
class Calls:
    registry: Registry
    ledger: Ledger
    dispatcher: Dispatcher
    recorder: Recorder
    results: Results
    watcher: Watcher
    tasks: Tasks
    capacity: Capacity
    preparer: Preparer
    verifier: Verifier

    async def call(self, credential: Credential, asked: CallRequest) -> Envelope:
        credential.principal.require(Role.AGENT)
        decision, call = await self._take_on(credential, asked)
        if isinstance(decision, Wait):
            assert call is not None
            decision = await self._wait(credential, asked, call, decision)
        # Of this request, which may be answered with an earlier call's envelope.
        decision.repaired = (call and call.meaning.repaired) or decision.repaired
        return decision

    async def _wait(
        self, credential: Credential, asked: CallRequest, call: Call, decision: Wait
    ) -> Envelope:
        seats = seats_of(call.caller.project, call.caller.sub, None)
        if not asked.wait_seconds or self.capacity.take(seats):
            return decision.envelope
        assert decision.envelope.call_id is not None
        try:
            await self.watcher.wait(decision.envelope.call_id, asked.wait_seconds)
        finally:
            self.capacity.leave(seats)
        # Or it would pass for having heard the outcome, and its resend for a new call.
        if asked.has_hung_up and await asked.has_hung_up():
            return decision.envelope
        # Also when the wait ran out: by now a held call may be approved, and running.
        if current := await self._collect(call, decision.envelope):
            return current
        # A resend gets an approved local call its `proceed`, or asks anew for a cancelled one.
        again, _ = await self._take_on(credential, asked)
        return again.envelope if isinstance(again, Wait) else again

    def _take_on(self, credential: Credential, asked: CallRequest) -> Awaitable[_Handled]:
        handling = self._handle(credential, asked)
        # A task of its own, so that a caller who hangs up cancels nothing.
        return handling if asked.outlives_a_hang_up else asyncio.shield(self.tasks.spawn(handling))

    async def _handle(self, credential: Credential, asked: CallRequest) -> _Handled:
        caller, started = credential.principal, time.monotonic()
        seats = seats_of(caller.project, caller.sub, asked.tool)
        if crowd := self.capacity.take(seats):
            metrics.OVERLOADS[crowd,].inc()
            account(refusal := refuse_crowded(crowd), project=caller.project, agent=caller.sub)
            return refusal, None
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

    async def _collect(self, call: Call, pending: Envelope) -> Envelope | None:
        try:
            envelope = await self.ledger.submit(collecting(call, pending))
        except LedgerUnavailable as outage:
            if outage.in_doubt:
                self.recorder.unhear(call)
            return pending
        return envelope and await self.results.fill(envelope)

    async def stored(self, call_id: str) -> CallRecord:
        for (document,) in await self.ledger.fetch("call_document", call_id):
            return load_call(document)
        raise NotFound(f"There is no call {call_id}")

    async def outcome_of(self, call_id: str, agent: str) -> Envelope:
        """How a call stands, for an agent that is known to be waiting for it."""
        if (call := await self.stored(call_id)).state is CallState.RUNNING:
            return call.envelope()
        step = step_on(call, partial(resends.collect, agent=agent, request_id=call_id))
        return await self.results.fill(await self.ledger.submit(step))

    async def note_read(self, call: CallRecord, run_id: str, agent: str) -> None:
        step = Step(
            project=call.project,
            agent=agent,
            run_id=run_id,
            call_id=call.id,
            decide=partial(resends.note_read, agent=agent),
        )
        with suppress(LedgerUnavailable):
            await self.ledger.submit(step)

    async def report(self, stored: StoredCall, reported: LocalResult, catalog: Catalog) -> Envelope:
        """Settle a local call with what its host says came of it."""
        call, tool = stored.record, catalog.tools.get(stored.record.tool)
        if not call.local or call.sending is None:
            raise Conflict("Only a call that was answered `proceed` takes a result")
        outcome = local_outcome(call.tool, reported, call.tier)
        seen = observed(
            lambda: (
                action_of(
                    replace(tool.rules, tier=call.tier or tool.rules.tier),
                    decode_stored(stored.arguments),
                    call.on_behalf_of,
                )
                if tool
                else None
            ),
            outcome,
        )
        if tool and tool.rules.redact:
            outcome = outcome.without(
                secrets_in(tool.rules.redact, decode_stored(stored.arguments))
            )
        report = Report(sender=call.sending.sender, outcome=outcome, attempts=1, seen=seen)
        order = Send(call.project, call.agent, call.run_id, call.id, sealed=call.sealed)
        try:
            envelope = await self.recorder.record(order, report, catalog.policy)
        except LedgerUnavailable:
            # Its host is told to report again, and may not.
            self.tasks.spawn(self.recorder.insist(order, report, catalog.policy))
            raise
        envelope = await self.verifier.before_answering(envelope, tool.rules if tool else None)
        account(envelope, project=call.project, agent=call.agent, tool=call.tool, tier=call.tier)
        return await self.results.fill(envelope)

    async def _carry_out(
        self, credential: Credential, asked: CallRequest, started: float
    ) -> _Handled:
        try:
            decision, prepared, catalog = await self._admit(credential, asked)
            if isinstance(decision, Envelope) and (decision.replayed or decision.duplicate_of):
                await self.results.fill(decision)
        except OUTAGES:
            return verdict_of(faults.not_sent()), None
        call = prepared.call
        if not isinstance(decision, Send):
            return decision, call
        resumed_in = None if decision.call_id == call.id else call.run_id
        lease = Lease(decision.call_id, call.id, started, resumed_in, asked.on_question)
        sent = await self.dispatcher.send(decision, lease, prepared, catalog.policy)
        if lease.stop is None:
            sent = await self.verifier.before_answering(sent, call.tool)
        if decision.run_id != call.run_id and not sent.retryable:
            # It was recorded under its own run, and this one has heard of it too.
            with suppress(LedgerUnavailable):
                await self.ledger.submit(collecting(call, sent))
        return sent, call

    async def _admit(
        self, credential: Credential, asked: CallRequest
    ) -> tuple[Decision, Prepared, Catalog]:
        caller, call_id = credential.principal, new_id("call")
        catalog = await self.registry.cached(caller.project)
        while True:
            credential.check_not_revoked(catalog.revocations)
            prepared = await self.preparer.prepare(call_id, caller, asked, catalog)
            call, policy, began = prepared.call, catalog.policy, time.monotonic()
            try:
                decision = await self.ledger.submit(admitting(call, policy, catalog.revision))
                if isinstance(decision, Envelope) and decision.status is Status.PROCEED:
                    decision = self._unless_stale(decision, call, policy, began)
                return decision, prepared, catalog
            except StaleCatalog as stale:
                catalog = await self.registry.at_least(caller.project, stale.revision)
            except LedgerUnavailable as outage:
                if outage.in_doubt:
                    order = Send(caller.project, caller.sub, call.run_id, call_id)
                    self.recorder.abandon(order, call_id, policy)
                    self.recorder.unhear(call)
                raise

    def _unless_stale(
        self, proceed: Envelope, call: Call, policy: Policy, began: float
    ) -> Envelope:
        """As after a freeze of this process."""
        if time.monotonic() - began < seconds_to_proceed(call, policy):
            return proceed
        assert proceed.call_id is not None
        assert proceed.run_id is not None
        order = Send(call.caller.project, call.caller.sub, proceed.run_id, proceed.call_id)
        self.recorder.abandon(order, call.id, policy)
        return verdict_of(faults.not_sent())
