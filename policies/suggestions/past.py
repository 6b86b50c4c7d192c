"""The history that suggestions are made from."""

from msgspec import Struct

from policies.checks.budget import BUDGET
from policies.state.calls import CallRecord
from policies.state.runs import Run, RunState
from policies.values.findings import Severity

_STOPS = (Severity.HIGH, Severity.CRITICAL)


class PastRun(Struct, frozen=True):
    run: Run
    # In order, and never none. Of a very long run, only a stretch.
    calls: list[CallRecord]
    # How many of the project's calls a day each of them stands for.
    per_day: float = 1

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
    def is_out_of_budget(self) -> bool:
        """One that was extended and went on has since made the call that did not fit."""
        return self.calls[-1].stopped_by == BUDGET

    @property
    def was_cut_short(self) -> bool:
        """A budget or a limit refused it a call, so it may have needed more than it used."""
        refused = any(call.stopped_by == "limits" and not call.escalation for call in self.calls)
        return refused or self.is_out_of_budget or BUDGET in self.run.pauses


def is_in_a_loop(call: CallRecord) -> bool:
    return call.loop is not None and call.loop.severity in _STOPS
