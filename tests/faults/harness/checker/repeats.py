"""No effect happened twice, except where the contract says that a repeat is a new call."""

from itertools import pairwise

from tests.faults.harness.checker.evidence import Violation, grouped
from tests.faults.harness.rules import TOOLS

_CONSECUTIVE = ("mutation", "admin")
_IMPLICIT_LOOKBACK = 60


def nothing_happened_twice(evidence):
    for first, second, reason in repeats(evidence):
        if reason is None:
            detail = f"requests {first.origin} and {second.origin} both took effect"
            yield Violation("no effect happens twice", detail, first.origin[0])


def repeats(evidence):
    """Each effect that follows another of the same write, with what allows it, or None."""
    sent = (call for call in evidence.records.calls if call.sent_at)
    sent_in_run = grouped(sent, lambda call: _run_of(evidence.requests[call.origin]))
    for effects in grouped(evidence.effects, lambda effect: effect.origin[0]).values():
        keys = set()
        for first, second in pairwise(effects):
            keys.add(evidence.requests[first.origin].key)
            yield first, second, _allowance(evidence, first, second, keys - {None}, sent_in_run)


def _allowance(evidence, first, second, used_keys, sent_in_run):
    request = evidence.requests[second.origin]
    tool = TOOLS[request.write.tool]
    if tool.idempotent:
        return "idempotent tool"
    earlier, later = evidence.call_from.get(first.origin), evidence.call_from.get(second.origin)
    if earlier is None or later is None or earlier is later or request.key in used_keys:
        return None
    if later.loop == "side_effect_repeat" and "loop" in evidence.approved_holds(later):
        return "a person approved the repeat"
    if tool.by == "hook" and not any(
        one.executed == "yes" and one.updated_at < other.created_at
        for one, other in ((earlier, later), (later, earlier))
    ):
        return "a hook call had not been reported"
    if tool.tier not in _CONSECUTIVE:
        return None
    reported = first.behaviour == "fail_after_acting" and earlier.status == "tool_error"
    if tool.tier == "mutation" and reported:
        return "the mutation reported a failure"
    if earlier.executed != "yes":
        return None
    if request.run is None and later.created_at - earlier.updated_at >= _IMPLICIT_LOOKBACK:
        return "a minute later in an implicit run"
    if any(
        other.origin[0] != request.write.number
        and other.updated_at >= earlier.created_at
        and other.created_at <= later.created_at
        for other in sent_in_run[_run_of(request)]
    ):
        return "another write came between"
    return None


def _run_of(request):
    return request.write.agent, request.run
