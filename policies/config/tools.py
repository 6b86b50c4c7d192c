"""A tool as the rules see it: its risk and its promises, without where it lives."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from msgspec import Struct

from policies.config.effects import REPEATING, Effect, only_reads
from policies.config.error_rules import ErrorRule
from policies.config.tiers import WRITES, Tier, ToolOverrides
from policies.values.documents import to_document, without_defaults
from policies.values.fingerprints import fingerprint
from policies.values.json_values import Pointer

# How long a write that may have landed can be resent, unless its upstream says otherwise.
RESEND_SECONDS = 3600


def require_amounts(holder: Struct, *names: str) -> None:
    """msgspec puts no bounds on a Decimal, and reads "NaN" as one."""
    for name in names:
        value = getattr(holder, name)
        if value is not None and not (
            value.is_finite() and value >= 0 and -30 <= value.adjusted() < 30
        ):
            raise ValueError(f"`{name}` must be a number, zero or more")


class Spend(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    amount: Pointer
    approve_above: Decimal | None = None
    max_per_call: Decimal | None = None
    max_per_run: Decimal | None = None
    max_per_day: Decimal | None = None

    def __post_init__(self) -> None:
        if not self.amount:
            raise ValueError("`amount` must point into the arguments, as in /amount")
        require_amounts(self, "approve_above", "max_per_call", "max_per_run", "max_per_day")


def digest_of(tier: Tier, upstream: Struct, schema: dict[str, Any], spend: Spend | None) -> str:
    """A digest of what an approver agrees to. Calls store it, so every release must give the same.

    Credentials and the life of a key are left out, so that changing one voids no approval.
    """
    destination = without_defaults(upstream)
    for left_out in ("headers", "oauth", "env", "key_seconds"):
        destination.pop(left_out, None)
    return fingerprint(to_document((tier, destination, schema, spend)))


class Tool(Struct, frozen=True, kw_only=True):
    name: str
    tier: Tier
    version: int = 1
    # See `digest_of`.
    digest: str = ""
    local: bool = False
    idempotent: bool = False
    # The upstream deduplicates on a key, and remembers one for this long.
    keyed: bool = False
    key_seconds: float = RESEND_SECONDS
    polling: bool = False
    effect: Effect = Effect.OTHER
    # As its owner set it. None leaves it to be inferred.
    repeatable: bool | None = None
    spend: Spend | None = None
    redacts_amount: bool = False
    cost_usd: Decimal = Decimal(0)
    errors: tuple[ErrorRule, ...] = ()
    overrides: ToolOverrides = ToolOverrides()

    @property
    def writes(self) -> bool:
        return self.tier in WRITES

    def repeats(self, texts: Iterable[str] = ()) -> bool:
        """Whether it does something new each time, or does so given these arguments."""
        if self.repeatable is not None:
            return self.repeatable
        if self.tier is not Tier.MUTATION or self.overrides.dedupe is not None:
            return False
        return self.effect in REPEATING or (self.effect is Effect.QUERY and only_reads(texts))

    @property
    def safe(self) -> bool:
        """Whether a request that may have landed can be sent again."""
        return self.tier not in WRITES or self.idempotent or self.keyed

    @property
    def resend_seconds(self) -> float:
        """A little short of a key's life, since a request takes time to arrive."""
        if self.keyed and not self.idempotent:
            return self.key_seconds - min(self.key_seconds / 20, 5)
        return RESEND_SECONDS
