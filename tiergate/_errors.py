"""The client's exceptions."""


class GatewayError(Exception):
    """A request failed. A tool call never raises this."""

    def __init__(
        self, message: str, *, status_code: int | None = None, may_have_applied: bool = False
    ) -> None:
        super().__init__(message)
        # None if nothing answered.
        self.status_code = status_code
        # If so, sending a usage report or an extension again could count it twice.
        self.may_have_applied = may_have_applied


class NotExecuted(Exception):
    """Raised by a local tool that failed before it changed anything.

    With `retry_after_seconds`, the model hears `rate_limited` and may send the call again.
    """

    def __init__(self, message: str, *, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds
