"""What a reply's headers say about sending the request again."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime

_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_MAX_WAIT_SECONDS = 24 * 3600.0
# Some APIs give `x-ratelimit-reset` as seconds to wait. No wait is as long as a date is large.
_EARLIEST_EPOCH = 10**9


def should_retry(headers: dict[str, str]) -> bool | None:
    value = headers.get("stripe-should-retry") or headers.get("x-should-retry", "")
    return {"true": True, "false": False}.get(value.lower())


def limit_is_spent(headers: dict[str, str]) -> bool:
    return headers.get("x-ratelimit-remaining") == "0"


def wait_seconds(headers: dict[str, str], now: float) -> float | None:
    """How long the upstream asks us to wait, up to a day. None if it does not say, or not well."""
    seconds = _stated_wait(headers, now)
    return None if seconds is None else min(max(seconds, 0.0), _MAX_WAIT_SECONDS)


def _stated_wait(headers: dict[str, str], now: float) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    retry_after = headers.get("retry-after", "")
    if (seconds := _number(retry_after)) is not None:
        return seconds
    if (date := _date(retry_after)) is not None:
        return date - now
    reset = _number(headers.get("x-ratelimit-reset", ""))
    if reset is None or not limit_is_spent(headers):
        return None
    return reset - now if reset >= _EARLIEST_EPOCH else reset


def _number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) else None


def _date(text: str) -> float | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
