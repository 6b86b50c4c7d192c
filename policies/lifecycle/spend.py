"""Money, in each tool's own unit. Held, running and unknown amounts count as spent."""

import re
from decimal import Context, Decimal
from functools import reduce
from typing import Any

from policies.config.tools import Spend
from policies.state.calls import CallRecord
from policies.state.facts import Facts
from policies.state.usage import DAY
from policies.values.envelope import Envelope, Status, answer
from policies.values.errors import Invalid
from policies.values.json_values import MISSING, pointer_tokens, resolve_pointer

HOUR = 3600
_PLAIN_DECIMAL = re.compile(r"[0-9]{1,30}(\.[0-9]{1,30})?")
# Wide enough that sums of readable amounts never round.
_add = Context(prec=100).add


def read_amount(spend: Spend, arguments: dict[str, Any]) -> Decimal:
    value = resolve_pointer(arguments, spend.amount)
    if value is MISSING or value is None:
        raise Invalid(f"{spend.amount}: the amount is missing")
    _refuse_other_spellings(spend.amount, arguments)
    # Many payment APIs take amounts as strings.
    if type(value) in (int, Decimal) or (type(value) is str and _PLAIN_DECIMAL.fullmatch(value)):
        amount = Decimal(value)
        if amount < 0:
            raise Invalid(f"{spend.amount}: the amount may not be negative")
        if amount < 10**30 and int(amount.as_tuple().exponent) >= -30:
            return amount
    raise Invalid(f"{spend.amount}: the amount must be a plain number, such as 12.50")


def _refuse_other_spellings(pointer: str, holder: Any) -> None:
    """Many servers match names in any letter case, and would pay the amount that went unchecked."""
    for step in pointer_tokens(pointer):
        if isinstance(holder, list):
            holder = holder[int(step)]
            continue
        folded = step.casefold()
        for key in holder:
            if key != step and key.casefold() == folded:
                raise Invalid(f"{pointer}: `{key}` could be taken for `{step}`; leave it out")
        holder = holder[step]


def refuse_overspend(facts: Facts, call: CallRecord, spend: Spend | None) -> Envelope | None:
    if spend is None or call.amount is None:
        return None
    per_run = "in any hour" if facts.run.implicit else "in one run"
    for cap, spent, period in (
        (spend.max_per_call, Decimal(0), "in one call"),
        (spend.max_per_run, _spent_in_run(facts, call.tool), per_run),
        (spend.max_per_day, facts.usage.day_spend.get(call.tool, Decimal(0)), "in one day (UTC)"),
    ):
        if cap is not None and _add(spent, call.amount) > cap:
            so_far = f", and {spent:f} is already spent or pending" if spent else ""
            return answer(
                Status.LIMIT_EXCEEDED,
                f"{call.tool} may spend at most {cap:f} {period}. "
                f"This call is for {call.amount:f}{so_far}.",
                "Do not split the amount or try another tool: no approval lifts this cap. "
                "Tell the user that this payment was not made, and why.",
            )
    return None


def add_spend(facts: Facts, tool: str, amount: Decimal, at: float) -> None:
    """Count `amount` as spent at the time `at`. A negative amount gives it back."""
    run, usage = facts.run, facts.usage
    if int(at // DAY) == usage.day:
        usage.day_spend[tool] = _add(usage.day_spend.get(tool, 0), amount)
    if not run.implicit:
        run.spend[tool] = _add(run.spend.get(tool, 0), amount)
        return
    # One entry for each minute: the time of its last payment, and their sum.
    minutes = {int(last // 60): (last, total) for last, total in run.recent_spend.get(tool, ())}
    last, total = minutes.get(int(at // 60), (at, Decimal(0)))
    minutes[int(at // 60)] = (max(last, at), max(_add(total, amount), Decimal(0)))
    run.recent_spend[tool] = list(minutes.values())
    run.recent_spend = {
        name: kept
        for name, entries in run.recent_spend.items()
        if (kept := [entry for entry in entries if entry[0] > facts.now - HOUR])
    }


def _spent_in_run(facts: Facts, tool: str) -> Decimal:
    if not facts.run.implicit:
        return facts.run.spend.get(tool, Decimal(0))
    entries = facts.run.recent_spend.get(tool, ())
    return reduce(_add, (total for at, total in entries if at > facts.now - HOUR), Decimal(0))
