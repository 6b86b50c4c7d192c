"""From stored rows to the books that steps are decided on."""

from collections.abc import Iterable
from decimal import Decimal
from math import inf
from typing import Any

import msgspec

from gateway.ledger.commit.histories import StoredHistory
from gateway.ledger.commit.remembered import Remembered
from gateway.ledger.documents import (
    load_call,
    load_followed,
    load_grant,
    load_run,
    load_usage,
)
from gateway.ledger.errors import StaleCatalog
from policies.state.books import Books, Name, Step
from policies.state.calls import CallRecord
from policies.state.usage import AgentUsage
from policies.values.errors import Refused

# The finest time that Postgres tells. Deciding a step takes longer, so `now` never runs ahead.
_TICK = 1e-6


class StoredBooks(Books):
    def __init__(self) -> None:
        super().__init__()
        self.stored_histories: dict[Name, StoredHistory] = {}
        self.stored_totals: dict[str, Decimal] = {}
        self.revisions: dict[str, int] = {}
        # Of the rows that were recalled.
        self.agent_versions: dict[Name, int] = {}
        self.run_versions: dict[Name, int] = {}
        self.call_versions: dict[str | None, int] = {}
        # Each is dated by its first step.
        self._new_runs: set[Name] = set()

    def recall(self, steps: list[Step[Any]], remembered: Remembered) -> None:
        self.now = remembered.now()
        for step in steps:
            project = step.project
            for pair in step.counters:
                if agent := remembered.agents.pop(pair, None):
                    self.agent_versions[pair], self.agents[pair] = agent.version, agent.usage
            if run := remembered.runs.pop(pair := (project, step.run_id), None):
                self.run_versions[pair] = run.version
                self.runs[pair] = run.run or load_run(run.document)
                self._add_history(pair, run.history)
            if call := remembered.calls.pop(step.call_id or "", None):
                self.call_versions[step.call_id] = call.version
                self.add(call.record)
            if step.revision is not None:
                self.revisions[project] = step.revision

    def add_rows(self, rows: Iterable[Any], remembered: Remembered) -> None:
        """As `read` gives them. What is remembered of one saves decoding it, if it is unchanged."""
        for what, project, name, detail, document, number, base, tail in rows:
            pair = (project, name)
            if what == "now":
                self.now = number
            elif what == "agent":
                if (agent := remembered.agents.pop(pair, None)) and agent.document == document:
                    self.agents[pair] = agent.usage
                else:
                    self.agents[pair] = load_usage(document) if document else AgentUsage()
            elif what == "run":
                run = remembered.runs.pop(pair, None)
                is_alike = run and (run.history.tail, run.history.base) == (tail, base)
                if document:
                    self.runs[pair] = load_run(document)
                else:
                    self.open_run(*pair, detail)
                    self._new_runs.add(pair)
                self._add_history(
                    pair, run.history if run and is_alike else StoredHistory(base, tail)
                )
            elif what == "revision":
                self.revisions[project] = int(number)
            elif what == "switch":
                self.switches[project, detail, name] = msgspec.json.decode(document)
            elif what == "grant":
                grant = load_grant(document)
                self.grants[grant.id] = grant
            elif what == "followed":
                self.runs[pair].followed.setdefault(detail, load_followed(document))
            else:
                call = self._add_call(document, number)
                remembered.calls.pop(call.id, None)
                if what in ("likeness", "subject"):
                    # From its column, since release 0.1.0 drops it from a document that it writes.
                    setattr(call, what, detail)
                    self.add(call)
                elif what == "key":
                    self.keys[project, name, detail] = (call.id, inf)
                elif detail:
                    self.runs[pair].followed.setdefault(call.id, load_followed(detail))

    def _add_history(self, run: Name, stored: StoredHistory) -> None:
        self.stored_histories[run], self.histories[run] = stored, stored.history

    def _add_call(self, document: str, due_at: float | None) -> CallRecord:
        call = load_call(document)
        call.due_at = due_at
        self.add(call)
        return self.calls[call.id]

    def results_of(self, steps: list[Step[Any]]) -> list[Any]:
        """Each gets a time of its own, since the rules and a replay tell their order by time."""
        results: list[Any] = []
        for step in steps:
            if results:
                self.now = round(self.now + _TICK, 6)
            if (run := (step.project, step.run_id)) in self._new_runs:
                self._new_runs.remove(run)
                self.runs[run].created_at = self.now
            results.append(self._result_of(step))
        return results

    def _result_of(self, step: Step[Any]) -> Any:
        revision = self.revisions.get(step.project, 0)
        if step.revision not in (None, revision):
            return StaleCatalog(revision)
        try:
            return self.decide(step)
        except Refused as refusal:
            return refusal
