"""What a decision is made on, and what it leaves to be written.

A decision updates its facts in place, so that the next one in the same transaction sees
them, and notes in `Changes` whatever else the ledger must store.
"""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from policies.loops.history import History
from policies.state.calls import CallRecord
from policies.state.escalations import Escalation
from policies.state.grants import Grant
from policies.state.meanings import Meaning
from policies.state.notices import Notice, Topic, about_run
from policies.state.runs import FollowedCall, Run
from policies.state.tallies import Tally, TallyKind
from policies.state.usage import AgentUsage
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


@dataclass(slots=True)
class Changes:
    calls: dict[str, CallRecord] = field(default_factory=dict)
    # JSON text, by call id.
    arguments: dict[str, str] = field(default_factory=dict)
    results: dict[str, str] = field(default_factory=dict)
    contexts: dict[str, str] = field(default_factory=dict)
    # The arguments that a person has put in place of a call's own.
    edited: dict[str, str] = field(default_factory=dict)
    grants: dict[str, Grant] = field(default_factory=dict)
    # (key of a limit's total, when) -> what is to be added to it then
    counts: dict[tuple[str, float], Decimal] = field(default_factory=dict)
    # (project, agent, key) -> (call id, when the key lapses)
    keys: dict[tuple[str, str, str], tuple[str, float]] = field(default_factory=dict)
    # (project, run id, call id)
    followed: dict[tuple[str, str, str], FollowedCall] = field(default_factory=dict)
    escalations: dict[str, tuple[CallRecord, Escalation]] = field(default_factory=dict)
    # (project, run id) -> JSON text of what it was closed with
    closings: dict[tuple[str, str], str] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    # (project, agent, tool, what)
    tallies: dict[tuple[str, str, str, TallyKind], Tally] = field(default_factory=dict)

    def tally(self, run: Run, what: TallyKind, call: CallRecord | None = None) -> None:
        key = (run.project, call.agent, call.purse) if call else (run.project, run.agent, "")
        tally = self.tallies.setdefault((*key, what), Tally())
        tally.count += 1
        if call is not None:
            tally.cost_usd += call.cost_usd
            tally.amount += call.money.whole if call.money else 0


@dataclass(slots=True)
class Facts:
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
    twins: list[CallRecord] = field(default_factory=list)
    # Calls with the same likeness, and held or denied ones with the same subject: the latest few.
    near_twins: list[CallRecord] = field(default_factory=list)
    same_subject: list[CallRecord] = field(default_factory=list)
    # Those of this run or this agent for the tool. Some may have expired.
    grants: list[Grant] = field(default_factory=list)
    # The totals of the limits by label that the step has locked, by key.
    totals: dict[str, Decimal] = field(default_factory=dict)
    # The kill switches that apply, with their reasons.
    switches: dict[SwitchKind, str] = field(default_factory=dict)

    def save(self, call: CallRecord) -> None:
        call.updated_at = self.now
        self.changes.calls[call.id] = call
        if call.run_id == self.run.id:
            self.run.index_call(call)
        if call.escalation is not None:
            self.changes.escalations[call.escalation.id] = (call, call.escalation)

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

    def tally(self, what: TallyKind, call: CallRecord | None = None) -> None:
        """Of a call, or else of the run."""
        self.changes.tally(self.run, what, call)
