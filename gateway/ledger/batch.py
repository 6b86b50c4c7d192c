"""One transaction for many steps: lock, read, decide each in turn, write."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf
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
from gateway.ledger.errors import LedgerUnavailable, StaleCatalog
from gateway.ledger.queries import SQL
from gateway.telemetry import metrics
from policies.loops.history import History
from policies.state.books import WHOLE_PROJECT, Books, Name, Step
from policies.state.facts import Changes
from policies.state.notices import Topic
from policies.state.usage import AgentUsage
from policies.values.errors import Refused
from policies.values.json_values import encode_json

log = structlog.get_logger()

# These two are the longest to decode, and no step's result holds on to either.
_HISTORIES = Spares(load_history, dump_history)
_USAGES: Spares[str, AgentUsage] = Spares(load_usage, dump)


async def run_batch(connection: "PoolConnectionProxy[Any]", steps: list[Step[Any]]) -> list[Any]:
    """Each step's result, or the refusal that it raised. The caller ends the transaction."""
    counters = {(step.project, step.agent) for step in steps}
    counters |= {(step.project, WHOLE_PROJECT) for step in steps if step.capped}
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
    results = [books.result_of(step) for step in steps]
    await _write(connection, books)
    for notice in books.changes.notices:
        metrics.CONTRADICTIONS.inc(notice.topic is Topic.RESOLUTION_CONTRADICTED)
    return results


def _wanted(steps: list[Step[Any]]) -> list[Sequence[Any]]:
    return [
        *_columns(
            {(s.project, *switch) for s in steps if s.tool for switch in s.switches.items()}, 3
        ),
        [step.call_id for step in steps if step.call_id],
        *_columns({(s.project, s.agent, s.key) for s in steps if s.key}, 3),
        *_columns(
            {(s.project, s.agent, s.run_id, s.fingerprint) for s in steps if s.fingerprint}, 4
        ),
    ]


def _columns(rows: Iterable[Sequence[Any]], width: int) -> list[Sequence[Any]]:
    return list(zip(*rows, strict=True)) or [()] * width


class _Books(Books):
    """The locked rows."""

    def __init__(self, rows: Iterable[Any]) -> None:
        super().__init__()
        # As they were read, so that what has not changed is not written.
        self.stored_usages: dict[Name, str | None] = {}
        self.stored_histories: dict[Name, bytes | None] = {}
        self._revisions: dict[str, int] = {}
        for what, project, name, detail, document, number, history in rows:
            pair = (project, name)
            if what == "now":
                self.now = number
            elif what == "agent":
                self.agents[pair] = _USAGES.load(pair, document) if document else AgentUsage()
                self.stored_usages[pair] = document
            elif what == "run":
                self.runs[pair] = load_run(document) if document else self.open_run(*pair, detail)
                self.histories[pair] = _HISTORIES.load(pair, history) if history else History()
                self.stored_histories[pair] = history
            elif what == "revision":
                self._revisions[project] = int(number)
            elif what == "switch":
                self.switches[project, detail, name] = msgspec.json.decode(document)
            else:
                call = load_call(document)
                call.due_at = number
                self.add(call)
                if what == "key":
                    self.keys[project, name, detail] = (call.id, inf)

    def result_of(self, step: Step[Any]) -> Any:
        revision = self._revisions.get(step.project, 0)
        if step.revision not in (None, revision):
            return StaleCatalog(revision)
        try:
            return self.decide(step)
        except Refused as refusal:
            return refusal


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
