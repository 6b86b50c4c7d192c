"""Numbers, times and names, as a page words them."""

from datetime import UTC, datetime
from decimal import Decimal

from policies.values.money import Money

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def number(amount: int | float | Decimal) -> str:
    """Never rounded, since it may be an amount that someone approves."""
    exact = Decimal(str(amount)).normalize() if isinstance(amount, float) else Decimal(amount)
    return f"{exact:,f}"


def money(amount: Money) -> str:
    return str(amount) if amount.currency else number(amount.amount)


def in_purse(whole: Decimal, purse: str) -> str:
    """Of a sum that is kept by `CallRecord.purse`."""
    return money(Money(whole, purse.partition(":")[2] or None))


def duration(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= size * (1 if unit == "min" else 2):
            return f"{int(seconds // size)} {unit}"
    return f"{max(int(seconds), 0)} s"


def span(seconds: float) -> str:
    """Never rounded, since it may be the life of a grant that someone joins."""
    unit, size = next((each for each in _UNITS[1:] if seconds % each[1] == 0), ("s", 1))
    return f"{number(seconds / size)} {unit}"


def relative(at: float | datetime, now: float) -> str:
    ahead = _moment(at).timestamp() - now
    if abs(ahead) < 60:
        return "just now" if ahead <= 1 else "in under a minute"
    return f"in {duration(ahead)}" if ahead > 0 else f"{duration(-ahead)} ago"


def utc(at: float | datetime, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return _moment(at).strftime(pattern)


def words(name: str) -> str:
    return name.replace("_", " ")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _moment(at: float | datetime) -> datetime:
    return at.astimezone(UTC) if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)
