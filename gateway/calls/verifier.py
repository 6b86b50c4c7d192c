"""Making one look for a call with an unknown outcome."""

import asyncio
from dataclasses import dataclass
from functools import partial

from gateway.calls.lookups import Asker, Lookups
from gateway.ledger.documents import load_call
from gateway.ledger.errors import OUTAGES
from gateway.ledger.ledger import Ledger
from gateway.ledger.results import Results
from gateway.tasks import Tasks
from policies.config.tools import Tool
from policies.expressions.inputs import Failed
from policies.lifecycle import verification
from policies.lifecycle.steps import step_on
from policies.lifecycle.verification import Seen
from policies.preparation.scopes import scope_of
from policies.replies.lookups import NoAnswer
from policies.state.calls import CallRecord, CallState
from policies.state.verifications import Finding
from policies.values.envelope import Envelope, Executed
from tool_registry.catalog import Catalog
from tool_registry.registry import Registry

# A caller waits this long for the first look, which then goes on without it.
_WAIT_SECONDS = 10


@dataclass(frozen=True)
class Verifier:
    registry: Registry
    ledger: Ledger
    lookups: Lookups
    results: Results
    tasks: Tasks

    async def before_answering(self, envelope: Envelope, tool: Tool | None) -> Envelope:
        """A better envelope, if a first look gives one in time."""
        if not (tool and tool.verify) or envelope.executed is not Executed.UNKNOWN:
            return envelope
        look = self.tasks.spawn(self._first_look(envelope))
        await asyncio.wait([look], timeout=_WAIT_SECONDS)
        return look.result() if look.done() else envelope

    async def claim(self, call: CallRecord, *, at_once: bool = False) -> float | None:
        return await self.ledger.submit(step_on(call, partial(verification.claim, at_once=at_once)))

    async def look(self, call: CallRecord, began: float) -> Envelope:
        catalog = await self.registry.current(call.project)
        tool = catalog.tool_of(call)
        seen = await self._read(call, tool, catalog)
        report = partial(verification.report, tool=tool, began=began, seen=seen)
        step = step_on(call, report)
        step.size = len(seen.item)
        return await self.ledger.submit(step)

    async def _first_look(self, unknown: Envelope) -> Envelope:
        try:
            for (document,) in await self.ledger.fetch("call_document", unknown.call_id):
                call = load_call(document)
                began = call.state is CallState.UNKNOWN and await self.claim(call, at_once=True)
                if began:
                    known = await self.look(call, began)
                    if known.executed is not Executed.UNKNOWN:
                        return await self.results.fill(known)
                    unknown.escalation_id = known.escalation_id
        except OUTAGES:
            pass
        return unknown

    async def _read(self, call: CallRecord, tool: Tool | None, catalog: Catalog) -> Seen:
        if tool is None or (verify := tool.verify) is None:
            return Seen(Finding.FAILED, "its tool no longer has a `verify`")
        if (stored := await self.ledger.arguments_of(call.id)) is None:
            return Seen(Finding.FAILED, "its arguments were sealed with a key that is lost")
        scope = scope_of(call, tool, *stored)
        # A kill or a quarantine is often what left the outcome unknown, so neither stops this.
        asker, stops = Asker(call.caller, call.run_id, call.id), (None, None, (verify.tool,))
        try:
            asked = {name: scope.value(text) for name, text in verify.arguments.items()}
            result = await self.lookups.read(asker, catalog, verify.tool, asked, stops)
        except Failed as failure:
            return Seen(Finding.FAILED, f"an argument failed: {failure}")
        except NoAnswer as failure:
            return Seen(Finding.FAILED, f"the read ended as `{failure.status}`")
        return verification.read_result(verify, scope, result)
