"""Which daily tallies a call goes in, once it is known whether it was sent."""

from decimal import Decimal

from policies.state.calls import CallRecord
from policies.state.facts import Facts
from policies.state.tallies import TallyKind
from policies.values.envelope import Status
from policies.values.findings import Severity

PREVENTED = {
    Status.DUPLICATE: TallyKind.DUPLICATE,
    Status.LOOP_DETECTED: TallyKind.LOOP_REFUSED,
    Status.LIMIT_EXCEEDED: TallyKind.LIMIT_REFUSED,
    Status.DENIED: TallyKind.DENIED,
}


def prevented(facts: Facts, call: CallRecord, status: Status) -> None:
    # The resend of a denied call only hears that denial again.
    is_new = call.stopped_by != "denied_before" and set(call.tallied).isdisjoint(PREVENTED.values())
    if status in PREVENTED and is_new:
        facts.changes.tally_call(call, PREVENTED[status], call.cost_usd)


def sent(facts: Facts, call: CallRecord) -> None:
    """It costs what its run was charged, which is nothing if it never reached its tool."""
    cost = call.reservation.cost_usd if call.reservation else Decimal(0)
    if call.loop is not None and call.loop.severity is not Severity.LOW:
        # One that a person let through was counted when it was held, and adds only its cost.
        count = int(TallyKind.LOOP_HELD not in call.tallied)
        facts.changes.tally_call(call, TallyKind.LOOP_WARNED, cost, count)
    if any(stop.status is not Status.OK for stop in call.shadow):
        facts.run.shadow_stops += facts.changes.tally_call(call, TallyKind.SHADOW_STOP, cost)
