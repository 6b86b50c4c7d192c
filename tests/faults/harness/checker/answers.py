"""`executed` is true wherever it is said, and the ledger lacks nothing."""

from tests.faults.harness.checker.evidence import Violation
from tests.faults.harness.rules import LEASE_SECONDS, TOOLS

_YES = "`executed: yes` happened"
_NO = "`executed: no` did not happen"


def answers_were_true(evidence):
    for request in evidence.records.requests:
        if (told := request.told) is None:
            continue
        number, call = request.write.number, evidence.calls.get(told.call_id)
        if told.executed == "yes" and not _did_it(evidence, call, request):
            yield Violation(_YES, f"request {request.origin} was told {told}", number)
        original = evidence.calls.get(told.duplicate_of)
        if told.status == "duplicate" and not _did_it(evidence, original, request):
            detail = f"request {request.origin} was told {told}"
            yield Violation("a duplicate's original happened", detail, number)
        if told.executed == "no" and _belies_no(evidence, call, request):
            yield Violation(_NO, f"request {request.origin} was told {told}", number)


def _did_it(evidence, call, request):
    """Whether `call` did this request's write, with the result that the agent got."""
    if call is None or call.origin[0] != request.write.number:
        return False
    serials = [effect.effect for effect in evidence.all_effects_from.get(call.origin, ())]
    result = request.told.result
    named = result.get("effect") if isinstance(result, dict) else None
    return bool(serials) and named in (None, *serials)


def _belies_no(evidence, call, request):
    """It speaks for the request itself, and for the earlier call that it names."""
    origins = {request.origin}
    # Behind a twin whose outcome is unknown, it says only that this request was not sent.
    told = request.told
    behind_unknown = told.status == "pending_approval" and "nobody knows" in (told.message or "")
    if call is not None and not behind_unknown:
        origins.add(call.origin)
    return any(
        not (_ordered_since(evidence, effect, request) or _resumed(evidence, effect, request))
        for origin in origins
        for effect in evidence.effects_from.get(origin, ())
    )


def _ordered_since(evidence, effect, request):
    """A held call's "no" is a "not yet", and an approver may have a failed call tried again."""
    call, told = evidence.call_from.get(effect.origin), request.told
    if call is None or effect.at < request.at:
        return False
    # With no call id, the gateway lost its database and could not know that it had held the call.
    held = told.status == "pending_approval" or told.call_id is None
    return any(
        decision.action == ("approve" if held else "retry")
        and decision.at <= effect.at
        and decision.code != 409
        for decision in evidence.decisions_on.get(call.id, ())
    )


def _resumed(evidence, effect, request):
    """This request was never sent, and another then sent its call, as that was first spelled."""
    call, tool = evidence.call_from.get(effect.origin), TOOLS[request.write.tool]
    if call is None or not (tool.keyed or tool.idempotent) or not request.told.retryable:
        return False
    return (
        call.created_at + LEASE_SECONDS <= effect.at
        and request.at <= effect.at
        and any(
            other is not request
            and other.at <= effect.at
            and (other.told is None or other.told.call_id == call.id)
            for other in evidence.requests_of[request.write.number]
        )
    )


def ledger_is_true(evidence):
    for call in evidence.records.calls:
        if call.executed == "yes" and call.origin not in evidence.all_effects_from:
            yield Violation(_YES, f"the ledger has {call}", call.origin[0])
        if call.executed == "no" and call.origin in evidence.effects_from:
            yield Violation(_NO, f"the ledger has {call}", call.origin[0])


def ledger_is_whole(evidence):
    for arrival in evidence.records.arrivals:
        call = evidence.call_from.get(arrival.origin)
        if call is None or not call.sent_at or call.created_at > arrival.at:
            detail = f"no intent was recorded before {arrival}"
            yield Violation("every effect is in the ledger", detail, arrival.origin[0])
    for request in evidence.records.requests:
        if request.told is not None and request.told.call_id is not None:
            call = evidence.calls.get(request.told.call_id)
            if call is None or (request.told.executed == "yes" and call.executed != "yes"):
                detail = f"request {request.origin} was told {request.told}; the ledger has {call}"
                yield Violation("every answer is in the ledger", detail, request.write.number)
