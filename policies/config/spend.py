"""Where a tool's amount is, and the thresholds on it."""

import re
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct

from policies.expressions.engine import compiled
from policies.expressions.inputs import Path
from policies.values.json_values import pointer_tokens
from policies.values.money import (
    CURRENCY,
    Money,
    Threshold,
    minor_digits,
    money_text,
    require_amounts,
)

THRESHOLDS = ("approve_above", "max_per_call", "max_per_run", "max_per_day")


class Spend(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    # Each is a JSON pointer if it starts with `/`, and an expression otherwise.
    amount: str
    approve_above: Threshold | None = None
    max_per_call: Threshold | None = None
    max_per_run: Threshold | None = None
    max_per_day: Threshold | None = None
    # It may also be a code, such as USD.
    currency: str | None = None
    # A map gives the digits of the currencies in which the upstream departs from ISO 4217.
    minor_units: bool | dict[str, Annotated[int, Meta(ge=0, le=18)]] = False

    def __post_init__(self) -> None:
        if not self.amount:
            raise ValueError("`amount` must point into the arguments, as in /amount")
        for pointer in (self.amount, self.currency or ""):
            if pointer.startswith("/") and re.search(r"~(?![01])", pointer):
                raise ValueError("Expected a JSON pointer, such as /amount, with `~` as `~0`")
        require_amounts(self, *THRESHOLDS)
        if isinstance(self.minor_units, dict) and not all(
            map(CURRENCY.fullmatch, self.minor_units)
        ):
            raise ValueError("`minor_units` names each currency by three capitals, such as USD")
        by_currency = [name for name in THRESHOLDS if isinstance(getattr(self, name), dict)]
        if self.currency is None and (by_currency or self.minor_units is not False):
            raise ValueError(f"`{[*by_currency, 'minor_units'][0]}` needs a `currency`")

    @property
    def expressions(self) -> dict[str, str]:
        sources = {"amount": self.amount, "currency": self.currency}
        if self.currency and CURRENCY.fullmatch(self.currency):
            del sources["currency"]
        return {name: text for name, text in sources.items() if text and text[0] != "/"}

    def digits(self, currency: str) -> int | None:
        """By how many places its amounts are moved from whole units, if that is known."""
        if (units := self.minor_units) is False:
            return 0
        digits = units.get(currency) if isinstance(units, dict) else None
        return minor_digits(currency) if digits is None else digits

    def paths(self, name: str) -> list[Path]:
        """The arguments that its `amount` or its `currency` comes from."""
        return _paths(getattr(self, name))


def threshold_text(threshold: Threshold, spend: Spend | None = None) -> str:
    """As money, wherever the currency is known without a call."""
    if isinstance(threshold, dict):
        return ", ".join(money_text(whole, currency) for currency, whole in threshold.items())
    code = spend.currency if spend and CURRENCY.fullmatch(spend.currency or "") else None
    if spend and code and (digits := spend.digits(code)) is not None:
        return str(Money(threshold, code, digits))
    return money_text(threshold, None) + (" minor units" if spend and spend.minor_units else "")


@lru_cache(maxsize=4096)
def _paths(source: str | None) -> list[Path]:
    if not source or CURRENCY.fullmatch(source):
        return []
    if source[0] == "/":
        return [tuple(pointer_tokens(source))]
    return [read.path[1:] for read in compiled(source).reads if read.path[0] == "args"]
