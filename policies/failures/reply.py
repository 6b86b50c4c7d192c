"""The raw facts of one attempt to reach an upstream."""

from enum import Enum, auto

from msgspec import Struct

# The only headers that bear on a verdict, so the only ones that a sender need report.
TELLING_HEADERS = (
    "location",
    "retry-after",
    "retry-after-ms",
    "stripe-should-retry",
    "x-amzn-errortype",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-should-retry",
)


class Fault(Enum):
    """Why there is no complete answer. After the first two, nothing was sent."""

    HOST_DENIED = auto()
    NEVER_LEFT = auto()
    TIMED_OUT = auto()
    BROKEN = auto()
    TOO_LARGE = auto()


class Reply(Struct, frozen=True, kw_only=True):
    # 0 if no answer began.
    status: int = 0
    # Names are in lower case.
    headers: dict[str, str] = {}
    # As much as arrived, with the tool's credentials masked.
    body: bytes = b""
    # The path that was asked for.
    path: str = ""
    fault: Fault | None = None
    # The fault in the sender's own words; for `TOO_LARGE`, the limit.
    cause: str = ""
