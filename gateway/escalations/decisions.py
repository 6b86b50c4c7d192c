"""Carrying out what people decide about held calls and runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gateway.calls.ids import new_id
from gateway.escalations.sweeper import Sweeper
from gateway.ledger.ledger import Ledger
from gateway.ledger.reads.reader import StoredEscalation
from gateway.tasks import attempt
from policies.access.principals import Principal
from policies.lifecycle import reviews
from policies.lifecycle.reviews import Review
from policies.lifecycle.steps import step_on
from policies.state.calls import CallRecord, CallState
from policies.state.facts import Facts
from policies.state.runs import Run

Ruling = Callable[[Facts, CallRecord, Review], None]


@dataclass(frozen=True)
class Decisions:
    ledger: Ledger
    sweeper: Sweeper

    async def decide(
        self, stored: StoredEscalation, by: Principal, reason: str | None, ruling: Ruling
    ) -> None:
        reviews.check_reviewer(stored.call.record, by)
        review = Review(
            id=new_id("review"), escalation_id=stored.escalation.id, by=by, reason=reason
        )

        def decide(facts: Facts, call: CallRecord) -> CallRecord:
            if not reviews.is_recorded(call, review):
                ruling(facts, call, review)
            return call

        call = await self.ledger.submit(step_on(stored.call.record, decide))
        if call.state is CallState.APPROVED:
            # This only hurries it: any replica's next sweep would do the same.
            await attempt(partial(self.sweeper.act_on, call))

    async def cancel_held_calls(self, killed: Run) -> None:
        """This too only hurries the sweep, so that the kill's answer finds it done."""
        await attempt(partial(self.sweeper.act_on_run, killed.project, killed.id, killed.agent))
