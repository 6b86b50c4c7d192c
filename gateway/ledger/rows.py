"""From locked rows to the books that steps are decided on, and back."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from math import inf
from typing import Any

import msgspec
from asyncpg.pool import PoolConnectionProxy

from gateway.ledger.documents import (
    NOT_STORED,
    Spares,
    dump,
    dump_call,
    dump_history,
    load_call,
    load_followed,
    load_grant,
    load_history,
    load_run,
    load_usage,
)
from gateway.ledger.errors import StaleCatalog
from gateway.ledger.keys import LedgerKey
from gateway.ledger.queries import SQL
from policies.loops.history import History
from policies.state.books import Books, Name, Step
from policies.state.calls import CallRecord
from policies.state.facts import Changes
from policies.state.tags import tags_of
from policies.state.usage import AgentUsage
from policies.values.errors import Refused
from policies.values.json_values import encode_json
from policies.values.names import IMPLICIT_PREFIX

# `followed_calls` has them all. The latest are in the run too, where release 0.1.0 looks for them.
FOLLOWED_IN_RUN = 32
# These two are the longest to decode, and no step's result holds on to either.
_HISTORIES = Spares(load_history, dump_history)
_USAGES: Spares[str, AgentUsage] = Spares(load_usage, dump)


def columns(rows: Iterable[Sequence[Any]], width: int) -> list[Sequence[Any]]:
    return list(zip(*rows, strict=True)) or [()] * width


class LockedRows(Books):
    def __init__(self, rows: Iterable[Any]) -> None:
        super().__init__()
        # As they were read, so that what has not changed is not written.
        self.stored_usages: dict[Name, str | None] = {}
        self.stored_histories: dict[Name, bytes | None] = {}
        self.stored_totals: dict[str, Decimal] = {}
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
            elif what == "grant":
                grant = load_grant(document)
                self.grants[grant.id] = grant
            elif what == "followed":
                self.runs[pair].followed.setdefault(detail, load_followed(document))
            elif what in ("likeness", "subject"):
                # From its column, since an earlier release drops it from a document that it writes.
                call = load_call(document)
                call.due_at = number
                setattr(self.calls.setdefault(call.id, call), what, detail)
                self.add(call)
            else:
                call = load_call(document)
                call.due_at = number
                self.add(call)
                if what == "key":
                    self.keys[project, name, detail] = (call.id, inf)
                elif detail:
                    self.runs[pair].followed.setdefault(call.id, load_followed(detail))

    def result_of(self, step: Step[Any]) -> Any:
        revision = self._revisions.get(step.project, 0)
        if step.revision not in (None, revision):
            return StaleCatalog(revision)
        try:
            return self.decide(step)
        except Refused as refusal:
            return refusal


async def write(connection: "PoolConnectionProxy[Any]", books: LockedRows, key: LedgerKey) -> None:
    changes = books.changes
    updated, inserted, tags = [], [], []
    for call in changes.calls.values():
        if call.sealed or call.erased:
            _keep_private(call, changes, key)
        if (call.labels or call.rules) and (call.id in changes.arguments or call.escalation):
            tags += [(call.project, tag, call.id) for tag in tags_of(call)]
        row = (
            *(call.id, call.state, call.twin_kind, call.exclusive),
            *(call.sending and call.sending.sender, call.due_at),
            *(dump_call(call), changes.results.get(call.id)),
        )
        if (arguments := changes.arguments.get(call.id)) is None:
            updated.append(row)
        else:
            place = (call.project, call.run_id, call.index, call.agent)
            inserted.append((*row, *place, call.tool, call.fingerprint, arguments, call.likeness))
    runs = []
    for name, run in books.runs.items():
        for call_id in list(run.followed)[:-FOLLOWED_IN_RUN]:
            changes.followed[*name, call_id] = run.followed.pop(call_id)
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
        *columns(agents, 3),
        *columns(runs, 10),
        *columns([(*owner, *binding) for owner, binding in changes.keys.items()], 5),
        *columns(updated, 8),
        *columns(inserted, 16),
    )
    totals = books.totals.items() - books.stored_totals.items()
    due = [(*when, change) for when, change in changes.counts.items() if change]
    if totals or due or tags:
        by_label = (*columns(totals, 2), *columns(due, 3), *columns(tags, 3))
        await connection.execute(SQL["write_by_label"], *by_label)
    for query, rows in _rare_rows(changes, books.now):
        if rows:
            await connection.executemany(SQL[query], rows)


def _keep_private(call: CallRecord, changes: Changes, key: LedgerKey) -> None:
    for texts in (changes.arguments, changes.results, changes.contexts, changes.edited):
        if call.erased:
            # A late answer must not bring back what was erased.
            texts.pop(call.id, None)
        elif texts.get(call.id, NOT_STORED) != NOT_STORED:
            texts[call.id] = key.seal(texts[call.id])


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
                c.subject if e.holds else None,
                e.groups,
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
    yield (
        "write_followed",
        [
            (
                run_id,
                call_id,
                f.awaited or (f.joined and not run_id.startswith(IMPLICIT_PREFIX)),
                dump(f),
            )
            for (_, run_id, call_id), f in changes.followed.items()
        ],
    )
    edited = ((changes.calls[call_id], text) for call_id, text in changes.edited.items())
    yield (
        "write_edit",
        [(c.id, text, c.asked, c.fingerprint, c.likeness) for c, text in edited],
    )
    grants = changes.grants.values()
    yield (
        "write_grant",
        [(g.id, g.project, g.holder, g.tool, g.expires_at, dump(g)) for g in grants],
    )
    yield "write_context", list(changes.contexts.items())
    yield (
        "write_notice",
        [
            (n.project, n.topic, n.as_event(now), n.data.get("escalation_id"))
            for n in changes.notices
        ],
    )
    tallies = sorted(changes.tallies.items())
    yield "write_tally", [(*key, t.count, t.cost_usd, t.amount) for key, t in tallies]
