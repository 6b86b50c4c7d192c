"""Amounts of money, which stay exact."""

import re
from decimal import Context, Decimal, localcontext
from typing import Any

from msgspec import Struct

from policies.values.errors import Invalid

# A number in the tool's own unit, or one in whole units for each currency.
Threshold = Decimal | dict[str, Decimal]
CURRENCY = re.compile(r"[A-Z]{3}")

_PLAIN_DECIMAL = re.compile(r"[0-9]{1,30}(\.[0-9]{1,30})?")
# Wide enough that sums of readable amounts never round.
_EXACT = Context(prec=100)
add = _EXACT.add
# ISO 4217's exceptions to two digits. Babel has the digits in everyday use, which differ for some.
_DIGITS = {
    currency: digits
    for digits, currencies in (
        (0, "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF"),
        (3, "BHD IQD JOD KWD LYD OMR TND"),
        (4, "CLF UYW"),
    )
    for currency in currencies.split()
}


class Money(Struct, frozen=True):
    # In the tool's own unit, which is a whole one moved by `digits` places.
    amount: Decimal
    currency: str | None = None
    digits: int = 0

    @property
    def whole(self) -> Decimal:
        return self.amount.scaleb(-self.digits, _EXACT) if self.digits else self.amount

    def bound(self, threshold: Threshold) -> Decimal | None:
        """In whole units. None if it has no figure for this currency."""
        if isinstance(threshold, dict):
            return threshold.get(self.currency or "")
        return threshold.scaleb(-self.digits, _EXACT) if self.digits else threshold

    def __str__(self) -> str:
        return money_text(self.whole, self.currency)


def money_text(whole: Decimal, currency: str | None) -> str:
    """As people read it, such as $1,500.00. No digit is rounded away."""
    if currency is None:
        return f"{whole:,f}"
    from babel.numbers import format_currency

    with localcontext(_EXACT):
        return format_currency(whole, currency, locale="en_US", decimal_quantization=False)


def cost_text(usd: Decimal | float) -> str:
    """A cost, less the noise of a host that has added floats."""
    return money_text(_EXACT.quantize(Decimal(str(usd)), Decimal("1e-9")), "USD")


def minor_digits(currency: str) -> int | None:
    from babel.numbers import is_currency

    return _DIGITS.get(currency, 2) if is_currency(currency) else None


def read_amount(value: Any) -> Decimal:
    if value is None:
        raise Invalid("the amount is missing")
    if type(value) is int and 0 <= value < 10**30:
        return Decimal(value)
    # Many payment APIs take amounts as strings.
    if type(value) in (int, Decimal) or (type(value) is str and _PLAIN_DECIMAL.fullmatch(value)):
        amount = Decimal(value)
        if amount < 0:
            raise Invalid("the amount may not be negative")
        if amount < 10**30 and int(amount.as_tuple().exponent) >= -30:
            return amount
    raise Invalid("the amount must be a plain number, such as 12.50")


def require_amounts(holder: Struct, *names: str) -> None:
    """msgspec puts no bounds on a Decimal, and reads "NaN" as one."""
    for name in names:
        given = getattr(holder, name)
        by_currency = isinstance(given, dict)
        if by_currency and not all(map(CURRENCY.fullmatch, given)):
            raise ValueError(f"`{name}` names each currency by three capitals, such as USD")
        for value in given.values() if by_currency else [given]:
            if value is not None and not (
                value.is_finite() and value >= 0 and -30 <= value.adjusted() < 30
            ):
                raise ValueError(f"`{name}` must be a number, zero or more")
