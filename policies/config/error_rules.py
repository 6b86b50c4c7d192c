"""A tool owner's own reading of that tool's replies."""

from decimal import Decimal
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from policies.values.envelope import Executed, Status
from policies.values.json_values import MISSING, Pointer, resolve_pointer

# The statuses that a rule may give, and what it may state with each. The others are the
# gateway's own verdicts.
_MAY_STATE = {
    Status.OK: (Executed.YES,),
    Status.TOOL_ERROR: (Executed.NO, Executed.UNKNOWN),
    Status.INVALID_ARGUMENTS: (Executed.NO,),
    Status.NOT_FOUND: (Executed.NO,),
    Status.CONFLICT: (Executed.NO,),
    Status.UPSTREAM_AUTH: (Executed.NO,),
    Status.RATE_LIMITED: (Executed.NO, Executed.UNKNOWN),
    Status.UNAVAILABLE: (Executed.NO, Executed.UNKNOWN),
    Status.OUTCOME_UNKNOWN: (Executed.UNKNOWN,),
}


class When(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    http_status: Annotated[int, Meta(ge=200, le=599)] | None = None
    pointer: Pointer | None = None
    equals: Any | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.pointer is None and self.equals is not UNSET:
            raise ValueError("`equals` needs a `pointer` to the value to compare")
        if self.pointer is None and self.http_status is None:
            raise ValueError("`when` needs an `http_status`, a `pointer`, or both")

    def matches(self, http_status: int, document: Any) -> bool:
        """A pointer without `equals` matches any value but null."""
        if self.http_status not in (None, http_status):
            return False
        if self.pointer is None:
            return True
        value = resolve_pointer(document, self.pointer)
        if value is MISSING:
            return False
        return value is not None if self.equals is UNSET else _same(self.equals, value)


class ErrorRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    when: When
    status: Status = Status.TOOL_ERROR
    executed: Executed | None = None
    next_action: Annotated[str, Meta(min_length=1, max_length=2000)] | None = None
    terminate: bool = False

    def __post_init__(self) -> None:
        if self.status not in _MAY_STATE:
            raise ValueError(f"a rule's `status` must be one of {', '.join(_MAY_STATE)}")
        if self.executed not in (None, *_MAY_STATE[self.status]):
            allowed = " or ".join(f'"{executed}"' for executed in _MAY_STATE[self.status])
            raise ValueError(f"with the status {self.status}, `executed` can only be {allowed}")


def _same(expected: Any, actual: Any) -> bool:
    """JSON equality: 20 is 20.0, but true is not 1."""
    match expected, actual:
        case (bool(), _) | (_, bool()):
            return expected is actual
        case float(), _:
            return bool(Decimal(str(expected)) == actual)
        case list(), list():
            return len(expected) == len(actual) and all(map(_same, expected, actual))
        case dict(), dict():
            return expected.keys() == actual.keys() and all(
                _same(value, actual[key]) for key, value in expected.items()
            )
    return bool(expected == actual)
