"""The six risk tiers, and the rules that each has until policy says otherwise."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError, convert
from msgspec.structs import asdict

from policies.config.loop_rules import LoopRules
from policies.values.errors import Invalid

Count = Annotated[int, Meta(ge=0, le=10**15)]
Seconds = Annotated[float, Meta(gt=0, le=10**8)]
Attempts = Annotated[int, Meta(ge=1, le=20)]
OnLimit = Literal["refuse", "escalate"]
Dedupe = Literal["none", "strict", "consecutive"]
Approval = Literal["never", "by_amount", "always"]
Mode = Literal["enforce", "shadow"]
NearTwins = Literal["hold", "allow"]


class Tier(StrEnum):
    """From the least risky to the most."""

    READ_ONLY = "read_only"
    COMPUTE = "compute"
    COMMUNICATION = "communication"
    MUTATION = "mutation"
    FINANCIAL = "financial"
    ADMIN = "admin"


WRITES = frozenset({Tier.COMMUNICATION, Tier.MUTATION, Tier.FINANCIAL, Tier.ADMIN})
HIGH_STAKES = frozenset({Tier.FINANCIAL, Tier.ADMIN})


def riskiest(tiers: Iterable[Tier]) -> Tier:
    return max(tiers, key=list(Tier).index)


def parse_tier(name: str) -> Tier:
    """Read a tier as people write it: `read-only`, or in any letter case."""
    try:
        return Tier(name.lower().replace("-", "_"))
    except ValueError:
        raise Invalid(f"Unknown tier {name!r}; the tiers are {', '.join(Tier)}") from None


def with_tier_keys(holder: Any, where: str) -> Any:
    """`holder` with the keys of its `tiers` in their one spelling."""
    if not isinstance(holder, dict) or not isinstance(holder.get("tiers"), dict):
        return holder
    try:
        tiers = {parse_tier(name).value: rules for name, rules in holder["tiers"].items()}
    except Invalid as error:
        raise Invalid(f"{where}tiers: {error}") from None
    if len(tiers) < len(holder["tiers"]):
        raise Invalid(f"{where}tiers: one tier is given twice, under two spellings")
    return {**holder, "tiers": tiers}


class TierRules(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_calls_per_run: Count
    on_limit: OnLimit = "refuse"
    max_calls_per_minute: Count
    max_calls_per_day: Count | None = None
    max_attempts: Attempts
    timeout_seconds: Seconds = 30
    max_seconds_per_run: Seconds | None = None
    dedupe: Dedupe
    # Under `consecutive`, go by what reads show and by what each write does, not by order alone.
    follow_effects: bool = True
    # Under `strict`, for a call that differs from an earlier one only in its wording.
    near_twins: NearTwins = "hold"
    # A held or denied call also holds the others about the same thing.
    bind_denials: bool = True
    repair: bool = True
    approval: Approval = "never"
    require_key: bool = False
    # Calls in a row that find the upstream failing before its breaker opens; 0 turns it off.
    breaker_failures: Count = 5
    breaker_seconds: Seconds = 10


class LimitOverrides(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """The numeric rules, which a profile may override. None keeps the tier's."""

    max_calls_per_run: Count | None = None
    max_calls_per_minute: Count | None = None
    max_calls_per_day: Count | None = None
    max_attempts: Attempts | None = None
    timeout_seconds: Seconds | None = None
    max_seconds_per_run: Seconds | None = None

    def given(self) -> dict[str, object]:
        return {key: value for key, value in asdict(self).items() if value is not None}


class ToolOverrides(LimitOverrides, frozen=True, kw_only=True):
    on_limit: OnLimit | None = None
    dedupe: Dedupe | None = None
    follow_effects: bool | None = None
    near_twins: NearTwins | None = None
    bind_denials: bool | None = None
    repair: bool | None = None
    approval: Approval | None = None
    require_key: bool | None = None
    breaker_failures: Count | None = None
    breaker_seconds: Seconds | None = None
    mode: Mode | None = None
    # Any of the keys under `loops` in policy.
    loops: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        try:
            convert(self.loops or {}, LoopRules)
        except ValidationError as error:
            raise ValueError(f"loops: {error}".replace(" - at `$.", ", in `")) from None


NO_OVERRIDES = ToolOverrides()

DEFAULT_RULES = {
    Tier.READ_ONLY: TierRules(
        max_calls_per_run=200,
        max_calls_per_minute=1200,
        max_attempts=4,
        dedupe="none",
    ),
    Tier.COMPUTE: TierRules(
        max_calls_per_run=150,
        max_calls_per_minute=300,
        max_attempts=2,
        timeout_seconds=300,
        max_seconds_per_run=1200,
        dedupe="none",
    ),
    Tier.COMMUNICATION: TierRules(
        max_calls_per_run=5,
        on_limit="escalate",
        max_calls_per_minute=30,
        max_calls_per_day=2000,
        max_attempts=3,
        dedupe="strict",
    ),
    Tier.MUTATION: TierRules(
        max_calls_per_run=100,
        max_calls_per_minute=120,
        max_calls_per_day=20000,
        max_attempts=2,
        dedupe="consecutive",
    ),
    Tier.FINANCIAL: TierRules(
        max_calls_per_run=10,
        max_calls_per_minute=20,
        max_calls_per_day=2000,
        max_attempts=2,
        dedupe="strict",
        approval="by_amount",
    ),
    Tier.ADMIN: TierRules(
        max_calls_per_run=5,
        max_calls_per_minute=10,
        max_calls_per_day=100,
        max_attempts=1,
        dedupe="consecutive",
        approval="always",
    ),
}
