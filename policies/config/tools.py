"""A tool as the rules see it: its risk and its promises, without where it lives."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

from msgspec import Struct

from policies.config.effects import REPEATING, Effect, only_reads
from policies.config.error_rules import ErrorRule
from policies.config.rules import Approvers, Compare, Limit, Lookup, Rule, Verify
from policies.config.spend import Spend
from policies.config.tiers import WRITES, Tier, ToolOverrides
from policies.expressions.inputs import Parts
from policies.values.documents import to_document, without_defaults
from policies.values.fingerprints import fingerprint
from policies.values.schemas import ArgumentSchema

# How long a write that may have landed can be resent, unless its upstream says otherwise.
RESEND_SECONDS = 3600
# By then a stdio server has answered a write that was given up on, or has been stopped.
STOPPED_WITHIN = 3600
_NOT_OF_THE_EFFECT = (
    *("headers", "oauth", "sigv4", "tls", "env", "key_seconds", "reply_headers"),
    *("session", "pin", "on_drift", "server"),
)


def digest_of(
    tier: Tier, upstream: Struct, schema: dict[str, Any], spend: Spend | None, fills: dict[str, Any]
) -> str:
    """A digest of what an approver agrees to. Calls store it, so every release must give the same.

    What does not change its effect is left out, so that changing that voids no approval.
    """
    destination = without_defaults(upstream)
    for left_out in _NOT_OF_THE_EFFECT:
        destination.pop(left_out, None)
    return fingerprint(to_document((tier, destination, schema, spend, *([fills] if fills else []))))


class Watched(Struct, frozen=True):
    """The arguments that decisions go by, and that must therefore be spelt in one way."""

    parts: dict[str, Parts]
    # Names that may be looked for anywhere in a part that is read whole.
    keys: frozenset[str]


class Tool(Struct, frozen=True, kw_only=True, dict=True):
    name: str
    tier: Tier
    version: int = 1
    # See `digest_of`.
    digest: str = ""
    local: bool = False
    # Its server is a process of the gateway's, in whose pipe a request can lie unread.
    piped: bool = False
    idempotent: bool = False
    # The upstream deduplicates on a key, and remembers one for this long.
    keyed: bool = False
    key_seconds: float = RESEND_SECONDS
    polling: bool = False
    effect: Effect = Effect.OTHER
    # As its owner set it. None leaves it to be inferred.
    repeatable: bool | None = None
    spend: Spend | None = None
    redact: tuple[str, ...] = ()
    redacts_amount: bool = False
    cost_usd: Decimal = Decimal(0)
    errors: tuple[ErrorRule, ...] = ()
    overrides: ToolOverrides = ToolOverrides()
    # As models see it: without what `fills` has.
    schema: ArgumentSchema = ArgumentSchema({})
    # Each comes after those that it needs.
    lookups: dict[str, Lookup] = {}
    labels: dict[str, str] = {}
    # Its own, and those of policy's that could apply to it.
    rules: dict[str, Rule] = {}
    limits: dict[str, Limit] = {}
    # Its `set`.
    fills: dict[str, Any] = {}
    compare: Compare = Compare()
    approvers: Approvers | None = None
    verify: Verify | None = None
    watched: Watched | None = None

    @property
    def tiers(self) -> set[Tier]:
        """All that a call to it can have."""
        given = (rule.tier for rule in self.rules.values() if rule.mode == "enforce")
        return {self.tier, *filter(None, given)}

    @property
    def reads(self) -> dict[str, Lookup]:
        """The calls that the gateway makes for it, by their fields."""
        lookups = {f"lookups.{name}": lookup for name, lookup in self.lookups.items()}
        return lookups | ({"verify": self.verify} if self.verify else {})

    @cached_property
    def has_expressions(self) -> bool:
        own = self.lookups or self.labels or self.rules or self.limits or self.fills
        return bool(own or (self.spend and self.spend.expressions))

    @cached_property
    def writes(self) -> bool:
        return self.tier in WRITES

    def repeats(self, texts: Iterable[str] = ()) -> bool:
        """Whether it does something new each time, or does so given these arguments."""
        if self.repeatable is not None:
            return self.repeatable
        if self.tier is not Tier.MUTATION or self.overrides.dedupe is not None:
            return False
        return self.effect in REPEATING or (self.effect is Effect.QUERY and only_reads(texts))

    @cached_property
    def safe(self) -> bool:
        """Whether a request that may have landed can be sent again."""
        return self.tier not in WRITES or self.idempotent or self.keyed

    @property
    def resend_seconds(self) -> float:
        """A little short of a key's life, since a request takes time to arrive."""
        if self.keyed and not self.idempotent:
            return self.key_seconds - min(self.key_seconds / 20, 5)
        return RESEND_SECONDS
