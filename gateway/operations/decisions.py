"""Deciding an escalation."""

from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from gateway.calls.ids import new_id
from gateway.operations.reasons import Reasoned
from gateway.operations.visit import Visit
from gateway.tasks import attempt
from policies.lifecycle import reviews
from policies.lifecycle.reviews import Review
from policies.lifecycle.run_control import Text
from policies.lifecycle.steps import Ruling, reviewing
from policies.state.calls import CallRecord, CallState


class Approve(Reasoned, frozen=True, kw_only=True):
    extra_calls: Annotated[int, Meta(ge=0, le=10**9)] | None = None

    def ruling(self) -> Ruling:
        return partial(reviews.approve, extra_calls=self.extra_calls or 0)


class Deny(Struct, frozen=True, forbid_unknown_fields=True):
    reason: Text

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("reason: say why, since the agent is told")

    def ruling(self) -> Ruling:
        return reviews.deny


class Retry(Reasoned, frozen=True):
    def ruling(self) -> Ruling:
        return reviews.retry


class Resolve(Reasoned, frozen=True, kw_only=True):
    executed: bool

    def ruling(self) -> Ruling:
        return partial(reviews.resolve, executed=self.executed)


Decision = Approve | Deny | Retry | Resolve


async def decide(visit: Visit, escalation_id: str, asked: Decision) -> CallRecord:
    """The call, as the decision left it."""
    async with visit.reading() as reader:
        call = (await reader.escalation(escalation_id)).call.record
    reviews.check_reviewer(call, visit.caller)
    review = Review(
        id=new_id("review"), escalation_id=escalation_id, by=visit.caller, reason=asked.reason
    )
    call = await visit.services.ledger.submit(reviewing(call, review, asked.ruling()))
    if call.state is CallState.APPROVED:
        # This only hurries it: any replica's next sweep would do the same.
        await attempt(partial(visit.services.sweeper.act_on, call))
    return call
