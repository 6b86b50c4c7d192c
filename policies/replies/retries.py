"""When the gateway sends a call again by itself, and when it leaves a failing tool alone."""

from dataclasses import dataclass

from policies.config.tiers import TierRules
from policies.replies.outcomes import Outcome
from policies.values.envelope import Executed, Status

_FIRST_DELAY = 0.2
_LONGEST_DELAY = 5.0


def retry_delay(outcome: Outcome, attempts: int, rules: TierRules, jitter: float) -> float | None:
    """Seconds until the next attempt, or None to answer now. `jitter` is random in [0, 1)."""
    if not outcome.may_resend or attempts >= rules.max_attempts:
        return None
    backoff: float = min(_FIRST_DELAY * 2 ** (attempts - 1), _LONGEST_DELAY) * (0.5 + jitter / 2)
    asked = outcome.retry_after_seconds or 0
    return None if asked > _LONGEST_DELAY else max(backoff, asked + jitter * _FIRST_DELAY / 2)


def seconds_to_send(timeout_seconds: float, used: float) -> float | None:
    """None once half is gone: a write sent with little time left would only end unknown."""
    return timeout_seconds - used if used <= timeout_seconds / 2 else None


@dataclass(slots=True)
class ToolHealth:
    """One tool's retry budget and breaker, as one process sees them."""

    active: int = 0
    retrying: int = 0
    failures: int = 0
    open_until: float = 0

    def may_retry(self) -> bool:
        """Retries may be a fifth of the calls in flight, and at least three."""
        return self.retrying < max(3, self.active / 5)

    def refuse(self, tool: str, rules: TierRules, now: float) -> Outcome | None:
        if not self._tripped(rules):
            return None
        if now >= self.open_until:
            # This call is the probe. The rest keep away for another period, unless it succeeds.
            self.open_until = now + rules.breaker_seconds
            return None
        wait = max(self.open_until - now, 1)
        return Outcome(
            status=Status.UNAVAILABLE,
            executed=Executed.NO,
            message=f"{tool} has failed {self.failures} calls in a row, so this one was not sent.",
            next_action=f"Wait {wait:.0f} seconds, then send the same call again. If it is still "
            "down, go on without it and tell the user.",
            retry_after_seconds=wait,
        )

    def record(self, outcome: Outcome, rules: TierRules, now: float) -> None:
        self.failures = self.failures + 1 if outcome.unhealthy else 0
        if self._tripped(rules):
            self.open_until = now + rules.breaker_seconds

    def _tripped(self, rules: TierRules) -> bool:
        return 0 < rules.breaker_failures <= self.failures
