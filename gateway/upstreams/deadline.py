"""One attempt's time, which covers a token fetch, a handshake or a start as well as the call.

A person may be told that a silent sender is done once its lease and one timeout have passed.
"""

import time

from policies.failures import Fault, Reply

NOT_READY = Reply(fault=Fault.NEVER_LEFT, cause="getting ready to call it took too long")


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._began = seconds, time.monotonic()

    def seconds_to_send(self) -> float | None:
        """None once half is gone: a write sent with little time left would only end unknown."""
        used = round(time.monotonic() - self._began, 1)
        return self._seconds - used if used <= self._seconds / 2 else None
