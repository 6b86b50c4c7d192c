"""Finding out what came of a call by asking a tool that only reads.

A look is claimed in one step and reported in another, so any replica can make it. If that replica
dies, the claim runs out and the look is due again.
"""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from policies.config.rules import Verify
from policies.config.tools import Tool
from policies.expressions.inputs import Failed
from policies.expressions.scope import Scope
from policies.lifecycle.moves import GATEWAY, ask_what_happened, close_escalation, move, raise_alarm
from policies.lifecycle.reservations import reserve_late
from policies.lifecycle.table import Event
from policies.replies.advice import FOUND_DONE, FOUND_NOT_DONE
from policies.state.calls import CallRecord, CallState
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.usage import DAY, HOUR
from policies.state.verifications import Finding, Look, Verification
from policies.values.envelope import Envelope, Executed, Status, answer
from policies.values.json_values import encode_json

_CLAIMED_FOR, _SOONEST, _LOOKS_KEPT = 30, 2, 10


class Seen(Struct, frozen=True):
    """What one read showed, whenever it was made."""

    finding: Finding
    detail: str | None = None
    # The JSON of what was found.
    item: str = "null"


def read_result(verify: Verify, scope: Scope, result: Any) -> Seen:
    scope.variables["result"] = result
    try:
        found = scope.value(verify.found)
        if found is True or (isinstance(found, list) and found):
            return Seen(
                Finding.FOUND, item="null" if found is True else encode_json(found[0]).decode()
            )
        if found is not False and found != []:
            raise Failed("it gave neither a list nor true or false")
    except Failed as failure:
        return Seen(Finding.FAILED, f"`found` failed: {failure}")
    if verify.absent is not None and scope.test(verify.absent) is not True:
        return Seen(Finding.NOT_FOUND, "`absent` did not give true")
    return Seen(Finding.ABSENT)


def claim(facts: Facts, call: CallRecord, *, at_once: bool = False) -> float | None:
    """When the look begins, or None if none is due."""
    search = call.verification
    if search is None or search.next_at is None or (search.next_at > facts.now and not at_once):
        return None
    # A person is still asked if no look is ever reported.
    if search.next_at >= search.since + _CLAIMED_FOR and not search.count:
        _ask_if_it_is_time(facts, call, search)
    call.due_at = search.next_at = facts.now + _CLAIMED_FOR
    facts.save(call)
    return facts.now


def report(facts: Facts, call: CallRecord, tool: Tool | None, began: float, seen: Seen) -> Envelope:
    search, verify = call.verification, tool.verify if tool else None
    # A look from before the call was sent again says nothing of that sending.
    is_stale = call.sending is None or began < call.sending.sent_at
    if search is None or search.next_at is None or is_stale:
        return call.envelope()
    sure_at = _sure_at(call, search, verify)
    if seen.finding is Finding.ABSENT and (tool is None or tool.digest != call.tool_digest):
        seen = Seen(Finding.NOT_FOUND, "its tool has changed since, so it may be elsewhere")
    elif seen.finding is Finding.ABSENT and began < sure_at:
        seen = Seen(Finding.NOT_FOUND, "it could still arrive")
    look = Look(began, seen.finding, verify.tool if verify else None, seen.detail)
    if look not in search.looks:
        search.looks = [*search.looks[:1], *search.looks[1:][2 - _LOOKS_KEPT :], look]
        search.count += 1
    if seen.finding in (Finding.FOUND, Finding.ABSENT):
        _conclude(facts, call, search, seen)
        return call.envelope()
    _ask_if_it_is_time(facts, call, search)
    backoff = began + min(max(began - search.since, _SOONEST), HOUR)
    times = (backoff, search.ask_at or backoff, sure_at if began < sure_at else backoff)
    goes_on = began < search.since + DAY or search.ask_at is not None
    call.due_at = search.next_at = min(times) if goes_on else None
    facts.save(call)
    return call.envelope()


def _sure_at(call: CallRecord, search: Verification, verify: Verify | None) -> float:
    """From then on, a call that is not there has not happened."""
    busy_until = (call.sending and call.sending.busy_until) or 0
    return max(search.since, busy_until) + (verify.absent_after_seconds if verify else 0)


def _ask_if_it_is_time(facts: Facts, call: CallRecord, search: Verification) -> None:
    if search.ask_at is not None and search.ask_at <= facts.now:
        search.ask_at = None
        ask_what_happened(facts, call)


def _conclude(facts: Facts, call: CallRecord, search: Verification, seen: Seen) -> None:
    believed = call.envelope().executed
    truth = Executed.YES if seen.finding is Finding.FOUND else Executed.NO
    if believed not in (Executed.UNKNOWN, truth):
        raise_alarm(facts, call, believed=believed, truth=truth)
    if truth is Executed.YES:
        reserve_late(facts, call)
        # A bare "it is there" does not replace the result that a person gave.
        if seen.item != "null" or believed is not Executed.YES:
            facts.changes.results[call.id] = seen.item
        verdict = answer(
            Status.OK,
            f"The answer to this call was lost. The gateway checked: {call.tool} did take effect.",
            FOUND_DONE,
            executed=Executed.YES,
        )
    elif call.state is CallState.UNKNOWN:
        verdict = answer(
            Status.UNAVAILABLE,
            f"The gateway checked: this call to {call.tool} did not take effect.",
            FOUND_NOT_DONE,
        )
    else:
        # A person's "yes" stands until people undo it, since a wrong "no" could pay twice.
        call.due_at = search.next_at = None
        facts.save(call)
        return
    move(facts, call, Event.VERIFY, replace(verdict, verified=True))
    if call.escalation is not None and call.escalation.pending:
        executed = truth is Executed.YES
        close_escalation(
            facts, call, EscalationState.RESOLVED, GATEWAY, verdict.message, executed=executed
        )
