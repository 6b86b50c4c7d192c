"""Acting when the time has come: approved calls, expiry, lapsed leases, silent or ended runs."""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from gateway.calls.dispatch import Dispatcher
from gateway.calls.ids import new_id
from gateway.calls.leases import Lease
from gateway.calls.preparation import CallRequest, Prepared, Preparer, refused
from gateway.calls.verifier import Verifier
from gateway.ledger.documents import load_call
from gateway.ledger.errors import LedgerUnavailable, StaleCatalog
from gateway.ledger.ledger import Ledger
from gateway.tasks import Tasks, attempt
from gateway.telemetry.answers import account
from gateway.telemetry.traces import call_span
from policies.access.capacity import Capacity, refuse_crowded, seats_of
from policies.access.screening import key_is_lost
from policies.config.policy import Policy
from policies.lifecycle.deadlines import follow_run_end, lapse
from policies.lifecycle.runs.budgets import check_heartbeat
from policies.lifecycle.runs.run_control import finish_ending
from policies.lifecycle.steps import claiming, step_on
from policies.state.books import Step
from policies.state.calls import Call, CallRecord, CallState, Decision, Send
from policies.state.facts import Facts
from policies.state.runs import RunState
from policies.values.envelope import Envelope
from tool_registry.catalog import Catalog
from tool_registry.registry import Registry

_AT_ONCE = 200


@dataclass(frozen=True)
class Sweeper:
    registry: Registry
    ledger: Ledger
    dispatcher: Dispatcher
    tasks: Tasks
    capacity: Capacity
    preparer: Preparer
    verifier: Verifier
    # The approved calls that this process is preparing or claiming.
    _claiming: set[str] = field(default_factory=set)

    async def sweep(self) -> None:
        rows = await self.ledger.fetch("due_calls", _AT_ONCE)

        async def act_on(document: str) -> None:
            await self.act_on(load_call(document))

        await asyncio.gather(*(attempt(partial(act_on, *row)) for row in rows))

    async def sweep_runs(self) -> None:
        rows = await self.ledger.fetch("due_runs", _AT_ONCE)
        await asyncio.gather(*(attempt(partial(self.act_on_run, *row)) for row in rows))

    async def act_on_run(self, project: str, run_id: str, agent: str) -> None:
        """Pause it if it has gone silent. If it has ended, so do the calls that wait in it."""
        step = partial(Step, project=project, run_id=run_id, agent=agent)

        def look(facts: Facts) -> RunState | None:
            check_heartbeat(facts)
            return facts.run.ended

        if (ended := await self.ledger.submit(step(decide=look))) is None:
            return
        # Each under its own agent's lock, which the commit that ended the run did not hold.
        rows = await self.ledger.fetch("waiting_calls_of_run", project, run_id)
        steps = [step_on(load_call(document), follow_run_end) for (document,) in rows]
        await asyncio.gather(*map(self.ledger.submit, steps))
        await self.ledger.submit(step(decide=partial(finish_ending, ended=ended)))

    async def act_on(self, call: CallRecord) -> None:
        if call.is_being_verified:
            if began := await self.verifier.claim(call):
                self.tasks.spawn(attempt(partial(self.verifier.look, call, began)))
            return
        if call.state is not CallState.APPROVED or call.local:
            await self.ledger.submit(step_on(call, lapse))
            return
        if call.id not in self._claiming:
            self._claiming.add(call.id)
            # A task of its own, since a claim that is committed has to be followed through.
            claimed = asyncio.Event()
            self.tasks.spawn(attempt(partial(self._run_approved, call, claimed)))
            await claimed.wait()

    async def _run_approved(self, call: CallRecord, claimed: asyncio.Event) -> None:
        """It takes its seats like any call. Where there are none, it waits for a later sweep."""
        seats = seats_of(call.project, call.agent, call.tool)
        crowd = self.capacity.take(seats)
        try:
            try:
                catalog = await self.registry.current(call.project)
                if (tool := catalog.tools.get(call.tool)) and tool.rules.lookups:
                    # They can take long, and the sweep has other calls to see to.
                    claimed.set()
                prepared = await self._prepare(
                    call, catalog, refuse_crowded(crowd) if crowd else None
                )
                lease = Lease(call.id, new_id("claim"), time.monotonic())
                order = await self._claim(call, prepared.call, lease, catalog)
            finally:
                self._claiming.discard(call.id)
                claimed.set()
            if isinstance(order, Send):
                await self._send(order, lease, prepared, catalog.policy)
        finally:
            self.capacity.leave(() if crowd else seats)

    async def _prepare(
        self, call: CallRecord, catalog: Catalog, crowd: Envelope | None
    ) -> Prepared:
        asked = CallRequest(tool=call.tool, arguments={}, run_id=call.run_id)
        if crowd is not None:
            return refused(call.id, call.caller, call.run_id, asked, crowd)
        if (stored := await self.ledger.arguments_of(call.id)) is None:
            return refused(call.id, call.caller, call.run_id, asked, key_is_lost(call.tool))
        asked = replace(asked, arguments=stored[0])
        return await self.preparer.prepare(call.id, call.caller, asked, catalog)

    async def _claim(
        self, call: CallRecord, again: Call, lease: Lease, catalog: Catalog
    ) -> Decision | None:
        step = claiming(call, again, catalog.policy, lease.sender)
        step.revision = catalog.revision
        try:
            return await self.ledger.submit(step)
        except StaleCatalog:
            return None  # It is still due, so the next sweep takes it.
        except LedgerUnavailable as outage:
            if outage.in_doubt:
                unsent = Send(call.project, call.agent, call.run_id, call.id)
                self.dispatcher.recorder.abandon(unsent, lease.sender, catalog.policy)
            raise

    async def _send(self, order: Send, lease: Lease, prepared: Prepared, policy: Policy) -> None:
        name, tool = prepared.call.tool_name, prepared.call.tool
        with call_span(name, None, over_mcp=False) as span:
            sent = await self.dispatcher.send(order, lease, prepared, policy)
            account(
                await self.verifier.before_answering(sent, tool),
                project=order.project,
                agent=order.agent,
                tool=name,
                tier=tool.tier if tool else None,
                span=span,
            )
