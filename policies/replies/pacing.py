"""How often a webhook is sent to: so many messages a minute, and ever rarer retries."""

DEFAULT_PER_MINUTE = {"standard": 60, "slack": 10, "slack_app": 50, "pagerduty": 60}
# Many receivers take no body over 100 kB.
MAX_IN_DIGEST = 100
# Seconds before each further attempt: about three days in all.
_RETRY_AFTER = (5, 30, 120, 600, 1800, 3600, 3 * 3600, 8 * 3600, 12 * 3600, 86400, 86400)
# So that one wild `Retry-After` cannot silence a pager for a day.
_LONGEST_PAUSE = 3600


def should_fold(waiting: int, sent_this_minute: int, max_per_minute: int) -> bool:
    """When what is waiting would not fit in the minute, it all goes as one digest."""
    return waiting > max(max_per_minute - sent_this_minute, 1)


def pause_for(asked_to_wait: float | None) -> float:
    """Seconds in which a receiver is sent nothing. A failed message also waits for its retry."""
    return min(asked_to_wait or 0, _LONGEST_PAUSE)


def retry_after(attempts: int) -> float | None:
    """None once it is time to give up."""
    return _RETRY_AFTER[attempts - 1] if attempts <= len(_RETRY_AFTER) else None
