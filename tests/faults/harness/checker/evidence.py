"""The records, indexed, with the frozen sender's effects set apart."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.faults.harness.rules import LEASE_SECONDS, TOOLS


class Violation(NamedTuple):
    rule: str
    detail: str
    write: int | None = None


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


class Evidence:
    def __init__(self, records):
        self.records = records
        self.requests = {request.origin: request for request in records.requests}
        self.requests_of = grouped(records.requests, lambda request: request.write.number)
        self.calls = {call.id: call for call in records.calls}
        self.call_from = {call.origin: call for call in records.calls}
        self.escalations_of = grouped(records.escalations, lambda each: each.call_id)
        self.decisions_on = grouped(records.decisions, lambda each: each.call_id)
        self.grants_to = Counter(
            self.requests[call.origin].write.agent
            for call in records.calls
            for _, decision in self.approvals(call)
            if decision.grants
        )

        effects = [arrival for arrival in records.arrivals if arrival.effect]
        self.all_effects_from = grouped(effects, lambda effect: effect.origin)
        self._freezes = [fault for fault in records.faults if fault.kind == "freeze_past_lease"]
        self.frozen_sends = [effect for effect in effects if self._is_frozen_send(effect)]
        late = {effect.effect for effect in self.frozen_sends}
        # Those that the gateway answers for.
        self.effects = [effect for effect in effects if effect.effect not in late]
        self.effects_from = grouped(self.effects, lambda effect: effect.origin)

    def approved_holds(self, call):
        """The holds that an approver really asked to lift, and that the ledger shows as lifted."""
        return {hold for escalation, _ in self.approvals(call) for hold in escalation.holds}

    def approvals(self, call):
        return [
            (escalation, decision)
            for escalation in self.escalations_of.get(call.id, ())
            for decision in self.decisions_on.get(call.id, ())
            if (escalation.state, escalation.decision) == ("approved", decision.name)
            and decision.action == "approve"
        ]

    def _is_frozen_send(self, effect):
        """Admitted, frozen before it was sent, written off by a person, and sent on waking."""
        call, request = self.call_from.get(effect.origin), self.requests[effect.origin]
        if call is None or TOOLS[request.write.tool].keyed:
            return False
        resolutions = [d for d in self.decisions_on.get(call.id, ()) if d.action == "resolve"]
        return any(
            # Any replica may have claimed an approved call.
            (freeze.replica == request.replica or self.approvals(call))
            and freeze.began - LEASE_SECONDS < call.sent_at <= freeze.began
            and freeze.ended <= effect.at < freeze.ended + LEASE_SECONDS
            and any(freeze.began < d.at < effect.at and d.code != 409 for d in resolutions)
            for freeze in (self._freezes if resolutions else ())
        )
