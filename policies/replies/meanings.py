"""What a reply can amount to, before the tool's tier is taken into account."""

from msgspec import Struct

from policies.values.envelope import Status


class ReplyMeaning(Struct, frozen=True):
    status: Status
    # The request may have taken effect, in whole or in part.
    may_have_landed: bool = False
    # As in `Outcome`.
    declined: bool = False
    unhealthy: bool = False
    # The tool ran, and gave the error itself.
    own_error: bool = False
    # How long to wait when the upstream does not say.
    wait_seconds: float | None = None
    # Replaces the usual advice for the status.
    next_action: str | None = None


SUCCEEDED = ReplyMeaning(Status.OK, may_have_landed=True)
PARTIAL = ReplyMeaning(
    Status.OK,
    may_have_landed=True,
    next_action="Use what the result holds under `data`, and treat the parts named under "
    "`errors` as failed. Do not repeat the whole call; ask only for what is missing.",
)

UNREACHABLE = ReplyMeaning(Status.UNAVAILABLE, unhealthy=True)
# Of the gateway's own, which says nothing of the tool's health.
NO_ROOM = ReplyMeaning(Status.UNAVAILABLE, wait_seconds=30)
UNSURE = ReplyMeaning(Status.UNAVAILABLE, may_have_landed=True, unhealthy=True)
TIMED_OUT = ReplyMeaning(Status.TIMEOUT, may_have_landed=True, unhealthy=True)
REDIRECTED = ReplyMeaning(Status.UNAVAILABLE, may_have_landed=True)
IN_PROGRESS = ReplyMeaning(Status.IN_PROGRESS, may_have_landed=True)
RATE_LIMITED = ReplyMeaning(Status.RATE_LIMITED)
RATE_LIMITED_FOR_A_MINUTE = ReplyMeaning(Status.RATE_LIMITED, wait_seconds=60)

INVALID = ReplyMeaning(Status.INVALID_ARGUMENTS, declined=True)
NOT_FOUND = ReplyMeaning(Status.NOT_FOUND)
CONFLICT = ReplyMeaning(Status.CONFLICT)
BAD_CREDENTIALS = ReplyMeaning(Status.UPSTREAM_AUTH)
REJECTED = ReplyMeaning(Status.TOOL_ERROR)
FAILED = ReplyMeaning(Status.TOOL_ERROR, may_have_landed=True)
SAID_IT_FAILED = ReplyMeaning(Status.TOOL_ERROR, may_have_landed=True, own_error=True)
PAYMENT_DECLINED = ReplyMeaning(
    Status.TOOL_ERROR,
    declined=True,
    next_action="Do not repeat this call: it was refused for a payment reason and had no effect. "
    "Tell the user the reason in the message, and ask how they want to go on.",
)
OUT_OF_QUOTA = ReplyMeaning(
    Status.TOOL_ERROR,
    next_action="Do not call this tool again: its account is out of quota, and waiting will not "
    "help. Tell the user that the tool's owner must add credit or raise the quota.",
)
MISDIRECTED = ReplyMeaning(
    Status.TOOL_ERROR,
    next_action="Do not repeat this call: the gateway cannot go where the tool points. Go on "
    "without it, and tell the user that the tool's owner must check its URL.",
)
BARRED = ReplyMeaning(
    Status.TOOL_ERROR,
    next_action="Do not repeat this call: it will fail until someone changes the gateway's "
    "certificates or its proxy. Go on without it, and tell the user what the message says.",
)

_BY_HTTP_STATUS = {
    400: INVALID,
    401: BAD_CREDENTIALS,
    402: PAYMENT_DECLINED,
    403: BAD_CREDENTIALS,
    404: NOT_FOUND,
    407: BAD_CREDENTIALS,
    # Proxies answer 408 and 499 while the service behind them may still be at work.
    408: UNSURE,
    409: CONFLICT,
    410: NOT_FOUND,
    412: CONFLICT,
    422: INVALID,
    # Something that the request depended on failed, perhaps midway.
    424: FAILED,
    429: RATE_LIMITED,
    499: UNSURE,
}
_BY_HTTP_CLASS = {2: SUCCEEDED, 3: REDIRECTED, 4: REJECTED}


def by_http_status(status: int) -> ReplyMeaning:
    return _BY_HTTP_STATUS.get(status) or _BY_HTTP_CLASS.get(status // 100, UNSURE)
