"""From what has been decided to the arguments of the statements that store it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from gateway.ledger.commit.remembered import (
    Remembered,
    RememberedAgent,
    RememberedCall,
    RememberedRun,
)
from gateway.ledger.commit.rows import StoredBooks
from gateway.ledger.commit.statements import Reach, write_statement
from gateway.ledger.documents import NOT_STORED, dump, dump_call, dump_run
from gateway.ledger.keys import LedgerKey
from policies.state.books import Name
from policies.state.calls import CallRecord, CallState
from policies.state.escalations import Escalation
from policies.state.facts import Changes
from policies.state.tags import tags_of
from policies.values.json_values import encode_json
from policies.values.names import IMPLICIT_PREFIX

# `followed_calls` has them all. The latest are in the run too, where release 0.1.0 looks for them.
FOLLOWED_IN_RUN = 32


# The rows of `new_rows`. A number stands for a long value, by its place.
class _Agent(msgspec.Struct, omit_defaults=True, gc=False):
    project: str
    name: str
    document: int | None
    version: int | None = None


class _Run(msgspec.Struct, omit_defaults=True, gc=False):
    project: str
    id: str
    state: str
    document: int | None
    tools: list[str]
    version: int | None = None
    closing: int | None = None
    due_at: float | None = None
    history: int | None = None
    history_tail: int | None = None
    severity: str | None = None
    agents: tuple[str, ...] | None = None


class _Call(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    state: str
    exclusive: bool
    document: int | None
    standing: str | None = None
    sender: str | None = None
    due_at: float | None = None
    result: int | None = None
    arguments: int | None = None
    project: str | None = None
    run_id: str | None = None
    index: int | None = None
    agent: str | None = None
    tool: str | None = None
    fingerprint: str | None = None
    likeness: str | None = None


class _Values(list[Any]):
    def place(self, value: str | bytes | None) -> int | None:
        if value is None:
            return None
        self.append(value)
        return len(self)


def columns(rows: Iterable[Sequence[Any]], width: int) -> list[Sequence[Any]]:
    return list(zip(*rows, strict=True)) or [()] * width


class Writes:
    def __init__(self, books: StoredBooks, key: LedgerKey) -> None:
        self._books, changes = books, books.changes
        self._tags: list[tuple[str, str, str]] = []
        for call in changes.calls.values():
            if call.sealed or call.erased:
                _keep_private(call, changes, key)
            if (call.labels or call.rules) and (call.id in changes.arguments or call.escalation):
                self._tags += [(call.project, tag, call.id) for tag in tags_of(call)]
        self._texts, self._bytes = _Values(), _Values()
        self._runs = [self._run_row(name) for name in books.runs]
        # Also those that have not changed: a new version tells other replicas that calls have.
        self._agents = [
            _Agent(*name, self._texts.place(dump(usage)), books.agent_versions.get(name))
            for name, usage in books.agents.items()
        ]
        self._calls = [self._call_row(call) for call in changes.calls.values()]

    def statement(self, guard: Reach | None = None) -> str:
        are_new = {row.arguments is not None for row in self._calls}
        keys = bool(self._books.changes.keys)
        return write_statement(guard, keys=keys, updates=False in are_new, inserts=True in are_new)

    def usual(self) -> tuple[Any, ...]:
        """The arguments of `statement`."""
        keys = [
            {"project": project, "agent": agent, "key": key, "call_id": call, "expires_at": until}
            for (project, agent, key), (call, until) in self._books.changes.keys.items()
        ]
        return *map(dump, (self._agents, self._runs, self._calls, keys)), self._texts, self._bytes

    def others(self) -> list[tuple[str, list[tuple[Any, ...]]]]:
        """Further statements, with the arguments of each of their runs. Most batches have none."""
        books = self._books
        totals = books.totals.items() - books.stored_totals.items()
        due = [(*when, change) for when, change in books.changes.counts.items() if change]
        found = list(_rare_rows(books.changes, books.now))
        if totals or due or self._tags:
            by_label = (*columns(totals, 2), *columns(due, 3), *columns(self._tags, 3))
            found.append(("write_by_label", [by_label]))
        return found

    def remember(
        self, remembered: Remembered, version: int, *, results_may_hold_runs: bool
    ) -> None:
        books = self._books
        texts = ["", *self._texts]
        for (name, usage), agent in zip(books.agents.items(), self._agents, strict=True):
            remembered.agents.keep(
                name, RememberedAgent(version, texts[agent.document or 0], usage)
            )
        for (name, run), row in zip(books.runs.items(), self._runs, strict=True):
            kept = (None if results_may_hold_runs else run, books.stored_histories[name])
            remembered.runs.keep(name, RememberedRun(version, texts[row.document or 0], *kept))
        for call_id in books.changes.arguments:
            if (call := books.changes.calls[call_id]).state is CallState.RUNNING and not call.hook:
                remembered.calls.keep(call_id, RememberedCall(version, call))

    def _run_row(self, name: Name) -> _Run:
        books = self._books
        run, (history, tail) = books.runs[name], books.stored_histories[name].dump()
        while len(run.followed) > FOLLOWED_IN_RUN:
            oldest = next(iter(run.followed))
            books.changes.followed[*name, oldest] = run.followed.pop(oldest)
        return _Run(
            *name,
            version=books.run_versions.get(name),
            state=run.state,
            document=self._texts.place(dump_run(run)),
            closing=self._texts.place(books.changes.closings.get(name)),
            due_at=run.due_at,
            history=self._bytes.place(history),
            history_tail=self._bytes.place(tail),
            severity=run.severity,
            tools=run.tools,
            agents=run.agents or None,
        )

    def _call_row(self, call: CallRecord) -> _Call:
        changes, place = self._books.changes, self._texts.place
        row = _Call(call.id, call.state, call.exclusive, place(dump_call(call)), call.twin_kind)
        row.due_at = call.due_at
        if call.sending and call.state is CallState.RUNNING:
            row.sender = call.sending.sender
        row.result = place(changes.results.get(call.id))
        if (arguments := changes.arguments.get(call.id)) is not None:
            row.arguments, row.project, row.run_id = place(arguments), call.project, call.run_id
            row.index, row.agent, row.tool = call.index, call.agent, call.tool
            row.fingerprint, row.likeness = call.fingerprint, call.likeness
        return row


def _keep_private(call: CallRecord, changes: Changes, key: LedgerKey) -> None:
    for texts in (changes.arguments, changes.results, changes.contexts, changes.edited):
        if call.erased:
            # A late answer must not bring back what was erased.
            texts.pop(call.id, None)
        elif texts.get(call.id, NOT_STORED) != NOT_STORED:
            texts[call.id] = key.seal(texts[call.id])


def _rare_rows(changes: Changes, now: float) -> Iterator[tuple[str, list[tuple[Any, ...]]]]:
    if escalations := changes.escalations.values():
        yield "write_escalation", [_escalation_row(*each) for each in escalations]
    if changes.events:
        yield (
            "write_event",
            [
                (e.project, e.actor, e.action, e.target, encode_json(e.detail).decode())
                for e in changes.events
            ],
        )
    if changes.followed:
        yield (
            "write_followed",
            [
                (
                    run,
                    call,
                    f.awaited or (f.joined and not run.startswith(IMPLICIT_PREFIX)),
                    dump(f),
                )
                for (_, run, call), f in changes.followed.items()
            ],
        )
    if changes.edited:
        edited = ((changes.calls[call_id], text) for call_id, text in changes.edited.items())
        yield "write_edit", [(c.id, text, c.asked, c.fingerprint, c.likeness) for c, text in edited]
    if grants := changes.grants.values():
        yield (
            "write_grant",
            [(g.id, g.project, g.holder, g.tool, g.expires_at, dump(g)) for g in grants],
        )
    if changes.contexts:
        yield "write_context", list(changes.contexts.items())
    if changes.notices:
        yield (
            "write_notice",
            [
                (n.project, n.topic, n.as_event(now), n.data.get("escalation_id"))
                for n in changes.notices
            ],
        )
    if changes.tallies:
        tallies = sorted(changes.tallies.items())
        yield "write_tally", [(*key, t.count, t.cost_usd, t.amount) for key, t in tallies]


def _escalation_row(call: CallRecord, e: Escalation) -> tuple[Any, ...]:
    own = (e.kind, e.state, e.created_at, dump(e), call.risk(e.kind))
    return (
        e.id,
        call.project,
        call.run_id,
        call.id,
        *own,
        call.subject if e.holds else None,
        e.groups,
    )
