"""Amounts of money, in each tool's own unit."""

import re
from decimal import Context, Decimal
from typing import Any

from policies.values.errors import Invalid
from policies.values.json_values import MISSING, pointer_tokens, resolve_pointer

_PLAIN_DECIMAL = re.compile(r"[0-9]{1,30}(\.[0-9]{1,30})?")
# Wide enough that sums of readable amounts never round.
add = Context(prec=100).add


def read_amount(pointer: str, arguments: dict[str, Any]) -> Decimal:
    value = resolve_pointer(arguments, pointer)
    if value is MISSING or value is None:
        raise Invalid(f"{pointer}: the amount is missing")
    _refuse_other_spellings(pointer, arguments)
    # Many payment APIs take amounts as strings.
    if type(value) in (int, Decimal) or (type(value) is str and _PLAIN_DECIMAL.fullmatch(value)):
        amount = Decimal(value)
        if amount < 0:
            raise Invalid(f"{pointer}: the amount may not be negative")
        if amount < 10**30 and int(amount.as_tuple().exponent) >= -30:
            return amount
    raise Invalid(f"{pointer}: the amount must be a plain number, such as 12.50")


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
