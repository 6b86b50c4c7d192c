"""Amounts of budget. None is no limit, or no change."""

from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

from policies.config.tiers import Count, Seconds
from policies.values.money import require_amounts


class Allowance(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_calls: Count | None = None
    max_seconds: Seconds | None = None
    max_tokens: Count | None = None
    max_cost_usd: Decimal | None = None

    def __post_init__(self) -> None:
        require_amounts(self, "max_cost_usd")


class UsageReport(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """What a host spent outside the gateway, such as on its model."""

    tokens: Count = 0
    cost_usd: Decimal = Decimal(0)
    # Names a change of state that the gateway cannot see.
    progress: Annotated[str, Meta(max_length=500)] | None = None

    def __post_init__(self) -> None:
        require_amounts(self, "cost_usd")
