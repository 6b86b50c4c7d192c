"""What preparation has made of a call, for the checks to go by."""

from decimal import Decimal
from typing import Any

from msgspec import Struct, convert

from policies.config.rules import OF_POLICY
from policies.config.tools import Tool
from policies.expressions.scope import Scope
from policies.values.envelope import Envelope
from policies.values.fingerprints import fingerprint
from policies.values.json_values import decode_stored, encode_json
from policies.values.money import Money


class Count(Struct, array_like=True):
    """A call's share of one limit by label: one call, or its amount in whole units."""

    limit: str
    # Names the total: the limit, the labels' values and the currency.
    key: str
    is_amount: bool
    size: Decimal
    # Once it is taken: when it leaves the limit's window, and what had been used before it.
    lapses_at: float | None = None
    ahead: Decimal = Decimal(0)


class Context(Struct, omit_defaults=True):
    """Stored beside a call's arguments, and never shown to its agent."""

    lookups: dict[str, Any] = {}
    fills: dict[str, Any] = {}
    secret_labels: dict[str, str] = {}

    @classmethod
    def of(cls, stored: str | None) -> "Context":
        return convert(decode_stored(stored or "{}"), cls)


class Meaning(Struct, kw_only=True):
    scope: Scope = Scope()
    repaired: tuple[str, ...] = ()
    lookups: dict[str, Any] = {}
    # The values of its tool's `set`, by pointer.
    fills: dict[str, Any] = {}
    # A lookup or a value to set could not be had.
    failure: Envelope | None = None
    money: Money | None = None
    # Why a tool with a `spend` has no money.
    money_problem: str | None = None
    amount_is_looked_up: bool = False
    labels: dict[str, str] = {}
    counts: list[Count] = []
    # See `preparation.likeness`. None where near twins, or denials, are not followed.
    likeness: str | None = None
    subject: str | None = None
    # The values under `redact`, in its arguments and its lookups, and whether there could be any.
    secrets: set[str] = set()
    sealed: bool = False
    # The labels that hold one. `labels` has a digest in the place of each.
    secret_labels: dict[str, str] = {}

    def context(self) -> str | None:
        parts = (self.lookups, self.fills, self.secret_labels)
        return encode_json(Context(*parts)).decode() if any(parts) else None


def secret_label(value: str, key: bytes) -> str:
    """What is stored and shown of a label that holds a redacted value."""
    return f"[redacted {fingerprint(value, key=key)[:20]}]"


def counts_for(project: str, tool: Tool, meaning: Meaning, key: bytes) -> list[Count]:
    """For each limit that may apply, where the call has the labels that it needs."""
    counts = []
    for name, limit in tool.limits.items():
        values = {label: meaning.labels.get(label) for label in limit.per}
        if None in values.values() or (limit.when and not meaning.scope.test(limit.when)):
            continue
        # What was counted for ever would never leave a window that is added later.
        total = (project, "" if name.startswith(OF_POLICY) else tool.name, name, not limit.seconds)
        if limit.max_calls is not None:
            counts.append(Count(name, fingerprint(*total, values, key=key), False, Decimal(1)))
        if limit.max_amount is not None and (money := meaning.money) is not None:
            in_currency = fingerprint(*total, values, money.currency, key=key)
            counts.append(Count(name, in_currency, True, money.whole))
    return counts
