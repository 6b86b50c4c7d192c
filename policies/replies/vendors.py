"""Failures that well-known APIs report in a body, where the HTTP status alone would mislead.

A 2xx counts as a failure only in a shape that cannot be mistaken for data. A read gets the
benefit of the doubt, since the agent sees the body anyway. A write does not: `ok` would claim
that it took effect.
"""

import re
from typing import Any

from policies.replies import meanings
from policies.replies.body import Body, field, items, string
from policies.replies.meanings import ReplyMeaning
from policies.replies.reply import Reply

# Codes in a 4xx. They never turn a 5xx into a definite rejection.
_REJECTION_CODES = {
    "already_exists": meanings.CONFLICT,  # GitHub
    "card_declined": meanings.PAYMENT_DECLINED,  # Stripe
    "rate_limit": meanings.RATE_LIMITED,
    "idempotency_key_in_use": meanings.IN_PROGRESS,
    "rateLimitExceeded": meanings.RATE_LIMITED,  # Google
    "userRateLimitExceeded": meanings.RATE_LIMITED,
    "ABORTED": meanings.CONFLICT,
    "UNAVAILABLE": meanings.UNSURE,
    "INTERNAL": meanings.UNSURE,
    "DEADLINE_EXCEEDED": meanings.UNSURE,
    "insufficient_quota": meanings.OUT_OF_QUOTA,  # OpenAI
}
_SLACK_CODES = {
    code: meaning
    for meaning, codes in (
        (meanings.NOT_FOUND, "channel_not_found user_not_found users_not_found"),
        (meanings.NOT_FOUND, "message_not_found thread_not_found file_not_found"),
        (meanings.BAD_CREDENTIALS, "invalid_auth not_authed account_inactive missing_scope"),
        (meanings.BAD_CREDENTIALS, "token_expired token_revoked"),
        (meanings.RATE_LIMITED, "ratelimited rate_limited"),
        (meanings.INVALID, "invalid_arguments invalid_blocks msg_too_long no_text"),
        (meanings.REJECTED, "not_in_channel is_archived restricted_action"),
        (meanings.UNSURE, "fatal_error internal_error"),
    )
    for code in codes.split()
}
_AWS_THROTTLING = frozenset({"ThrottlingException", "Throttling", "SlowDown"})
_AWS_XML_CODE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<Error(?:Response)?\b.*?<Code>(\w+)<", re.S)
_GRAPHQL_KEYS = {"data", "errors", "extensions"}
_GRAPHQL_ERROR_KEYS = {"message", "locations", "path", "extensions", "type"}


def by_body(reply: Reply, body: Body, *, writes: bool) -> ReplyMeaning | None:
    succeeded = 200 <= reply.status < 300
    if not _AWS_THROTTLING.isdisjoint(_aws_codes(reply, body, succeeded=succeeded)):
        return meanings.RATE_LIMITED
    if succeeded:
        # Searching the text spares an ordinary success from being parsed.
        if '"error' not in body.text:
            return None
        return _slack(body.document, writes=writes) or _graphql(reply, body.document, writes=writes)
    if 400 <= reply.status < 500:
        return _rejection(reply, body)
    return None


def _aws_codes(reply: Reply, body: Body, *, succeeded: bool) -> list[str]:
    codes = [reply.headers.get("x-amzn-errortype", "").partition(":")[0]]
    if xml := _AWS_XML_CODE.match(body.text, endpos=2000):
        codes.append(xml[1])
    if not succeeded or '"__type"' in body.text:
        codes.append(string(body.document, "__type").rpartition("#")[2])
    if not succeeded:
        paths = (("code",), ("Code",), ("Error", "Code"), ("error", "code"))
        codes += [string(body.document, *path) for path in paths]
    return codes


def _rejection(reply: Reply, body: Body) -> ReplyMeaning | None:
    if reply.status in (403, 429) and "secondary rate limit" in body.text.lower():
        return meanings.RATE_LIMITED_FOR_A_MINUTE
    error = field(body.document, "error")
    codes = [
        *(string(error, key) for key in ("code", "type", "status")),
        *(string(entry, "reason") for entry in items(error, "errors")),
        *(string(entry, "code") for entry in items(body.document, "errors")),
    ]
    return next((_REJECTION_CODES[code] for code in codes if code in _REJECTION_CODES), None)


def _slack(document: Any, *, writes: bool) -> ReplyMeaning | None:
    code = string(document, "error")
    if field(document, "ok") is not False or not code:
        return None
    return _SLACK_CODES.get(code, meanings.FAILED if writes else None)


def _graphql(reply: Reply, document: Any, *, writes: bool) -> ReplyMeaning | None:
    errors = items(document, "errors")
    if not errors or not document.keys() <= _GRAPHQL_KEYS:
        return None
    if not ("graphql" in reply.path.lower() or _is_graphql(document, errors, writes=writes)):
        return None
    data = document.get("data")
    all_null = isinstance(data, dict) and all(value is None for value in data.values())
    if (data is None or all_null) and all(string(e, "type") == "RATE_LIMITED" for e in errors):
        return meanings.RATE_LIMITED
    if data is not None and not (writes and all_null):
        return meanings.PARTIAL
    # An error with a place in the query and none in the response was found before execution.
    never_ran = "data" not in document and all(
        items(error, "locations") and not items(error, "path") for error in errors
    )
    return meanings.REJECTED if never_ran else meanings.FAILED


def _is_graphql(document: dict[str, Any], errors: list[Any], *, writes: bool) -> bool:
    """A list of errors can also be what was asked for, as from a log search."""
    if not all(isinstance(error, dict) and error.keys() <= _GRAPHQL_ERROR_KEYS for error in errors):
        return False
    return (
        writes
        or "data" in document
        or any(
            items(error, "locations")
            or items(error, "path")
            or field(error, "extensions")
            or error.get("type") in ("RATE_LIMITED", "NOT_FOUND", "FORBIDDEN")
            for error in errors
        )
    )
