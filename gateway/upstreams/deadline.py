"""One attempt's time, which covers a token fetch, a handshake or a start as well as the call.

A person may be told that a silent sender is done once its lease and one timeout have passed.
"""

import asyncio
import time
from typing import Any

from policies.replies import retries
from policies.replies.reply import Fault, Reply

NOT_READY = Reply(fault=Fault.NEVER_LEFT, cause="getting ready to call it took too long")
NO_DATABASE = Reply(fault=Fault.NEVER_LEFT, cause="the gateway cannot reach its database")


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds, self._began = seconds, time.monotonic()

    async def waited_for(self, shared: asyncio.Future[Any]) -> bool:
        """Whether it is done in time. If not, it goes on for the calls to come."""
        if not shared.done():
            await asyncio.wait([shared], timeout=self._began + self.seconds - time.monotonic())
        return shared.done()

    def seconds_to_send(self) -> float | None:
        return retries.seconds_to_send(self.seconds, round(time.monotonic() - self._began, 1))
