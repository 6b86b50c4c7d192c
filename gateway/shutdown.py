"""Leaving in good order: stop being ready, give the load balancer time, then finish and go."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType


class Shutdown:
    def __init__(self, delay_seconds: float, drain_seconds: float) -> None:
        self._delay, self._drain = delay_seconds, drain_seconds
        self._deadline: float | None = None

    @property
    def begun(self) -> bool:
        return self._deadline is not None

    def seconds_left(self) -> float:
        """A little past the server's own deadline, to record what has only just finished."""
        return 2 + (self._drain if self._deadline is None else self._deadline - time.monotonic())

    def listen(self, on_begin: Callable[[], None]) -> None:
        """Goes in front of the server's own handlers, which are in place by now."""
        if threading.current_thread() is not threading.main_thread():
            return
        loop = asyncio.get_running_loop()
        handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}

        def begin(number: int, _: FrameType | None) -> None:
            handler = handlers[signal.Signals(number)]
            # Nobody at a terminal is behind a load balancer.
            delay = self._delay if number == signal.SIGTERM else 0
            self._deadline = self._deadline or time.monotonic() + delay + self._drain
            loop.call_soon_threadsafe(on_begin)
            if callable(handler):
                loop.call_soon_threadsafe(loop.call_later, delay, handler, number, None)

        for number in handlers:
            signal.signal(number, begin)
