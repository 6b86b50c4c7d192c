"""Nothing stays in flight, and service resumes by itself."""

from bisect import bisect_left
from math import inf

from tests.faults.harness.checker.evidence import Violation, grouped
from tests.faults.harness.rules import TOOLS

# Faults overlap, so one's end may fall within a restart and then a freeze.
_RESUMES_WITHIN = 60
_STUCK = "nothing stays in flight"


def nothing_is_stuck(evidence):
    for call in evidence.records.calls:
        tool = TOOLS[evidence.requests[call.origin].write.tool]
        # Nobody is asked about a lesser write's unknown outcome until its agent repeats it.
        may_rest = call.state == "unknown" and (
            tool.tier not in ("financial", "admin") or tool.by == "hook"
        )
        if call.state != "done" and not may_rest:
            yield Violation(_STUCK, f"{call.id} is still {call.state}", call.origin[0])
    for escalation in evidence.records.escalations:
        if escalation.state == "pending":
            yield Violation(_STUCK, f"{escalation.id} is still pending")


def service_resumed(evidence):
    for fault, replica, seconds in recoveries(evidence.records):
        if seconds > _RESUMES_WITHIN:
            detail = f"replica {replica} took {seconds:.0f} s after {fault}"
            yield Violation("service resumes by itself", detail)
    for failure in evidence.records.failures:
        yield Violation("no replica fails by itself", failure)


def recoveries(records):
    """For each fault and replica, the time until it was next asked for a write that it made."""
    for replica, requests in grouped(records.requests, lambda request: request.replica).items():
        served = sorted(
            r.at for r in requests if r.told and r.told.status == "ok" and not r.told.replayed
        )
        served.append(inf)
        for fault in records.faults:
            yield fault, replica, served[bisect_left(served, fault.ended)] - fault.ended
