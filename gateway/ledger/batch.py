"""One transaction for many steps: lock, read, decide each in turn, write."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import structlog
from asyncpg.pool import PoolConnectionProxy

from gateway.ledger.documents import (
    Spares,
    dump,
    dump_history,
    load_call,
    load_history,
    load_run,
    load_usage,
)
from gateway.ledger.queries import SQL
from gateway.ledger.steps import LedgerUnavailable, StaleCatalog, Step
from gateway.ledger.tables import PROJECT_ROW
from gateway.telemetry import metrics
from policies.loops.history import History
from policies.state.calls import CallRecord
from policies.state.facts import Changes, Facts, SwitchKind
from policies.state.notices import Topic
from policies.state.runs import Run, new_run
from policies.state.tallies import TallyKind
from policies.state.usage import AgentUsage
from policies.values.errors import Refused
from policies.values.json_values import encode_json

Pair = tuple[str, str]
log = structlog.get_logger()

# These two are the longest to decode, and no step's result holds on to either.
_HISTORIES = Spares(load_history, dump_history)
_USAGES: Spares[str, AgentUsage] = Spares(load_usage, dump)


async def run_batch(connection: "PoolConnectionProxy[Any]", steps: list[Step[Any]]) -> list[Any]:
    """Each step's result, or the refusal that it raised. The caller ends the transaction."""
    counters = {(step.project, step.agent) for step in steps}
    counters |= {(step.project, PROJECT_ROW) for step in steps if step.capped}
    agents = _columns(sorted(counters), 2)
    # Reversed, so that of several who name a new run, the first owns it.
    owners = {(step.project, step.run_id): step.agent for step in reversed(steps)}
    runs = _columns(sorted((*run, owner) for run, owner in owners.items()), 3)

    await connection.execute(SQL["begin"])
    await connection.execute(SQL["lock"], *agents, *runs)
    rows = await connection.fetch(SQL["read"], *agents, *runs[:2], *_wanted(steps))
    try:
        books = _Books(rows)
    except msgspec.ValidationError as error:
        log.warning("stored by a later release", cause=str(error))
        raise LedgerUnavailable from None
    results = [books.decide(step) for step in steps]
    await _write(connection, books)
    for notice in books.changes.notices:
        metrics.CONTRADICTIONS.inc(notice.topic is Topic.RESOLUTION_CONTRADICTED)
    return results


def _switches_of(step: Step[Any]) -> tuple[tuple[str, SwitchKind, str], ...]:
    if step.tool is None:
        return ()
    project = step.project
    return (
        (project, "project", project),
        (project, "agent", step.agent),
        (project, "tool", step.tool),
    )


def _wanted(steps: list[Step[Any]]) -> list[Sequence[Any]]:
    return [
        *_columns({switch for step in steps for switch in _switches_of(step)}, 3),
        [step.call_id for step in steps if step.call_id],
        *_columns({(s.project, s.agent, s.key) for s in steps if s.key}, 3),
        *_columns(
            {(s.project, s.agent, s.run_id, s.fingerprint) for s in steps if s.fingerprint}, 4
        ),
    ]


def _columns(rows: Iterable[Sequence[Any]], width: int) -> list[Sequence[Any]]:
    return list(zip(*rows, strict=True)) or [()] * width


class _Books:
    """The locked rows, as they stand after the steps decided so far."""

    def __init__(self, rows: Iterable[Any]) -> None:
        self.now = 0.0
        self.agents: dict[Pair, AgentUsage] = {}
        self.runs: dict[Pair, Run] = {}
        self.histories: dict[Pair, History] = {}
        # As they were read, so that what has not changed is not written.
        self.stored_usages: dict[Pair, str | None] = {}
        self.stored_histories: dict[Pair, bytes | None] = {}
        self.changes = Changes()
        self._revisions: dict[str, int] = {}
        self._switches: dict[tuple[str, str, str], str] = {}
        self._calls: dict[str, CallRecord] = {}
        self._keys: dict[tuple[str, str, str], str] = {}
        self._twins: defaultdict[Pair, list[CallRecord]] = defaultdict(list)
        for what, project, name, detail, document, number, history in rows:
            pair = (project, name)
            if what == "now":
                self.now = number
            elif what == "agent":
                self.agents[pair] = _USAGES.load(pair, document) if document else AgentUsage()
                self.stored_usages[pair] = document
            elif what == "run":
                self.runs[pair] = (
                    load_run(document) if document else new_run(project, name, detail, self.now)
                )
                if not document:
                    self.changes.tally(self.runs[pair], TallyKind.RUN_OPENED)
                self.histories[pair] = _HISTORIES.load(pair, history) if history else History()
                self.stored_histories[pair] = history
            elif what == "revision":
                self._revisions[project] = int(number)
            elif what == "switch":
                self._switches[project, detail, name] = msgspec.json.decode(document)
            else:
                call = load_call(document)
                call.due_at = number
                self._know(call)
                if what == "key":
                    self._keys[project, name, detail] = call.id

    def decide(self, step: Step[Any]) -> Any:
        revision = self._revisions.get(step.project, 0)
        if step.revision not in (None, revision):
            return StaleCatalog(revision)
        facts = Facts(
            now=self.now,
            run=self.runs[step.project, step.run_id],
            usage=self.agents[step.project, step.agent],
            history=self.histories[step.project, step.run_id],
            changes=self.changes,
            project_usage=self.agents[step.project, PROJECT_ROW] if step.capped else None,
            call=self._calls.get(step.call_id) if step.call_id else None,
        )
        if step.key:
            owner = (step.project, step.agent, step.key)
            bound = self.changes.keys.get(owner)
            facts.keyed = self._calls.get(bound[0] if bound else self._keys.get(owner, ""))
        if step.fingerprint:
            facts.twins = self._twins[step.project, step.fingerprint]
        if self._switches:
            found = (switch for switch in _switches_of(step) if switch in self._switches)
            facts.switches = {switch[1]: self._switches[switch] for switch in found}
        try:
            return step.decide(facts)
        except Refused as refusal:
            return refusal
        finally:
            if step.call_id in self.changes.calls:
                self._know(self.changes.calls[step.call_id])

    def _know(self, call: CallRecord) -> None:
        if call.id not in self._calls:
            self._calls[call.id] = call
            self._twins[call.project, call.fingerprint].append(call)


async def _write(connection: "PoolConnectionProxy[Any]", books: _Books) -> None:
    changes = books.changes
    updated, inserted = [], []
    for call in changes.calls.values():
        row = (
            *(call.id, call.state, call.standing, call.exclusive, call.sender, call.due_at),
            *(dump(call), changes.results.get(call.id)),
        )
        if (arguments := changes.arguments.get(call.id)) is None:
            updated.append(row)
        else:
            place = (call.project, call.run_id, call.index, call.agent)
            inserted.append((*row, *place, call.tool, call.fingerprint, arguments))
    runs = []
    for name, run in books.runs.items():
        packed, stored = _HISTORIES.dump(name, books.histories[name]), books.stored_histories[name]
        state = (run.state, dump(run), changes.closings.get(name), run.due_at)
        # Neither a tool's name nor an agent's can hold a line break.
        found_by = (run.severity, "\n".join(run.tools), "\n".join(run.agents) or None)
        runs.append((*name, *state, None if packed == stored else packed, *found_by))
    agents = [
        (*name, text)
        for name, usage in books.agents.items()
        if (text := _USAGES.dump(name, usage)) != books.stored_usages[name]
    ]
    await connection.execute(
        SQL["write"],
        *_columns(agents, 3),
        *_columns(runs, 10),
        *_columns([(*owner, *binding) for owner, binding in changes.keys.items()], 5),
        *_columns(updated, 8),
        *_columns(inserted, 15),
    )
    for query, rows in _rare_rows(changes, books.now):
        if rows:
            await connection.executemany(SQL[query], rows)


def _rare_rows(changes: Changes, now: float) -> Iterator[tuple[str, list[tuple[Any, ...]]]]:
    """Most batches have none of these, so they stay out of the main statement."""
    yield (
        "write_escalation",
        [
            (
                e.id,
                c.project,
                c.run_id,
                c.id,
                e.kind,
                e.state,
                e.created_at,
                dump(e),
                c.risk(e.kind),
            )
            for c, e in changes.escalations.values()
        ],
    )
    yield (
        "write_event",
        [
            (e.project, e.actor, e.action, e.target, encode_json(e.detail).decode())
            for e in changes.events
        ],
    )
    yield "write_notice", [(n.project, n.topic, n.as_event(now)) for n in changes.notices]
    tallies = sorted(changes.tallies.items())
    yield "write_tally", [(*key, t.count, t.cost_usd, t.amount) for key, t in tallies]
