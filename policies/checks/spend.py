"""Caps on money. Held, running and unknown amounts count as spent."""

from decimal import Decimal
from functools import reduce

from policies.checks.verdicts import ALLOW, Candidate, Refuse, Verdict
from policies.state.facts import Facts
from policies.state.usage import HOUR
from policies.values.envelope import Status, answer
from policies.values.money import add

_ADVICE = (
    "Do not split the amount or try another tool: no approval lifts this cap. "
    "Tell the user that this payment was not made, and why."
)


def spend(facts: Facts, call: Candidate) -> Verdict:
    caps, amount, tool = call.tool.spend, call.record.amount, call.tool.name
    if caps is None or amount is None:
        return ALLOW
    # A call that is resent from another run is within the cap of its own.
    per_run = caps.max_per_run if call.record.run_id == facts.run.id else None
    for cap, spent, period in (
        (caps.max_per_call, Decimal(0), "in one call"),
        (
            per_run,
            _spent_in_run(facts, tool),
            "in any hour" if facts.run.implicit else "in one run",
        ),
        (caps.max_per_day, facts.usage.day_spend.get(tool, Decimal(0)), "in one day (UTC)"),
    ):
        if cap is not None and add(spent, amount) > cap:
            so_far = f", and {spent:f} is already spent or pending" if spent else ""
            message = (
                f"{tool} may spend at most {cap:f} {period}. This call is for {amount:f}{so_far}."
            )
            return Refuse(answer(Status.LIMIT_EXCEEDED, message, _ADVICE))
    return ALLOW


def _spent_in_run(facts: Facts, tool: str) -> Decimal:
    if not facts.run.implicit:
        return facts.run.spend.get(tool, Decimal(0))
    entries = facts.run.recent_spend.get(tool, ())
    return reduce(add, (total for at, total in entries if at > facts.now - HOUR), Decimal(0))
