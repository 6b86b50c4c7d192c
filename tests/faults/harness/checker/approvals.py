"""No effect happened without its approval, and of racing decisions one won."""

from collections import defaultdict

from tests.faults.harness.checker.evidence import Violation
from tests.faults.harness.rules import GRANTED_CALLS, VOTES, needs_approval

_STATE_AFTER = {"approve": "approved", "deny": "denied", "resolve": "resolved"}


def nothing_happened_unapproved(evidence):
    """Even a request that the upstream turned away should not have been sent."""
    under_a_grant = defaultdict(set)
    for arrival in evidence.records.arrivals:
        write = evidence.requests[arrival.origin].write
        if (call := evidence.call_from.get(arrival.origin)) is None:
            continue
        was_held = any(escalation.holds for escalation in evidence.escalations_of.get(call.id, ()))
        approvals = [each for _, each in evidence.approvals(call) if each.at <= arrival.at]
        amount = next((each.amount for each in approvals if each.amount), write.amount)
        fault = None
        if arrival.amount not in (None, amount):
            fault = f"for {arrival.amount}, where {amount} was approved"
        elif approvals and write.tool == "pay_voted" and _voters(evidence, call, arrival) < VOTES:
            fault = "with too few votes"
        elif (needs_approval(write) or was_held) and not approvals:
            under_a_grant[write.agent].add(call.id)
            is_granted = write.tool == "pay_granted" and not was_held
            room = GRANTED_CALLS * is_granted * evidence.grants_to[write.agent]
            fault = "unapproved" if len(under_a_grant[write.agent]) > room else None
        if fault:
            detail = f"{call.id} reached the upstream {fault}"
            yield Violation("no effect happens without its approval", detail, write.number)


def _voters(evidence, call, arrival):
    votes = (each for each in evidence.decisions_on[call.id] if each.action in ("approve", "vote"))
    return len({each.by for each in votes if each.at <= arrival.at})


def one_decision_won(evidence):
    """The ledger names one winner, so a second answer of 200 shows here too."""
    recorded = {each.id: (each.state, each.decision) for each in evidence.records.escalations}
    for decision in evidence.records.decisions:
        if decision.code == 200 and decision.action in _STATE_AFTER:
            found = recorded.get(decision.escalation_id)
            if found != (_STATE_AFTER[decision.action], decision.name):
                detail = f"{decision} was accepted, and the ledger has {found}"
                yield Violation("an accepted decision stands", detail)
