"""A run's state: one small document, whose size does not grow with the number of calls."""

from decimal import Decimal
from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

from policies.access.principals import Principal
from policies.config.allowances import Allowance, UsageReport
from policies.config.effects import Effect
from policies.state.calls import CallRecord
from policies.state.stops import RunStop, StopKind, StopState
from policies.values.findings import Loop, Severity
from policies.values.names import IMPLICIT_PREFIX

_MAX_TOOLS = 48
_MAX_UNDER_WAY = 16


class RunState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    CLOSED = "closed"
    KILLED = "killed"


class FollowedCall(Struct, array_like=True):
    """What a run has been told about one earlier call."""

    tool: str
    # Resends answered "not yet", each of which invites one more.
    invited: int = 0
    # Resends while a person had it.
    resends: int = 0
    # `duplicate` answers that nobody invited.
    repeats: int = 0
    # An agent was told to send it again, and has yet to hear the outcome.
    awaited: bool = False
    # The run sent its own copy while that call was unsettled, and its latest write at that time.
    joined: bool = False
    last_write: str | None = None
    # Only release 0.1.0 reads this, by its place.
    tool_used_at: float = 0
    # Which agents await it, if that is known, and the latest request to hear of it.
    agents: list[str] = []
    heard_by: str | None = None
    # When the one agent that awaits it looked its outcome up, without sending it again.
    read_at: float | None = None

    def is_unread_by(self, agent: str) -> bool:
        return self.awaited and self.agents == [agent] and self.read_at is None

    def is_awaited_by(self, agent: str, request_id: str) -> bool:
        # A request whose commit went unacknowledged is decided again, and must hear the same.
        awaits = self.awaited and (not self.agents or agent in self.agents)
        return awaits or self.heard_by == request_id

    def invite(self, agent: str) -> None:
        self.agents = sorted({*self.agents, agent}) if self.awaited else [agent]
        self.awaited, self.read_at = True, None

    def hear(self, agent: str, request_id: str) -> None:
        if self.is_awaited_by(agent, request_id):
            self.agents = [other for other in self.agents if other != agent]
            self.awaited, self.heard_by = self.awaited and bool(self.agents), request_id


class Field(Struct, array_like=True):
    """One argument of a write, in hashes."""

    name: int
    value: int
    length: int
    words: list[int]
    last_word: int


class Written(Struct, array_like=True):
    """What a write set, to compare later reads with."""

    call_id: str
    fields: list[Field]
    # The first read of that thing since, and its answer.
    read: tuple[int, int] | None = None
    # Of a switch, its verb, and of an edit, some words of the text that it replaced.
    verb: str | None = None
    replaced: list[int] | None = None


class Progress(Struct, frozen=True):
    at: float
    # The call that brought it, or None and the host's own words.
    index: int | None
    what: str


class Run(Struct, kw_only=True, omit_defaults=True):
    # What admitting a call changes comes first, since Postgres does not log a row's unchanged end.
    # How many calls are stored, and how many count against its budget.
    calls: int = 0
    counted: int = 0
    last_call_at: float | None = None
    heard_at: float = 0
    # Its time has been counted up to `active_at`.
    seconds: float = 0
    active_at: float | None = None
    # By scope: a tier, or a tool that has limits of its own.
    scope_calls: dict[str, int] = {}
    # By `CallRecord.purse`. An implicit run keeps only the last hour.
    spend: dict[str, Decimal] = {}
    recent_spend: dict[str, list[tuple[float, Decimal]]] = {}
    writes_under_way: list[str] = []

    # The layout of this document, its history and its calls.
    format: Literal[1]
    project: str
    id: str
    agent: str
    created_at: float
    agents: tuple[str, ...] = ()
    profile: str = "default"
    first_caller: str | None = None
    goal: str | None = None
    # Where a coding agent's session began. Other runs have none.
    folder: str | None = None
    # When its person last gave it a prompt.
    prompted_at: float = 0
    # For finding it: its worst loop so far, and its first tools.
    severity: Severity | None = None
    tools: list[str] = []
    # Each tool that it has sent a call to, and whether one of those succeeded.
    called: dict[str, bool] = {}
    # Whom its agents have lately acted for.
    acts_for: list[str] = []

    ended: RunState | None = None
    end_reason: str | None = None
    # Who killed or closed it, until its waiting calls are ended in their name.
    cancelling_for: str | None = None
    closing_for: str | None = None
    # Each cause of a pause, with its reason in a sentence.
    pauses: dict[str, str] = {}
    # Its latest stops, oldest first, and each kind that it has been tallied under.
    stops: list[RunStop] = []
    stopped_for: list[str] = []

    # The host's own limits, in place of the profile's, and what has been added since.
    budget: Allowance = Allowance()
    extension: Allowance = Allowance()
    tokens: int = 0
    cost_usd: Decimal = Decimal(0)
    told_of_budget: bool = False
    # The cost of the call that did not fit. The pause lasts until it does.
    wanted_usd: Decimal = Decimal(0)
    # The extension as it stood when the budget first ran out, for an export.
    first_extension: Allowance | None = None
    # While it waits for a person, its time is not counted.
    waiting: bool = False
    heartbeat_seconds: float | None = None
    # What the host has reported since the last call.
    reported: UsageReport | None = None
    # The latest reports and extensions, so that one whose commit is repeated is added once.
    change_ids: list[str] = []

    # The loop that it is in, until it makes progress.
    loop: Loop | None = None
    last_progress: Progress | None = None
    warned_of_budget: bool = False
    was_stopped: bool = False
    shadow_stops: int = 0

    # Refused calls that were not stored, as while it is paused or stopped.
    turned_away: int = 0
    # By scope, as `scope_calls`.
    scope_seconds: dict[str, float] = {}
    extra_calls: dict[str, int] = {}
    extra_seconds: dict[str, float] = {}

    # The latest write that may have taken effect, or the call that has shown it to be undone.
    last_write: str | None = None
    last_write_made_at: float = 0
    written: Written | None = None
    # By effect: how many calls the run had when a write of that kind last landed.
    landed: dict[str, int] = {}
    # By call id. A ledger gives a step at least those of its call and that call's twins.
    followed: dict[str, FollowedCall] = field(default={}, name="encounters")

    @property
    def implicit(self) -> bool:
        return self.id.startswith(IMPLICIT_PREFIX)

    @property
    def state(self) -> RunState:
        return self.ended or (RunState.PAUSED if self.pauses else RunState.ACTIVE)

    @property
    def reason(self) -> str | None:
        """Why it takes no calls."""
        return self.end_reason or " ".join(self.pauses.values()) or None

    @property
    def loop_pauses(self) -> list[str]:
        return [c for c in self.pauses if c not in (StopKind.BUDGET, StopKind.HEARTBEAT)]

    @property
    def due_at(self) -> float | None:
        """When the gateway must act unasked. At once, while its end is unfinished."""
        return self.created_at if self.cancelling_for or self.closing_for else self.silent_at

    @property
    def silent_at(self) -> float | None:
        """When silence would pause it."""
        if self.heartbeat_seconds is None or self.state is not RunState.ACTIVE:
            return None
        return self.heard_at + self.heartbeat_seconds

    def resume(self, cause: str, now: float) -> None:
        """Take one cause of a pause away. The time that it lasted counts for nothing."""
        if self.pauses.pop(cause, None) is not None:
            self.active_at = self.heard_at = now
            self.leave_stop(cause, StopState.LIFTED)

    def leave_stop(self, kind: str, state: StopState, scope: str = "") -> None:
        for stop in self.stops:
            if stop.key == (kind, scope, False) and stop.state is not StopState.LIFTED:
                stop.state = state

    def as_variable(self) -> dict[str, object]:
        """As expressions see it."""
        succeeded = [tool for tool, worked in self.called.items() if worked]
        history = {"called": list(self.called), "succeeded": succeeded, "folder": self.folder}
        return {"id": self.id, **history}

    def includes(self, caller: Principal) -> bool:
        if caller.run is not None:
            return caller.run == self.id
        return caller.sub == self.agent or caller.sub in self.agents

    def index_call(self, call: CallRecord) -> None:
        if call.tier and call.tool not in self.tools and len(self.tools) < _MAX_TOOLS:
            self.tools.append(call.tool)
        if call.sending is not None:
            self.called[call.tool] = self.called.get(call.tool) or call.succeeded
        if call.on_behalf_of is not None and call.on_behalf_of not in self.acts_for:
            self.acts_for = [*self.acts_for[-3:], call.on_behalf_of]
        if call.loop is not None:
            seen = (self.severity or Severity.LOW, call.loop.severity)
            self.severity = max(seen, key=list(Severity).index)

    def write_started(self, call: CallRecord) -> None:
        if call.writes and call.run_id == self.id:
            self.writes_under_way = [*self.writes_under_way[1 - _MAX_UNDER_WAY :], call.id]

    def write_ended(self, call: CallRecord, *, landed: bool) -> None:
        if not call.writes or call.run_id != self.id or (sending := call.sending) is None:
            return
        if call.id in self.writes_under_way:
            self.writes_under_way.remove(call.id)
        if call.repeatable and call.effect is Effect.QUERY:
            return
        if landed and self.last_write != call.id:
            self.landed[call.effect], self.last_write_made_at = self.calls, call.created_at
            sending.write_before, self.last_write = self.last_write, call.id
        elif not landed and self.last_write == call.id:
            # A person may find that a write had no effect after all.
            self.last_write = sending.write_before


def new_run(project: str, run_id: str, agent: str, now: float) -> Run:
    return Run(format=1, project=project, id=run_id, agent=agent, created_at=now)
