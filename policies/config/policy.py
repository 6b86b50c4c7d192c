"""A project's policy: the defaults, with that project's overrides laid over them."""

from decimal import Decimal
from typing import Annotated, Any

from msgspec import Meta, Struct, convert
from msgspec.structs import asdict, replace

from policies.config.expressions import check_expressions, expressions_of_stops
from policies.config.loop_rules import LoopRules
from policies.config.rules import Limit, Rule, with_rules_checked
from policies.config.tiers import (
    DEFAULT_RULES,
    NO_OVERRIDES,
    Count,
    LimitOverrides,
    Mode,
    Seconds,
    Tier,
    TierRules,
)
from policies.config.tools import Tool
from policies.values.documents import check_entries, entries, merge_patch, parse, to_document
from policies.values.money import require_amounts


class Profile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_calls: Count = 200
    max_seconds: Seconds = 1800
    max_cost_usd: Decimal | None = None
    max_tokens: Count | None = None
    tiers: dict[Tier, LimitOverrides] = {}

    def __post_init__(self) -> None:
        require_amounts(self, "max_cost_usd")


class ProjectCaps(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_calls_per_day: Count | None = None
    max_cost_usd_per_day: Decimal | None = None

    def __post_init__(self) -> None:
        require_amounts(self, "max_cost_usd_per_day")


class SurgeRules(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A surge is five minutes at `factor` times an agent's usual level, and at least a minimum."""

    factor: Annotated[float, Meta(gt=1, le=10**6)] = 5
    min_calls: Count = 100
    min_cost_usd: Annotated[float, Meta(ge=0, le=10**15)] = 5


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mode: Mode = "enforce"
    tiers: dict[Tier, TierRules]
    profiles: dict[str, Profile]
    project: ProjectCaps = ProjectCaps()
    loops: LoopRules = LoopRules()
    surges: SurgeRules = SurgeRules()
    rules: dict[str, Rule] = {}
    limits: dict[str, Limit] = {}

    @property
    def shadow(self) -> bool:
        return self.mode == "shadow"

    def shadows(self, tool: Tool) -> bool:
        return (tool.overrides.mode or self.mode) == "shadow"

    @property
    def caps_project(self) -> bool:
        caps = self.project
        return caps.max_calls_per_day is not None or caps.max_cost_usd_per_day is not None

    def loop_rules(self, tool: Tool) -> LoopRules:
        own = tool.overrides.loops
        return convert(asdict(self.loops) | own, LoopRules) if own else self.loops

    def profile(self, name: str) -> Profile:
        """A run outlives the removal of its profile, on the default one."""
        return self.profiles.get(name) or self.profiles["default"]

    def tier_rules(self, tool: Tool, profile: str) -> TierRules:
        """The tier's rules, overridden by the profile's and then by the tool's."""
        by_profile = self.profile(profile).tiers.get(tool.tier)
        if by_profile is None and tool.overrides == NO_OVERRIDES:
            return self.tiers[tool.tier]
        overrides = (by_profile.given() if by_profile else {}) | tool.overrides.given()
        overrides.pop("loops", None)
        overrides.pop("mode", None)
        rules = self.tiers[tool.tier]
        return replace(rules, **overrides) if overrides else rules


CODING = "coding"
# Of the tiers that a coding agent's own tools have, so that only its session's budget binds them.
_UNBOUNDED = LimitOverrides(
    max_calls_per_run=10**6,
    max_calls_per_minute=10**5,
    max_calls_per_day=10**6,
    max_seconds_per_run=10**7,
    timeout_seconds=900,
)

DEFAULT_POLICY = Policy(
    tiers=DEFAULT_RULES,
    profiles={
        "default": Profile(),
        "quick": Profile(max_calls=30, max_seconds=600, max_cost_usd=Decimal(2)),
        "long": Profile(
            max_calls=2000,
            max_seconds=28800,
            tiers={
                Tier.READ_ONLY: LimitOverrides(max_calls_per_run=2000),
                Tier.COMPUTE: LimitOverrides(max_calls_per_run=1500, max_seconds_per_run=12000),
                Tier.MUTATION: LimitOverrides(max_calls_per_run=1000),
            },
        ),
        CODING: Profile(
            max_calls=10_000,
            max_seconds=16 * 3600,
            tiers=dict.fromkeys((Tier.READ_ONLY, Tier.COMPUTE, Tier.MUTATION), _UNBOUNDED),
        ),
    },
)


def build_policy(overrides: dict[str, Any]) -> Policy:
    document = with_rules_checked(merge_patch(to_document(DEFAULT_POLICY), overrides))
    check_entries(document, "tiers", TierRules, "")
    for name, profile in entries(document, "profiles"):
        check_entries(profile, "tiers", LimitOverrides, f"profiles.{name}.")
    check_entries(document, "profiles", Profile, "")
    policy = parse(document, Policy)
    check_expressions(expressions_of_stops(policy.rules, policy.limits))
    return policy
