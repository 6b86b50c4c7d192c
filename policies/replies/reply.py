"""The raw facts of one attempt to reach an upstream."""

from enum import Enum, auto

from msgspec import Struct

# The only headers that bear on a verdict or on the next request.
TELLING_HEADERS = (
    "location",
    "mcp-session-id",
    "retry-after",
    "retry-after-ms",
    "stripe-should-retry",
    "www-authenticate",
    "x-amzn-errortype",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-should-retry",
)
# These say where a result is, or how to get the rest of it, and so go to the agent.
PASSED_HEADERS = {
    name.lower(): name
    for name in (
        *("Location", "Operation-Location", "Link", "Content-Range"),
        *("Total", "Total-Count", "Total-Pages", "X-Total", "X-Total-Count", "X-Total-Pages"),
        *("X-Page", "X-Per-Page", "X-PerPage", "X-Page-Count", "X-PageCount", "X-HasMore"),
        *("X-Next-Page", "X-Prev-Page", "X-Next-Cursor", "X-WP-Total", "X-WP-TotalPages"),
        *("X-Pagination-Page", "X-Pagination-Page-Count", "X-Pagination-Item-Count"),
    )
}


class Fault(Enum):
    """Why there is no complete answer. Up to `NEVER_LEFT`, nothing was sent."""

    HOST_DENIED = auto()
    NO_CREDENTIALS = auto()
    # A certificate or the proxy stands in the way, and will until someone mends it.
    BARRED = auto()
    NO_ACCOUNT = auto()
    NO_ROOM = auto()
    NEVER_LEFT = auto()
    TIMED_OUT = auto()
    BROKEN = auto()
    TOO_LARGE = auto()


class Reply(Struct, frozen=True, kw_only=True):
    # 0 if no answer began.
    status: int = 0
    # Names are in lower case.
    headers: dict[str, str] = {}
    # Those for the agent, by the names that it is shown.
    passed_headers: dict[str, str] = {}
    # As much as arrived, with the tool's credentials masked. Text in another charset is UTF-8 here.
    body: bytes = b""
    # In lower case, without parameters. Empty if none was given.
    media_type: str = ""
    # The path that was asked for.
    path: str = ""
    fault: Fault | None = None
    # The fault in the sender's own words; for `TOO_LARGE`, the limit.
    cause: str = ""
    # The body is a JSON-RPC message.
    mcp: bool = False
    # That of the request, where the reply may have another.
    request_id: int | None = None
    # It follows a question of the tool's, so the tool has had the call once already.
    continued: bool = False
    # The user turned down a question of the tool's, or never answered it.
    question_declined: bool = False
    # What else the agent has to know, a sentence or two each.
    notices: tuple[str, ...] = ()
    # Where the person whom the call is for can connect their account.
    connect_url: str | None = None
