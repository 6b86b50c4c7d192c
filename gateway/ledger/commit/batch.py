"""One transaction for many steps: get their rows, decide each in turn, and write.

The rows are locked and read, or else remembered. Then the write itself checks that reading would
have given just the same, and the whole transaction is that one statement.
"""

from collections.abc import Callable
from typing import Any

import asyncpg
import msgspec
import structlog
from msgspec.structs import replace

from gateway.database.connection import DATABASE_ERRORS
from gateway.ledger.commit.remembered import Remembered
from gateway.ledger.commit.rows import StoredBooks
from gateway.ledger.commit.statements import Reach, read_statement
from gateway.ledger.commit.writes import Writes, columns
from gateway.ledger.connections import Connection
from gateway.ledger.documents import dump, person_as_stored
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.keys import LedgerKey
from gateway.ledger.queries import SQL
from gateway.telemetry import metrics
from policies.state.books import Step
from policies.state.notices import Topic

_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED;"
_BEGIN_WITH_SETTINGS = _BEGIN + SQL["settings"].replace("SET ", "SET LOCAL ")
# Adds the waiting steps that pass a test to the batch, and gives all of its steps.
TakeMore = Callable[[Callable[[Step[Any]], bool]], list[Step[Any]]]
log = structlog.get_logger()


class _Need(msgspec.Struct, omit_defaults=True, gc=False):
    """A row of `steps`."""

    project: str
    agent: str
    run_id: str
    call_id: str | None = None
    call_version: int | None = None
    revision: int | None = None
    tool: str | None = None
    key: str | None = None
    fingerprint: str | None = None
    person: str | None = None
    any_age: bool = False
    likeness: str | None = None
    subject: str | None = None
    labelled: bool = False


class Batch:
    def __init__(
        self, steps: list[Step[Any]], take_more: TakeMore, key: LedgerKey, remembered: Remembered
    ) -> None:
        self._take_more = take_more
        self._steps, self._key, self._remembered = steps, key, remembered
        # A commit has been sent, and its answer has not come.
        self.in_doubt = False

    async def commit(self, connection: Connection, *, has_settings: bool) -> list[Any]:
        """Each step's result, or its refusal. `has_settings` is said of the session."""
        if has_settings and self._remembered.suffices_for(self._steps):
            results = await self._from_memory(connection)
            self._remembered.note(missed=results is None)
            metrics.FROM_MEMORY["missed" if results is None else "taken",].inc()
            if results is not None:
                return results
        await connection.execute(_BEGIN if has_settings else _BEGIN_WITH_SETTINGS)
        return await self._under_locks(connection)

    async def _under_locks(self, connection: Connection) -> list[Any]:
        steps, books = self._steps, StoredBooks()
        counters = {name for step in steps for name in step.counters}
        agents = columns(sorted(counters), 2)
        # Reversed, so that of several who name a new run, the first owns it.
        owners = {(step.project, step.run_id): step.agent for step in reversed(steps)}
        runs = columns(sorted((*run, owner) for run, owner in owners.items()), 3)

        await connection.execute(SQL["lock"], *agents, *runs)
        # Steps for the same rows may have come while another replica held them.
        steps = self._steps = self._take_more(
            lambda step: (
                (step.project, step.run_id) in owners and counters.issuperset(step.counters)
            )
        )
        needs, reach = self._needs(books)
        rows = await connection.fetch(read_statement(reach), needs, *agents, *runs[:2])
        try:
            books.add_rows(rows, self._remembered)
        except msgspec.ValidationError as error:
            log.warning("stored by a later release", cause=str(error))
            raise LedgerUnavailable from None
        self._remembered.saw_time(books.now)
        # Last, since calls of every agent may want the same one.
        if keys := {count.key for step in steps if step.meaning for count in step.meaning.counts}:
            totals = await connection.fetch(SQL["lock_totals"], [*keys], books.now)
            books.stored_totals = {row["key"]: row["used"] for row in totals}
            books.totals |= books.stored_totals
        results = books.results_of(steps)
        writes = Writes(books, self._key)
        ((version, *_),) = await connection.fetch(writes.statement(), None, *writes.usual())
        for query, arguments in writes.others():
            await connection.executemany(SQL[query], arguments)
        self.in_doubt = True
        await connection.execute("COMMIT")
        # A step such as a run's extension has that run in its result.
        writes.remember(self._remembered, version, results_may_hold_runs=True)
        for notice in books.changes.notices:
            metrics.CONTRADICTIONS.inc(notice.topic is Topic.RESOLUTION_CONTRADICTED)
        return results

    async def _from_memory(self, connection: Connection) -> list[Any] | None:
        """None if nothing was written, and the rows have to be read after all."""
        books = StoredBooks()
        books.recall(self._steps, self._remembered)
        results = books.results_of(self._steps)
        writes, (needs, reach) = Writes(books, self._key), self._needs(books)
        if writes.others():
            return None
        self.in_doubt = True
        try:
            rows = await connection.fetch(
                writes.statement(reach), needs, *writes.usual(), books.now
            )
        except asyncpg.PostgresError as error:
            if isinstance(error, DATABASE_ERRORS):
                raise
            rows = []
        self.in_doubt = False
        for version, now, _ in rows:
            self._remembered.saw_time(now)
            writes.remember(self._remembered, version, results_may_hold_runs=False)
        return results if rows else None

    def _needs(self, books: StoredBooks) -> tuple[str, Reach]:
        """The rows of `steps`."""
        needs, reach = [], Reach.OWN_CALLS
        for step in self._steps:
            own = _Need(step.project, step.agent, step.run_id)
            if step.tool is not None or step.revision is not None:
                reach = reach or Reach.TWINS
            if step.tool is not None:
                own.person, own.any_age = person_as_stored(step.person), step.any_age
                needs += [replace(own, fingerprint=each) for each in step.erased_as]
                if step.key and step.erased_key:
                    needs.append(replace(own, key=step.erased_key))
                own.tool, own.key, own.fingerprint = step.tool, step.key, step.fingerprint
            if (meaning := step.meaning) and (meaning.likeness or meaning.subject):
                own.likeness, own.subject = meaning.likeness, meaning.subject
                own.labelled, reach = bool(meaning.labels), Reach.NEAR_TWINS
            own.call_id, own.call_version = step.call_id, books.call_versions.get(step.call_id)
            if step.revision is not None:
                # The one that it was decided by, which for a stale step is not its own.
                own.revision = books.revisions.get(step.project)
            needs.append(own)
        return dump(needs), reach
