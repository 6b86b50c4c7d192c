"""The gateway's own search for what came of a call with an unknown outcome."""

from enum import StrEnum

from msgspec import Struct


class Finding(StrEnum):
    FOUND = "found"
    # Not there, and it would be by now.
    ABSENT = "absent"
    # Not there, which proves nothing yet.
    NOT_FOUND = "not_found"
    FAILED = "failed"


class Look(Struct, frozen=True, omit_defaults=True):
    at: float
    finding: Finding
    tool: str | None = None
    # Why it failed, or proves nothing.
    detail: str | None = None


class Verification(Struct, kw_only=True, omit_defaults=True):
    # When the outcome became unknown, or its last sender was heard to stop.
    since: float
    # None once a person has been asked, and once the search is over.
    ask_at: float | None
    next_at: float | None
    # The first and the latest.
    looks: list[Look] = []
    count: int = 0
