"""Working out what a call would spend."""

from typing import Any

from policies.config.spend import Spend
from policies.expressions.engine import compiled
from policies.expressions.inputs import Failed, as_double
from policies.values.errors import Invalid
from policies.values.json_values import MISSING, resolve_pointer
from policies.values.money import CURRENCY, Money, read_amount


def check_amount(spend: Spend, arguments: dict[str, Any]) -> None:
    """One that a pointer names is the agent's to correct."""
    if spend.amount.startswith("/"):
        try:
            read_amount(_pointed_at(spend.amount, arguments))
        except Invalid as error:
            raise Invalid(f"{spend.amount}: {error}") from None


def money_of(spend: Spend, variables: dict[str, Any]) -> Money:
    """Raises `Failed`."""
    try:
        amount = read_amount(_value(spend.amount, variables, is_amount=True))
    except Invalid as error:
        raise Failed(str(error)) from None
    if (source := spend.currency) is None:
        return Money(amount)
    given = source if CURRENCY.fullmatch(source) else _value(source, variables)
    if not (isinstance(given, str) and given.isascii() and CURRENCY.fullmatch(given.upper())):
        raise Failed("the currency is missing, or is not a code of three letters")
    if (digits := spend.digits(currency := given.upper())) is None:
        raise Failed("the currency's minor unit is not known")
    return Money(amount, currency, digits)


def is_looked_up(spend: Spend, variables: dict[str, Any]) -> bool:
    """Whether to tell the agent the amount would be to tell it what a lookup found."""
    try:
        blind = _value(spend.amount, variables | {"lookups": {}}, is_amount=True)
        return bool(blind != _value(spend.amount, variables, is_amount=True))
    except Failed:
        return True


def money_variable(money: Money) -> dict[str, Any]:
    """The amount is always a double. One that a double cannot hold stays exact, or fails."""
    double = as_double(money.whole)
    fields = {"amount": money.whole if double is None else double, "currency": money.currency}
    return {name: value for name, value in fields.items() if value is not None}


def _value(source: str, variables: dict[str, Any], *, is_amount: bool = False) -> Any:
    if source.startswith("/"):
        return _pointed_at(source, variables["args"])
    return compiled(source).evaluate(variables, is_amount=is_amount)


def _pointed_at(pointer: str, arguments: dict[str, Any]) -> Any:
    return None if (value := resolve_pointer(arguments, pointer)) is MISSING else value
