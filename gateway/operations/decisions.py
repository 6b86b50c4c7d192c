"""Deciding an escalation, withdrawing one, and revoking a grant."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct

from gateway.calls.ids import new_id
from gateway.calls.preparation import CallRequest
from gateway.ledger.documents import load_call
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.reads.grants import find_grant
from gateway.ledger.reads.reader import StoredCall
from gateway.operations.reasons import Reasoned
from gateway.operations.visit import Visit
from gateway.tasks import attempt
from policies.decisions import reviews
from policies.decisions.approvals import Approval, approving
from policies.decisions.grants import revoking
from policies.decisions.reviewers import check_reviewer
from policies.decisions.reviews import Review, Ruling, reviewing
from policies.lifecycle.runs.run_control import Text
from policies.lifecycle.steps import step_on
from policies.preparation.likeness import guess_amounts
from policies.state.calls import CallRecord, CallState
from policies.state.grants import GrantTerms
from policies.state.visibility import owns_call
from policies.values.documents import merge_patch
from policies.values.envelope import Envelope
from policies.values.errors import NotFound, TooLarge
from policies.values.fingerprints import fingerprint
from policies.values.json_values import decode_stored, encode_json
from policies.values.names import quoted


class Approve(Reasoned, frozen=True, kw_only=True):
    extra_calls: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    # A merge patch on the call's arguments.
    arguments: dict[str, Any] | None = None
    revision: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    grant: GrantTerms | None = None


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
    # What the agent is given as the call's result.
    result: Any = None

    def __post_init__(self) -> None:
        if self.result is not None and not self.executed:
            raise ValueError("result: a call that did not take effect has none")

    def ruling(self) -> Ruling:
        result = None if self.result is None else encode_json(self.result).decode()
        return partial(reviews.resolve, executed=self.executed, result=result)


Decision = Approve | Deny | Retry | Resolve


async def decide(
    visit: Visit, escalation_id: str, asked: Decision, review_id: str | None = None
) -> CallRecord:
    """The call, as the decision left it. Repeated with its `review_id`, it changes nothing."""
    async with visit.reading() as reader:
        stored = (await reader.escalation(escalation_id)).call
    check_reviewer(stored.record, visit.caller)
    review_id = review_id or new_id("review")
    review = Review(id=review_id, escalation_id=escalation_id, by=visit.caller, reason=asked.reason)
    if isinstance(asked, Approve):
        step = approving(stored.record, review, await _approval(visit, stored, asked))
    else:
        step = reviewing(stored.record, review, asked.ruling())
    call = await visit.services.ledger.submit(step)
    if call.state is CallState.APPROVED:
        # This only hurries it: any replica's next sweep would do the same.
        await attempt(partial(visit.services.sweeper.act_on, call))
    return call


async def await_outcome(visit: Visit, call: CallRecord, seconds: float) -> None:
    """Until it has one, or is held again. One that is unknown gets its first verification."""
    with suppress(TimeoutError, LedgerUnavailable):
        async with asyncio.timeout(seconds):
            while call.state is not CallState.HELD and not visit.services.watcher.closed:
                await visit.services.watcher.wait(call.id, 0.5)
                ((document,),) = await visit.services.ledger.fetch("call_document", call.id)
                if not (call := load_call(document)).has_news_coming:
                    break
            # A large result is stored just after its outcome.
            if call.state is CallState.DONE:
                await visit.services.watcher.wait(call.id, seconds)


async def withdraw(visit: Visit, call_id: str) -> Envelope:
    async with visit.reading() as reader:
        call = (await reader.call(call_id)).record
    if not owns_call(visit.caller, call):
        raise NotFound(f"There is no call {quoted(call_id)}")
    take_back = partial(reviews.withdraw, agent=visit.caller.sub)
    return await visit.services.ledger.submit(step_on(call, take_back))


async def revoke_grant(visit: Visit, grant_id: str) -> None:
    async with visit.reading() as reader:
        grant = await find_grant(reader, grant_id)
    await visit.services.ledger.submit(revoking(grant, visit.caller))


async def _approval(visit: Visit, stored: StoredCall, asked: Approve) -> Approval:
    call, edit = stored.record, None
    before = decode_stored(stored.arguments) if asked.arguments or asked.grant else {}
    arguments = merge_patch(before, asked.arguments or {})
    if fingerprint(arguments) != fingerprint(before):
        if call.escalation and call.escalation.revision != (asked.revision or 0):
            # The patch would land on arguments that its author has not seen.
            return Approval(revision=-1)
        if len(encode_json(arguments)) > visit.services.settings.max_argument_bytes:
            raise TooLarge(visit.services.settings.call_too_large)
        request = CallRequest(tool=call.tool, arguments=arguments, run_id=call.run_id)
        preparer = visit.services.calls.preparer
        edited = await preparer.prepare(call.id, call.caller, request, visit.catalog)
        edit = (edited.call, visit.catalog.policy)
    tool = visit.catalog.tool_of(call)
    return Approval(
        revision=asked.revision,
        extra_calls=asked.extra_calls or 0,
        grant=asked.grant,
        guessed_amounts=guess_amounts(tool, arguments) if tool else {},
        edit=edit,
    )
