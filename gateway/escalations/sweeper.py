"""Acting when the time has come: approved calls, expiry, lapsed leases, silent or killed runs."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from gateway.calls.dispatch import Dispatcher
from gateway.calls.ids import new_id
from gateway.calls.leases import Lease
from gateway.ledger.documents import load_call
from gateway.ledger.errors import LedgerUnavailable, StaleCatalog
from gateway.ledger.ledger import Ledger
from gateway.tasks import Tasks, attempt
from gateway.telemetry.answers import account
from gateway.telemetry.traces import call_span
from policies.access.screening import unreadable_tool
from policies.config.policy import Policy
from policies.lifecycle.budgets import check_heartbeat
from policies.lifecycle.deadlines import follow_kill, lapse
from policies.lifecycle.run_control import note_kill_finished
from policies.lifecycle.steps import claiming, step_on
from policies.state.books import Step
from policies.state.calls import CallRecord, CallState, Send
from policies.state.facts import Facts
from tool_registry.catalog import RegisteredTool
from tool_registry.registry import Registry

_AT_ONCE = 200


@dataclass(frozen=True)
class Sweeper:
    registry: Registry
    ledger: Ledger
    dispatcher: Dispatcher
    tasks: Tasks
    lease_seconds: float

    async def sweep(self) -> None:
        rows = await self.ledger.fetch("due_calls", _AT_ONCE)

        async def act_on(document: str) -> None:
            await self.act_on(load_call(document))

        await asyncio.gather(*(attempt(partial(act_on, *row)) for row in rows))

    async def sweep_runs(self) -> None:
        rows = await self.ledger.fetch("due_runs", _AT_ONCE)
        await asyncio.gather(*(attempt(partial(self.act_on_run, *row)) for row in rows))

    async def act_on_run(self, project: str, run_id: str, agent: str) -> None:
        """Pause it if it has gone silent, and end its held and open calls if it was killed."""
        step = partial(Step, project=project, run_id=run_id, agent=agent)

        def look(facts: Facts) -> str | None:
            check_heartbeat(facts)
            return facts.run.cancelling_for

        if (killer := await self.ledger.submit(step(decide=look))) is None:
            return
        # Each under its own agent's lock, which the kill's commit does not hold.
        rows = await self.ledger.fetch("waiting_calls_of_run", project, run_id)
        steps = [step_on(load_call(row[0]), partial(follow_kill, by=killer)) for row in rows]
        await asyncio.gather(*map(self.ledger.submit, steps))
        await self.ledger.submit(step(decide=note_kill_finished))

    async def act_on(self, call: CallRecord) -> None:
        if call.state is CallState.APPROVED and not call.local:
            # Shielded, since a claim that is committed has to be followed through.
            await asyncio.shield(self.tasks.spawn(self._claim(call)))
        else:
            await self.ledger.submit(step_on(call, lapse))

    async def _claim(self, call: CallRecord) -> None:
        """Claiming an approved call and recording the intent to send it are one commit."""
        lease = Lease(call.id, new_id("claim"), time.monotonic())
        catalog = await self.registry.current(call.project)
        tool = catalog.tools.get(call.tool)

        refusal = unreadable_tool(call.tool) if catalog.needs_newer_gateway(call.tool) else None
        rules = tool.rules if tool else None
        step = claiming(call, rules, catalog.policy, lease.sender, self.lease_seconds, refusal)
        step.revision = catalog.revision
        try:
            order = await self.ledger.submit(step)
        except StaleCatalog:
            return  # It is still due, so the next sweep takes it.
        except LedgerUnavailable as outage:
            if outage.in_doubt:
                unsent = Send(call.project, call.agent, call.run_id, call.id)
                self.dispatcher.abandon(unsent, lease.sender)
            raise
        if isinstance(order, Send) and tool is not None:
            self.tasks.spawn(attempt(partial(self._send, order, lease, tool, catalog.policy)))

    async def _send(self, order: Send, lease: Lease, tool: RegisteredTool, policy: Policy) -> None:
        with call_span(tool.name, None, over_mcp=False) as span:
            account(
                await self.dispatcher.send(order, lease, tool, policy),
                project=order.project,
                agent=order.agent,
                tool=tool.name,
                tier=tool.rules.tier,
                span=span,
            )
