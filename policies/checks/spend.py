"""Caps on money. Held, running and unknown amounts count as spent."""

from decimal import Decimal
from functools import reduce

from policies.checks.limits import TOOL_SCOPE
from policies.checks.verdicts import ALLOW, Candidate, Hold, Refuse, Verdict
from policies.state.facts import Facts
from policies.state.stops import StopKind
from policies.state.usage import HOUR
from policies.values.envelope import Status, answer
from policies.values.money import add, money_text

UNKNOWN_AMOUNT_HOLD = "unknown_amount"
_NOTHING = Decimal(0)
_ADVICE = (
    "Do not split the amount or try another tool: no approval lifts this cap. "
    "Tell the user that this payment was not made, and why."
)


def spend(facts: Facts, call: Candidate) -> Verdict:
    caps, record, money = call.tool.spend, call.record, call.record.money
    if caps is None:
        return ALLOW
    if money is None:
        reason = f"Its amount could not be worked out: {call.meaning.money_problem}."
        return Hold(UNKNOWN_AMOUNT_HOLD, reason)
    # A call that is resent from another run is within the cap of its own.
    per_run = caps.max_per_run if record.run_id == facts.run.id else None
    in_run = "in any hour" if facts.run.implicit else "in one run"
    verdict: Verdict = ALLOW
    for threshold, spent, period in (
        (caps.max_per_call, _NOTHING, "in one call"),
        (per_run, _spent_in_run(facts, record.purse), in_run),
        (caps.max_per_day, facts.usage.day_spend.get(record.purse, _NOTHING), "in one day (UTC)"),
    ):
        if threshold is None:
            continue
        if (cap := money.bound(threshold)) is None:
            verdict = Hold(UNKNOWN_AMOUNT_HOLD, f"{record.tool} has no cap in this currency.")
        elif add(spent, money.whole) > cap:
            reason = f"{record.tool} may spend at most {money_text(cap, money.currency)} {period}."
            figures = f" This call is for {money}"
            # The sum may hold amounts that were looked up for earlier calls.
            if spent and not record.has_lookups:
                figures += f", and {money_text(spent, money.currency)} is already spent or pending"
            message = reason if record.amount_is_looked_up else f"{reason}{figures}."
            refusal = answer(Status.LIMIT_EXCEEDED, message, _ADVICE)
            return Refuse(refusal, reason, stop=StopKind.SPEND_CAP, scope=TOOL_SCOPE + record.tool)
    return verdict


def _spent_in_run(facts: Facts, purse: str) -> Decimal:
    if not facts.run.implicit:
        return facts.run.spend.get(purse, _NOTHING)
    entries = facts.run.recent_spend.get(purse, ())
    return reduce(add, (total for at, total in entries if at > facts.now - HOUR), _NOTHING)
