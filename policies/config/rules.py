"""What owners write to say what a call means, and what follows from that."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from policies.config.tiers import Count, Mode, Seconds, Tier, parse_tier
from policies.values.documents import check_entries, entries
from policies.values.errors import Invalid
from policies.values.json_values import Pointer
from policies.values.money import Threshold, require_amounts
from policies.values.names import check_simple_name, is_simple_name

Words = Annotated[str, Meta(min_length=1, max_length=2000)]
Then = Literal["refuse", "hold"]
MAX_ENTRIES = 100
# Before the name of one of policy's rules or limits, where a tool's own stand beside them.
OF_POLICY = "policy."


class Approvers(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    # None is any approver.
    group: Annotated[str, Meta(min_length=1, max_length=255)] | None = None
    count: Annotated[int, Meta(ge=1, le=20)] = 1


class Stop(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """What rules and limits have in common."""

    message: Words | None = None
    next_action: Words | None = None
    approvers: Approvers | None = None
    mode: Mode = "enforce"


class Rule(Stop, frozen=True, kw_only=True):
    when: str
    then: Then | None = None
    tier: Tier | None = None

    def __post_init__(self) -> None:
        if (self.then is None) == (self.tier is None):
            raise ValueError("a rule takes either `then` (refuse or hold) or `tier`")
        if self.approvers and self.then != "hold":
            raise ValueError("`approvers` lift a hold, so they need `then: hold`")


class Limit(Stop, frozen=True, kw_only=True):
    when: str | None = None
    per: tuple[str, ...] = ()
    max_calls: Count | None = None
    max_amount: Threshold | None = None
    # None is for ever.
    seconds: Seconds | None = None
    then: Then = "refuse"

    def __post_init__(self) -> None:
        if self.max_calls is None and self.max_amount is None:
            raise ValueError("a limit needs `max_calls` or `max_amount`")
        if self.approvers and self.then != "hold":
            raise ValueError("`approvers` lift a hold, so they need `then: hold`")
        require_amounts(self, "max_amount")


class Lookup(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    tool: str
    # A text is an expression, and any other value stands for itself.
    arguments: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if not is_simple_name(self.tool):
            raise ValueError("`tool` must be the name of a tool")


class Verify(Lookup, frozen=True, kw_only=True):
    """How to find out whether a call with an unknown outcome took effect."""

    found: str
    absent: str | None = None
    absent_after_seconds: Annotated[float, Meta(ge=0, le=86400)] = 60
    ask_after_seconds: Annotated[float, Meta(ge=0, le=86400)] = 300


class Compare(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Corrects the guess at which arguments only describe an attempt."""

    ignore: tuple[Pointer, ...] = ()
    keep: tuple[Pointer, ...] = ()

    def __post_init__(self) -> None:
        if "" in (*self.ignore, *self.keep):
            raise ValueError("each pointer must name an argument, as in /reason")
        if both := set(self.ignore) & set(self.keep):
            raise ValueError(f"{min(both)} is under both `ignore` and `keep`")


def with_rules_checked(holder: dict[str, Any]) -> dict[str, Any]:
    """A tool or a policy, with its rules' tiers in their one spelling. Errors name the entry."""
    for field, kind in (("lookups", Lookup), ("labels", str), ("rules", Rule), ("limits", Limit)):
        if len(named := entries(holder, field)) > MAX_ENTRIES:
            raise Invalid(f"{field}: there may be {MAX_ENTRIES}, and there are {len(named)}")
        for name, entry in named:
            check_simple_name(name, f"{field}: the name")
            if kind is Rule and isinstance(entry, dict) and isinstance(entry.get("tier"), str):
                try:
                    entry = entry | {"tier": parse_tier(entry["tier"]).value}
                except Invalid as error:
                    raise Invalid(f"rules.{name}.tier: {error}") from None
                holder = holder | {field: holder[field] | {name: entry}}
        check_entries(holder, field, kind, "")
    return holder
