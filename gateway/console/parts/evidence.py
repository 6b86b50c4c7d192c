"""The other calls that bear on an escalation."""

from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from gateway.api.views import EscalationView
from gateway.ledger.reads import browsing
from gateway.ledger.reads.browsing import CallPreview
from gateway.ledger.reads.reader import Reader, StoredCall
from gateway.ledger.reads.related import related_calls
from gateway.ledger.tables import CallRow
from policies.state.calls import CallRecord
from policies.state.runs import Run
from policies.values.errors import NotFound


@dataclass
class Done:
    """What a run's writes with one tool add up to."""

    calls: int = 0
    unsure: int = 0
    amount: Decimal = Decimal(0)


@dataclass(frozen=True)
class Evidence:
    # The run's writes, and the calls about the same thing, newest first.
    effects: list[CallPreview]
    related: list[CallPreview]
    # Those of a loop, oldest first.
    steps: list[CallPreview]
    # The call that this one was held for.
    about: StoredCall | None

    @property
    def done(self) -> dict[str, Done]:
        totals: dict[str, Done] = {}
        for record in (effect.record for effect in reversed(self.effects)):
            total = totals.setdefault(record.purse, Done())
            total.calls += 1
            total.unsure += not record.succeeded
            total.amount += record.money.whole if record.money else 0
        return totals


async def gather(reader: Reader, view: EscalationView, call: CallRecord, run: Run) -> Evidence:
    effects = [each for each in await browsing.effects(reader, run) if each.record.id != call.id]
    related, about, steps = await related_calls(reader, call), None, []
    related += [each for each in effects if call.labels and each.record.labels == call.labels]
    if view.about_call_id:
        # It may have been removed for its age.
        with suppress(NotFound):
            about = await reader.call(view.about_call_id)
        related += await browsing.previews(reader, CallRow.id == view.about_call_id)
    if view.loop:
        steps = await browsing.calls_at(reader, run, [step.index for step in view.loop.steps])
        # A loop names only steps of its own run, and what it repeats may have been done in another.
        steps += [each for each in related if each.record.fingerprint == call.fingerprint]
    shown = {step.record.id for step in steps}
    related = [each for each in related if each.record.id not in shown]
    return Evidence(effects[::-1], _in_order(related)[::-1], _in_order(steps), about)


def _in_order(calls: list[CallPreview]) -> list[CallPreview]:
    distinct = {call.record.id: call for call in calls}.values()
    return sorted(distinct, key=lambda call: (call.record.created_at, call.record.index))
