"""What a host reports after running a `local` tool."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from policies.config.tiers import WRITES, Tier
from policies.replies.advice import after_failure, after_its_own_error
from policies.replies.outcomes import Outcome
from policies.values.envelope import Executed, Status
from policies.values.json_values import encode_json

_MAX_REASON = 1500


class LocalResult(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    result: Any | UnsetType = UNSET
    error: Any = None
    # With an error: false if the host knows that nothing took effect.
    executed: bool | None = None
    # With an error and `executed: false`: the tool was rate-limited.
    retry_after_seconds: Annotated[float, Meta(ge=0, le=86400)] | None = None

    def __post_init__(self) -> None:
        if self.error is None and self.result is UNSET:
            raise ValueError("Give `result` or `error`")
        if self.error is not None and self.result not in (UNSET, None):
            raise ValueError("Give `result` or `error`, not both")
        # Inviting a resend is safe only if nothing took effect.
        surely_failed = self.error is not None and self.executed is False
        if self.retry_after_seconds is not None and not surely_failed:
            raise ValueError("`retry_after_seconds` needs an `error` and `executed: false`")
        if self.executed is (self.error is not None):
            raise ValueError("`executed` cannot be true with an `error`, or false without one")


def local_outcome(tool: str, reported: LocalResult, tier: Tier | None) -> Outcome:
    writes = tier in WRITES
    if reported.error is None:
        empty = reported.result in (None, "")
        return Outcome(
            status=Status.OK,
            executed=Executed.YES,
            result=encode_json(reported.result).decode(),
            message=f"{tool} succeeded, and its result is empty." if empty else None,
            next_action="Go on. Calling it again will not bring more." if empty else None,
        )
    error = reported.error
    reason = (error if isinstance(error, str) else encode_json(error).decode()).strip()
    if len(reason) > _MAX_REASON:
        reason = f"{reason[:300]} … {reason[300 - _MAX_REASON :]}"
    if (wait := reported.retry_after_seconds) is not None:
        return Outcome(
            status=Status.RATE_LIMITED,
            executed=Executed.NO,
            message=f"{tool} is rate-limited: {reason or 'it gave no reason.'}",
            next_action=after_failure(
                Status.RATE_LIMITED, Executed.NO, writes=writes, wait_seconds=wait
            ),
            retry_after_seconds=wait,
        )
    executed = Executed.UNKNOWN if writes and reported.executed is None else Executed.NO
    advice = "Do not repeat this call unchanged. Mend what the error names, or try another way."
    return Outcome(
        status=Status.TOOL_ERROR,
        executed=executed,
        message=f"{tool} failed: {reason}" if reason else f"{tool} failed with no reason.",
        next_action=advice if executed is Executed.NO else after_its_own_error(tier),
    )
