"""A tool owner's own reading of that tool's replies."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType

from policies.envelope import Executed, Status
from policies.json_values import Pointer


class When(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    http_status: int | None = None
    pointer: Pointer | None = None
    equals: Any | UnsetType = UNSET


class ErrorRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    when: When
    status: Status = Status.TOOL_ERROR
    executed: Executed | None = None
    next_action: str | None = None
    terminate: bool = False
