"""What came of sending a call."""

from msgspec import Struct
from msgspec.structs import replace

from policies.values.envelope import Executed, Status
from policies.values.redaction import masked


class Outcome(Struct, frozen=True, kw_only=True):
    status: Status
    executed: Executed
    message: str | None = None
    next_action: str | None = None
    terminate: bool = False
    # JSON text, so that numbers reach the agent as the upstream wrote them.
    result: str | None = None
    retry_after_seconds: float | None = None
    # The gateway may send it again by itself, if attempts and the retry budget allow.
    may_resend: bool = False
    # The upstream is down or failing, as opposed to saying no. The breaker counts these.
    unhealthy: bool = False
    # The upstream weighed this very request and said no, as a bank does. It was not merely
    # turned away at the door, so an upstream that deduplicates has no earlier success to show.
    declined: bool = False
    headers: dict[str, str] = {}
    # As in `Reply`.
    question_declined: bool = False
    connect_url: str | None = None

    def noting(self, notices: tuple[str, ...]) -> "Outcome":
        if not notices:
            return self
        return replace(self, message=" ".join(filter(None, (self.message, *notices))))

    def without(self, secrets: set[str]) -> "Outcome":
        """A tool's error may quote a redacted value, and only its result is stored sealed."""
        if not secrets:
            return self
        headers = {name: masked(value, secrets) or "" for name, value in self.headers.items()}
        return replace(self, message=masked(self.message, secrets), headers=headers)
