"""The history that suggestions are made from."""

from msgspec import Struct

from policies.state.calls import CallRecord
from policies.state.runs import Run, RunState
from policies.values.findings import Severity

_STOPS = (Severity.HIGH, Severity.CRITICAL)


class PastRun(Struct, frozen=True):
    run: Run
    # In order. Of a very long run, only the latest.
    calls: list[CallRecord]
    # How long a stretch of the project's traffic it was drawn from, to make a rate of a count.
    days: float = 1

    @property
    def went_wrong(self) -> bool:
        """It was killed, or stopped as a loop, or would have been but for shadow mode."""
        run = self.run
        return not run.implicit and (run.severity in _STOPS or run.ended is RunState.KILLED)

    @property
    def sound_calls(self) -> list[CallRecord]:
        """An implicit run is many tasks, so a loop spoils only its own calls there."""
        return [] if self.went_wrong else [call for call in self.calls if not is_in_a_loop(call)]

    @property
    def was_cut_short(self) -> bool:
        """A budget or a limit refused it a call, so it needed more than it used."""
        by_call = any(was_refused_by(call, "budget", "limits") for call in self.calls)
        return by_call or self.run.first_extension is not None


class Past(Struct, frozen=True):
    runs: list[PastRun]
    # There was more than is read at once.
    sampled: bool = False


def is_in_a_loop(call: CallRecord) -> bool:
    return call.loop is not None and call.loop.severity in _STOPS


def was_refused_by(call: CallRecord, *checks: str) -> bool:
    return call.stopped_by in checks and call.escalation is None
