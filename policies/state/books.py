"""Steps, and the rows that they are decided on. Postgres and memory both decide through here."""

from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from typing import Generic, TypeVar

from msgspec import Struct

from policies.loops.history import History
from policies.state.calls import CallRecord
from policies.state.facts import Changes, Facts, SwitchKind
from policies.state.grants import Grant
from policies.state.meanings import Meaning
from policies.state.runs import Run, new_run
from policies.state.tallies import TallyKind
from policies.state.usage import AgentUsage

T = TypeVar("T")
# A project, and a name in it.
Name = tuple[str, str]
# In place of an agent's name, for the counters of a whole project.
WHOLE_PROJECT = ""


class Step(Struct, Generic[T], kw_only=True):
    """One decision for a ledger to make, and which facts it needs."""

    project: str
    agent: str
    run_id: str
    # May run more than once. If it raises `Refused`, it must have changed nothing.
    decide: Callable[[Facts], T]
    call_id: str | None = None
    # No call has that id yet, unless this step is being repeated.
    call_is_new: bool = False
    key: str | None = None
    # Its twins are wanted: those for this person, and those of the last hour or of `any_age`.
    fingerprint: str | None = None
    person: str | None = None
    any_age: bool = False
    # As in `Call`.
    erased_as: tuple[str, ...] = ()
    erased_key: str | None = None
    # So are its near twins and the held or denied calls about its subject, and its limits' totals.
    meaning: Meaning | None = None
    # The tool whose kill switch applies, with the agent's and the project's. Without one, a step
    # gets no switches, no twins and no key.
    tool: str | None = None
    # The revision of the catalog that the step was prepared from.
    revision: int | None = None
    # Whether it counts against the project's caps, and so takes the project's lock.
    capped: bool = False
    # Of the arguments or the result that it stores.
    size: int = 0

    @property
    def counters(self) -> tuple[Name, ...]:
        """The rows of usage that it takes."""
        own = (self.project, self.agent)
        return (own, (self.project, WHOLE_PROJECT)) if self.capped else (own,)

    @property
    def switches(self) -> dict[SwitchKind, str]:
        return {"project": self.project, "agent": self.agent, "tool": self.tool or ""}

    @property
    def holders(self) -> tuple[str, str]:
        """As in `Grant.holder`."""
        return f"run:{self.run_id}", f"agent:{self.agent}"


class Books:
    """Rows as they stand after the steps decided so far."""

    def __init__(self, now: float = 0) -> None:
        self.now, self.changes = now, Changes()
        self.agents: defaultdict[Name, AgentUsage] = defaultdict(AgentUsage)
        self.runs: dict[Name, Run] = {}
        self.histories: defaultdict[Name, History] = defaultdict(History)
        self.calls: dict[str, CallRecord] = {}
        self.keys: dict[tuple[str, str, str], tuple[str, float]] = {}
        self.switches: dict[tuple[str, str, str], str] = {}
        self.totals: dict[str, Decimal] = {}
        self.grants: dict[str, Grant] = {}
        # (project, which digest, its value) -> calls by id
        self._found_by: dict[tuple[str, str, str | None], dict[str, CallRecord]] = {}

    def open_run(self, project: str, run_id: str, agent: str) -> Run:
        run = self.runs[project, run_id] = new_run(project, run_id, agent, self.now)
        self.changes.tally_run(run, TallyKind.RUN_OPENED)
        return run

    def add(self, call: CallRecord) -> None:
        call = self.calls.setdefault(call.id, call)
        if (call.sending and call.writes) or call.twin_kind:
            for digest, value in _digests(call):
                if value is not None:
                    self._found_by.setdefault((call.project, digest, value), {})[call.id] = call

    def decide(self, step: Step[T]) -> T:
        project, run = step.project, (step.project, step.run_id)
        key = (project, step.agent, step.key or "")
        bound = self.changes.keys.get(key) or self.keys.get(key)
        keyed_id, lapses_at = bound or self.keys.get((*key[:2], step.erased_key or ""), ("", 0))
        facts = Facts(
            now=self.now,
            run=self.runs.get(run) or self.open_run(*run, step.agent),
            usage=self.agents[project, step.agent],
            history=self.histories[run],
            changes=self.changes,
            project_usage=self.agents[project, WHOLE_PROJECT] if step.capped else None,
            call=self.calls.get(step.call_id or ""),
            keyed=self.calls.get(keyed_id) if lapses_at > self.now else None,
            twins=self._find(project, "fingerprint", step.fingerprint),
            totals=self.totals,
        )
        for erased in step.erased_as:
            facts.twins += self._find(project, "fingerprint", erased)
        if step.meaning is not None:
            facts.near_twins = self._find(project, "likeness", step.meaning.likeness)
            facts.same_subject = self._find(project, "subject", step.meaning.subject)
        if self.grants:
            facts.grants = [
                grant
                for grant in self.grants.values()
                if (grant.project, grant.tool) == (project, step.tool)
                and grant.holder in step.holders
            ]
        for kind, name in step.switches.items() if self.switches and step.tool is not None else ():
            if (reason := self.switches.get((project, kind, name))) is not None:
                facts.switches[kind] = reason
        facts.usage.turn_to(self.now)
        if facts.project_usage is not None:
            facts.project_usage.turn_to(self.now)
        result = step.decide(facts)
        self.grants |= self.changes.grants
        if step.call_id in self.changes.calls:
            self.add(self.changes.calls[step.call_id])
        return result

    def _find(self, project: str, digest: str, value: str | None) -> list[CallRecord]:
        if (found := self._found_by.get((project, digest, value))) is None:
            return []
        # An edit changes a call's digests.
        return [
            call for call in found.values() if not call.asked or (digest, value) in _digests(call)
        ]


def _digests(call: CallRecord) -> tuple[tuple[str, str | None], ...]:
    twins = (("fingerprint", call.fingerprint), ("fingerprint", call.asked))
    return (*twins, ("likeness", call.likeness), ("subject", call.subject))
