"""A line of a replay file. What only an export knows stands under `tiergate`."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any

from msgspec import Meta, Struct

from policies.config.allowances import Allowance, UsageReport
from policies.config.effects import Effect
from policies.config.tiers import Tier, ToolOverrides, parse_tier
from policies.state.hooks import Hook
from policies.values.envelope import Executed, Status
from policies.values.errors import Invalid, Refused
from policies.values.json_values import decode_json
from policies.values.money import require_amounts

# Of a call's arguments, and of its result.
MAX_DEPTH = 256
# As seconds, a time past this would be thousands of years away.
_LATEST = 10**11


class CallDetails(Struct, frozen=True, kw_only=True, omit_defaults=True):
    # What the loop rules and budgets need of its tool's definition.
    tier: str | None = None
    polling: bool = False
    idempotent: bool = False
    repeatable: bool | None = None
    input_schema: dict[str, Any] | None = None
    cost_usd: Decimal = Decimal(0)
    policy: ToolOverrides = ToolOverrides()
    effect: Effect | None = None

    agent: str | None = None
    groups: tuple[str, ...] = ()
    hook: Hook | None = None
    # A placeholder for whom it was for.
    person: Annotated[str, Meta(pattern=r"^[ -~]{1,255}\Z")] | None = None
    status: Status | None = None
    executed: Executed | None = None
    retry_after_seconds: float | None = None
    # From its admission to its outcome.
    seconds: Annotated[float, Meta(ge=0, le=10**8)] = 0
    # False if it never reached its tool, so that `result` is the gateway's own word.
    ran: bool = True
    # Refused for a reason that a replay cannot see, such as its arguments or a quarantine.
    screened_out: bool = False
    held: bool = False
    # What the host reported since the call before.
    reported: UsageReport | None = None

    def __post_init__(self) -> None:
        require_amounts(self, "cost_usd")
        try:
            parse_tier(self.tier or Tier.READ_ONLY)
        except Invalid as error:
            # As a ValueError, it is reported with its place.
            raise ValueError(str(error)) from None


class RecordedCall(Struct, frozen=True, kw_only=True):
    tool: str
    tier: str
    arguments: dict[str, Any] | str | None = None
    lookups: dict[str, Any] = {}
    result: Any = None
    is_error: bool = False
    at: float | str | None = None
    tiergate: CallDetails = CallDetails()

    def __post_init__(self) -> None:
        try:
            parse_tier(self.tier)
            self.argument_object()
            self.seconds_since_epoch()
        except Refused as error:
            raise ValueError(str(error)) from None

    def argument_object(self) -> dict[str, Any]:
        if not isinstance(self.arguments, str):
            return self.arguments or {}
        arguments = decode_json(self.arguments.encode(), what="`arguments`", max_depth=MAX_DEPTH)
        if not isinstance(arguments, dict):
            raise Invalid("`arguments` must be an object, or a string that holds one")
        return arguments

    def seconds_since_epoch(self) -> float | None:
        if isinstance(self.at, str):
            try:
                moment = datetime.fromisoformat(self.at)
            except ValueError:
                raise Invalid("`at` must be seconds, or a time like 2026-01-31T09:30:00Z") from None
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if self.at is not None and abs(self.at) > _LATEST:
            raise Invalid("`at` looks like milliseconds, and must be seconds")
        return self.at


class RunDetails(Struct, frozen=True, kw_only=True, omit_defaults=True):
    agent: str = "agent"
    agents: tuple[str, ...] = ()
    implicit: bool = False
    profile: str = "default"
    folder: str | None = None
    budget: Allowance = Allowance()
    # What was added before the budget first ran out. Later extensions move no first stop.
    extension: Allowance = Allowance()


class RecordedRun(Struct, frozen=True, kw_only=True):
    id: str | int
    calls: list[RecordedCall]
    tiergate: RunDetails = RunDetails()
