"""A standing approval: it lifts the same holds for later calls like the one approved."""

from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, Struct

from policies.config.tiers import Tier
from policies.state.usage import DAY
from policies.values.money import Threshold, require_amounts


class GrantTerms(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    scope: Literal["run", "agent"]
    seconds: Annotated[float, Meta(gt=0, le=DAY)]
    max_calls: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    # In all. Without it, no call may be for more than the approved one.
    max_amount: Threshold | None = None
    when: str | None = None

    def __post_init__(self) -> None:
        require_amounts(self, "max_amount")


class Vote(Struct, frozen=True, kw_only=True, omit_defaults=True):
    by: str
    # As in `Principal`.
    names: tuple[str, ...]
    groups: tuple[str, ...] = ()
    at: float
    reason: str | None = None
    grant: GrantTerms | None = None
    extra_calls: int = 0
    review_id: str


class Grant(Struct, kw_only=True, omit_defaults=True):
    id: str
    project: str
    terms: GrantTerms
    holds: tuple[str, ...]
    votes: tuple[Vote, ...]
    created_at: float
    # Moved to the present when it is revoked.
    expires_at: float
    revoked_by: str | None = None

    # Of the call that was approved. Its amount is in whole units.
    escalation_id: str
    agent: str
    run_id: str
    on_behalf_of: str | None
    tool: str
    tool_digest: str
    tier: Tier | None
    amount: Decimal | None
    currency: str | None
    # In their place where its tool has no `spend`: see `likeness.guess_amounts`.
    guessed_amounts: dict[str, Decimal] = {}

    used_calls: int = 0
    used_amount: Decimal = Decimal(0)

    @property
    def holder(self) -> str:
        """Every step that can use it locks that run or that agent."""
        return f"run:{self.run_id}" if self.terms.scope == "run" else f"agent:{self.agent}"
