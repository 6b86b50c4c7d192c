"""The one shape of every answer to a call."""

from decimal import Decimal
from enum import StrEnum
from typing import Any

from msgspec import Struct

from policies.values.findings import Loop


class Executed(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class Status(StrEnum):
    OK = "ok"
    DUPLICATE = "duplicate"
    PROCEED = "proceed"
    PENDING_APPROVAL = "pending_approval"
    IN_PROGRESS = "in_progress"
    RATE_LIMITED = "rate_limited"
    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"
    OUTCOME_UNKNOWN = "outcome_unknown"
    INVALID_ARGUMENTS = "invalid_arguments"
    NOT_FOUND = "not_found"
    CONFLICT = "conflict"
    UPSTREAM_AUTH = "upstream_auth"
    TOOL_ERROR = "tool_error"
    BAD_REQUEST = "bad_request"
    TOO_LARGE = "too_large"
    IDEMPOTENCY_CONFLICT = "idempotency_conflict"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    UNKNOWN_TOOL = "unknown_tool"
    DISABLED = "disabled"
    DENIED = "denied"
    LIMIT_EXCEEDED = "limit_exceeded"
    LOOP_DETECTED = "loop_detected"
    BUDGET_EXCEEDED = "budget_exceeded"
    RUN_PAUSED = "run_paused"
    RUN_STOPPED = "run_stopped"


RETRYABLE = frozenset(
    {
        Status.PENDING_APPROVAL,
        Status.IN_PROGRESS,
        Status.RATE_LIMITED,
        Status.UNAVAILABLE,
        Status.TIMEOUT,
    }
)
TERMINAL = frozenset(
    {Status.LOOP_DETECTED, Status.BUDGET_EXCEEDED, Status.RUN_PAUSED, Status.RUN_STOPPED}
)


class Left(Struct, frozen=True, kw_only=True):
    """What remains of each budget. None where there is no limit."""

    calls: int | None = None
    seconds: int | None = None
    tokens: int | None = None
    cost_usd: Decimal | None = None


class Envelope(Struct, kw_only=True):
    status: Status
    retryable: bool
    terminate: bool
    executed: Executed
    message: str | None
    next_action: str | None
    result: Any = None
    retry_after_seconds: int | None = None
    replayed: bool = False
    attempts: int = 0
    progress: bool = False
    call_id: str | None = None
    run_id: str | None = None
    loop: Loop | None = None
    budget: Left | None = None
    escalation_id: str | None = None
    duplicate_of: str | None = None
    # The rules and limits that refused or held it, and pointers to the arguments that were mended.
    rules: tuple[str, ...] = ()
    repaired: tuple[str, ...] = ()
    # Its outcome was unknown, and the gateway found it out.
    verified: bool = False
    edited_arguments: Any = None
    # Of an HTTP tool's reply: those that say where its result is, or how to get the rest.
    headers: dict[str, str] = {}
    # Where the person whom the call is for can connect their own account.
    connect_url: str | None = None

    @property
    def shows_result(self) -> bool:
        """A call that is under way may have one from an earlier sending."""
        return self.status not in (Status.PENDING_APPROVAL, Status.IN_PROGRESS, Status.PROCEED)


def answer(
    status: Status,
    message: str | None,
    next_action: str | None,
    *,
    executed: Executed = Executed.NO,
    terminate: bool = False,
    retry_after_seconds: int | None = None,
) -> Envelope:
    """Build an envelope whose `retryable` and `terminate` agree with its status."""
    terminate = terminate or status in TERMINAL
    return Envelope(
        status=status,
        retryable=status in RETRYABLE and not terminate,
        terminate=terminate,
        executed=executed,
        message=message,
        next_action=next_action,
        retry_after_seconds=retry_after_seconds,
    )
