"""What a decision is made on, and what it leaves to be written.

A decision updates its facts in place, so that the next one in the same transaction sees
them, and notes in `Changes` whatever else the ledger must store.
"""

from decimal import Decimal
from textwrap import shorten
from typing import Any, Literal

from msgspec import Struct

from policies.loops.history import History
from policies.state.calls import CallRecord
from policies.state.escalations import Escalation
from policies.state.grants import Grant
from policies.state.meanings import Meaning
from policies.state.notices import Notice, Topic, about_run
from policies.state.runs import FollowedCall, Run
from policies.state.stops import LIMITS, MAX_REASON, RunStop, StopState, with_stop
from policies.state.tallies import RUN_STOPPED, Tally, TallyKind
from policies.state.usage import DAY, AgentUsage
from policies.values.findings import Loop, Severity
from policies.values.money import add

SwitchKind = Literal["project", "agent", "tool"]


class Event(Struct, frozen=True):
    """An entry for the audit log."""

    project: str
    actor: str
    action: str
    target: str
    detail: dict[str, Any]


class Changes(Struct):
    calls: dict[str, CallRecord] = {}
    # JSON text, by call id.
    arguments: dict[str, str] = {}
    results: dict[str, str] = {}
    contexts: dict[str, str] = {}
    # The arguments that a person has put in place of a call's own.
    edited: dict[str, str] = {}
    grants: dict[str, Grant] = {}
    # (key of a limit's total, when) -> what is to be added to it then
    counts: dict[tuple[str, float], Decimal] = {}
    # (project, agent, key) -> (call id, when the key lapses)
    keys: dict[tuple[str, str, str], tuple[str, float]] = {}
    # (project, run id, call id)
    followed: dict[tuple[str, str, str], FollowedCall] = {}
    escalations: dict[str, tuple[CallRecord, Escalation]] = {}
    # (project, run id) -> JSON text of what it was closed with
    closings: dict[tuple[str, str], str] = {}
    events: list[Event] = []
    notices: list[Notice] = []
    # (project, agent, tool, what)
    tallies: dict[tuple[str, str, str, str], Tally] = {}

    def tally_run(self, run: Run, what: str) -> None:
        self.tallies.setdefault((run.project, run.agent, "", what), Tally()).count += 1

    def tally_call(self, call: CallRecord, what: TallyKind, cost: Decimal, count: int = 1) -> bool:
        """Whether it is new to that tally."""
        if what in call.tallied:
            return False
        call.tallied += (what,)
        tally = self.tallies.setdefault((call.project, call.agent, call.purse, what), Tally())
        tally.count += count
        tally.cost_usd += cost
        tally.amount += call.money.whole if call.money else 0
        return True


class Facts(Struct):
    now: float
    run: Run
    history: History
    usage: AgentUsage
    changes: Changes
    # Only while the project has a cap.
    project_usage: AgentUsage | None = None
    # The call that this step is about, if the ledger has it.
    call: CallRecord | None = None
    # The call that the step's idempotency key names.
    keyed: CallRecord | None = None
    # Calls with the same fingerprint: at least the latest of each kind in the run and among the
    # agent's, and those that the run awaits.
    twins: list[CallRecord] = []
    # Calls with the same likeness, and held or denied ones with the same subject: the latest few.
    near_twins: list[CallRecord] = []
    same_subject: list[CallRecord] = []
    # Those of this run or this agent for the tool. Some may have expired.
    grants: list[Grant] = []
    # The totals of the limits by label that the step has locked, by key.
    totals: dict[str, Decimal] = {}
    # The kill switches that apply, with their reasons.
    switches: dict[SwitchKind, str] = {}

    def save(self, call: CallRecord) -> None:
        call.updated_at = self.now
        self.changes.calls[call.id] = call
        if call.run_id == self.run.id:
            self.run.index_call(call)
        if call.escalation is not None:
            self.changes.escalations[call.escalation.id] = (call, call.escalation)

    def history_of(self, call: CallRecord) -> History:
        return self.history if call.hook is None else self.history.of(call.hook.sub_agent)

    def keep_context(self, call: CallRecord, meaning: Meaning) -> None:
        if (context := meaning.context()) is not None:
            self.changes.contexts[call.id] = context

    def count(self, key: str, size: Decimal, until: float | None) -> None:
        """Add to a limit's total. One that is not locked is put right by whoever locks it next."""
        if until is not None and until <= self.now:
            return
        due = [] if until is None else [(until, size.copy_negate())]
        if key in self.totals:
            self.totals[key] = add(self.totals[key], size)
        else:
            due.append((0, size))
        for at, change in due:
            self.changes.counts[key, at] = add(self.changes.counts.get((key, at), 0), change)

    def follow(self, call: CallRecord) -> FollowedCall:
        """What the run has been told about that call, for changing. The latest used comes last."""
        run = self.run
        followed = run.followed[call.id] = run.followed.pop(call.id, FollowedCall(call.tool))
        self.changes.followed[run.project, run.id, call.id] = followed
        return followed

    def note_loop(self, call: CallRecord, loop: Loop) -> None:
        # In shadow mode a call that would have been stopped goes on to earn a mere warning.
        if call.loop is None:
            call.loop = loop
            if loop.severity is not Severity.LOW:
                self.run.loop = loop

    def note_stop(self, stop: RunStop, call: CallRecord | None = None) -> None:
        """The one place where a stop is recorded, and its run tallied."""
        run, stop.at = self.run, self.now
        if len(stop.reason) > MAX_REASON:
            # Between words, since an erasure would not find half of a value.
            stop.reason = shorten(stop.reason, MAX_REASON, placeholder="…", break_on_hyphens=False)
        if call is not None:
            stop.call_id, stop.agent, stop.tool = call.id, call.agent, call.tool
            stop.index = call.index if call.run_id == run.id else None
        # An implicit run never ends, so it counts as one run a day.
        if run.implicit and run.stops and (run.stops[-1].at or 0) // DAY < self.now // DAY:
            run.stopped_for = []
        run.stops = with_stop(run.stops, stop)
        if stop.state is StopState.SHADOW or stop.kind in run.stopped_for:
            return
        # Release 0.1.0 has tallied a run whose budget ran out, and drops `stopped_for`.
        is_first = LIMITS.isdisjoint(run.stopped_for) and run.first_extension is None
        if stop.kind in LIMITS and is_first:
            self.changes.tally_run(run, TallyKind.RUN_AT_LIMIT)
        run.stopped_for = [*run.stopped_for, stop.kind]
        self.changes.tally_run(run, RUN_STOPPED + stop.kind)

    def pause(self, cause: str, reason: str, *, in_public: str | None = None) -> None:
        """`in_public` stands in for a reason that may quote what a tool redacts."""
        if cause not in self.run.pauses:
            what = f"is paused. {in_public or reason}"
            self.notify(about_run(Topic.RUN_PAUSED, self.run, what, cause=cause))
        self.run.pauses[cause] = reason
        self.count_stop()

    def count_stop(self) -> None:
        """Against the agent, where a new run id does not hide it."""
        if not self.run.was_stopped and not self.run.implicit:
            self.run.was_stopped = True
            self.usage.day_stopped_runs += 1
            self.usage.stopped_runs += 1

    def audit(self, actor: str, action: str, target: str, **detail: Any) -> None:
        self.changes.events.append(Event(self.run.project, actor, action, target, detail))

    def notify(self, notice: Notice) -> None:
        self.changes.notices.append(notice)
