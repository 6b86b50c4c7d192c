"""What a run exercised, and what the checker found."""

from collections import Counter, defaultdict

from tests.faults.harness.checker.liveness import recoveries
from tests.faults.harness.faults import KINDS
from tests.faults.harness.rules import TOOLS
from tests.faults.harness.upstream import MISBEHAVIOURS

_EXAMPLES = 5
# By words of the refusal.
_LIMITS = {
    "calls per run": "This run may make",
    "calls per minute": "calls a minute",
    "calls per day": "calls a day to",
    "spend per call": "in one call",
    "spend per run": "in one run",
    "spend per day": "in one day",
    "by label": "has no room for this",
    "project's calls": "This project has reached",
}
_REQUIRED = {
    "Requests": (
        "with a key",
        "without a key",
        "in an implicit run",
        "hung up",
        "replayed",
        "verified",
    ),
    "Effects": TOOLS,
    "Answers": (
        *("ok", "duplicate", "pending_approval", "in_progress", "rate_limited", "unavailable"),
        *("outcome_unknown", "limit_exceeded"),
    ),
    "From memory": ("taken",),
    "Faults": KINDS,
    "Upstream": MISBEHAVIOURS,
    "Decisions": (
        "approve 200",
        "approve 409",
        "deny 200",
        "deny 409",
        "resolve 200",
        "retry 200",
        "vote 200",
        "edit 200",
        "grant 200",
    ),
    "Escalations": ("approval approved", "approval denied", "approval cancelled"),
    "Limits met": _LIMITS,
}


def count(records):
    requests = records.requests
    writes = {request.write.number: request.write for request in requests}
    answers = [request.told for request in requests if request.told]
    effects = [arrival for arrival in records.arrivals if arrival.effect]
    refusals = [told.message for told in answers if told.executed == "no" and told.message]
    return {
        "Totals": {
            "writes": len(writes),
            "requests": len(requests),
            "calls in the ledger": len(records.calls),
            "effects": len(effects),
            "faults": len(records.faults),
        },
        "Requests": {
            "with a key": sum(request.key is not None for request in requests),
            "without a key": sum(request.key is None for request in requests),
            "in an implicit run": sum(request.run is None for request in requests),
            "hung up": sum(request.hung_up for request in requests),
            "cut off": sum(not (request.told or request.hung_up) for request in requests),
            "verified": sum(told.verified for told in answers),
            "replayed": sum(told.replayed for told in answers),
        },
        "Effects": Counter(writes[effect.origin[0]].tool for effect in effects),
        "Answers": Counter(told.status for told in answers),
        "From memory": records.from_memory,
        "Faults": Counter(fault.kind for fault in records.faults),
        "Upstream": Counter(arrival.behaviour for arrival in records.arrivals),
        "Decisions": Counter(map(_named, records.decisions)),
        "Escalations": Counter(f"{each.kind} {each.state}" for each in records.escalations),
        "Limits met": {
            limit: sum(words in refusal for refusal in refusals) for limit, words in _LIMITS.items()
        },
    }


def _named(decision):
    action = "edit" if decision.amount else "grant" if decision.grants else decision.action
    return f"{action} {decision.code or 'unanswered'}"


def never_occurred(counts):
    return [
        f"{group.lower()}: {name}"
        for group, names in _REQUIRED.items()
        for name in names
        if not counts[group].get(name)
    ]


def print_report(records, counts, findings, missing):
    for group, numbers in (counts | {"Allowed repeats": findings.allowed_repeats}).items():
        listed = ", ".join(f"{name}: {number:,}" for name, number in sorted(numbers.items()))
        print(f"{group:16}{listed or 'none'}")
    slowest = max((seconds for *_, seconds in recoveries(records)), default=0)
    print(f"Longest from a fault's end until a replica served again: {slowest:.1f} s")
    print(f"Effects of a frozen sender: {len(findings.frozen_sends)}")
    if findings.frozen_sends:
        _print_history(records, findings.frozen_sends[0].origin[0])
    for name in missing:
        print(f"Never occurred: {name}")
    by_rule = defaultdict(list)
    for violation in findings.violations:
        by_rule[violation.rule].append(violation)
    for rule, violations in by_rule.items():
        print(f"VIOLATED {len(violations)} times: {rule}")
        for violation in violations[:_EXAMPLES]:
            print(f"  {violation.detail}")
        if violations[0].write is not None:
            _print_history(records, violations[0].write)
    print(f"Violations: {len(findings.violations)}")


def _print_history(records, write):
    """A seed repeats the choices but not the timing, so this may be the only look at it."""
    calls = [call for call in records.calls if call.origin[0] == write]
    ids = {call.id for call in calls}
    events = [each for each in (*records.requests, *records.arrivals) if each.origin[0] == write]
    events += [decision for decision in records.decisions if decision.call_id in ids]
    events.sort(key=lambda event: event.at)
    faults = [f for f in records.faults if f.began < events[-1].at + 5 and f.ended > events[0].at]
    escalations = [each for each in records.escalations if each.call_id in ids]
    for line in (*events, *calls, *escalations, *faults):
        print(f"    {line}")
