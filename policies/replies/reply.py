"""The raw facts of one attempt to reach an upstream."""

from enum import Enum, auto

from msgspec import Struct

# The only headers that bear on a verdict or on the next request, so the only ones reported.
TELLING_HEADERS = (
    "location",
    "mcp-session-id",
    "retry-after",
    "retry-after-ms",
    "stripe-should-retry",
    "x-amzn-errortype",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-should-retry",
)


class Fault(Enum):
    """Why there is no complete answer. After the first three, nothing was sent."""

    HOST_DENIED = auto()
    NO_CREDENTIALS = auto()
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
    # The body is a JSON-RPC message.
    mcp: bool = False
    # That of the request, where the reply may have another.
    request_id: int | None = None
