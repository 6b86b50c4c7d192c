"""One transaction for many steps: get their rows, decide each in turn, and write.

The rows are locked and read, or else remembered. Then the write itself checks that reading would
have given just the same, and the whole transaction is that one statement.
"""

from collections.abc import Iterator
from typing import Any

import asyncpg
import msgspec
import structlog

from gateway.database.connection import DATABASE_ERRORS
from gateway.ledger.connections import Connection
from gateway.ledger.documents import dump, naming
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.keys import LedgerKey
from gateway.ledger.queries import SQL
from gateway.ledger.remembered import Remembered
from gateway.ledger.rows import StoredBooks
from gateway.ledger.writes import Writes, columns
from gateway.telemetry import metrics
from policies.state.books import WHOLE_PROJECT, Step
from policies.state.notices import Topic

_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED;"
_BEGIN_WITH_SETTINGS = _BEGIN + SQL["settings"].replace("SET ", "SET LOCAL ")
# For steps that only settle, for those with a tool, and for those that may have near twins.
_PARTS = [SQL[name] for name in ("read_followed", "read_more", "read_alike")]
_RELATED = ["".join(_PARTS[:count]) for count in (1, 2, 3)]
_READ = [SQL["steps"] + SQL["read"] + related for related in _RELATED]
_WRITE = "WITH guard AS (SELECT $1::json)" + SQL["new_rows"] + SQL["write"]
_GUARDED_WRITE = [
    SQL["steps"] + SQL["new_rows"] + SQL["guard"].replace("{related}", related) + SQL["write"]
    for related in _RELATED
]
log = structlog.get_logger()


class Batch:
    def __init__(self, steps: list[Step[Any]], key: LedgerKey, remembered: Remembered) -> None:
        self._steps, self._key, self._remembered = steps, key, remembered
        # A commit has been sent, and its answer has not come.
        self.in_doubt = False

    async def commit(self, connection: Connection, *, is_set: bool) -> list[Any]:
        """Each step's result, or its refusal. `is_set` if the session has `settings`."""
        if is_set and self._remembered.suffices_for(self._steps):
            results = await self._from_memory(connection)
            self._remembered.note(missed=results is None)
            metrics.SHORTCUTS["missed" if results is None else "taken",].inc()
            if results is not None:
                return results
        await connection.execute(_BEGIN if is_set else _BEGIN_WITH_SETTINGS)
        return await self._under_locks(connection)

    async def _under_locks(self, connection: Connection) -> list[Any]:
        steps, books = self._steps, StoredBooks()
        counters = {(step.project, step.agent) for step in steps}
        counters |= {(step.project, WHOLE_PROJECT) for step in steps if step.capped}
        agents = columns(sorted(counters), 2)
        # Reversed, so that of several who name a new run, the first owns it.
        owners = {(step.project, step.run_id): step.agent for step in reversed(steps)}
        runs = columns(sorted((*run, owner) for run, owner in owners.items()), 3)
        needs, parts = self._needs(books)

        await connection.execute(SQL["lock"], *agents, *runs)
        rows = await connection.fetch(_READ[parts], needs, *agents, *runs[:2])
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
        results = [books.result_of(step) for step in steps]
        writes = Writes(books, self._key)
        ((version, *_),) = await connection.fetch(_WRITE, None, *writes.usual())
        for query, arguments in writes.others():
            await connection.executemany(SQL[query], arguments)
        self.in_doubt = True
        await connection.execute("COMMIT")
        # A step such as a run's extension has that run in its result.
        writes.remember(self._remembered, version, is_shared=True)
        for notice in books.changes.notices:
            metrics.CONTRADICTIONS.inc(notice.topic is Topic.RESOLUTION_CONTRADICTED)
        return results

    async def _from_memory(self, connection: Connection) -> list[Any] | None:
        """None if nothing was written, and the rows have to be read after all."""
        books = StoredBooks()
        books.recall(self._steps, self._remembered)
        results = [books.result_of(step) for step in self._steps]
        writes, (needs, parts) = Writes(books, self._key), self._needs(books)
        if writes.others():
            return None
        self.in_doubt = True
        try:
            rows = await connection.fetch(_GUARDED_WRITE[parts], needs, *writes.usual(), books.now)
        except asyncpg.PostgresError as error:
            if isinstance(error, DATABASE_ERRORS):
                raise
            rows = []
        self.in_doubt = False
        for version, now, _ in rows:
            self._remembered.saw_time(now)
            writes.remember(self._remembered, version, is_shared=False)
        return results if rows else None

    def _needs(self, books: StoredBooks) -> tuple[str, int]:
        """For `steps`, and which of `_RELATED` covers them."""
        needs = [need for step in self._steps for need in _needs_of(step, books)]
        is_alike = any("likeness" in need for need in needs)
        return dump(needs), 2 if is_alike else any("tool" in need for need in needs)


def _needs_of(step: Step[Any], books: StoredBooks) -> Iterator[dict[str, Any]]:
    own: dict[str, Any] = {"project": step.project, "agent": step.agent, "run_id": step.run_id}
    if step.tool is not None:
        own |= {"person": naming(step.person), "any_age": step.any_age}
        yield from (own | {"tool": None, "fingerprint": each} for each in step.erased_as)
        if step.key and step.erased_key:
            yield own | {"key": step.erased_key}
        own |= {"tool": step.tool, "key": step.key, "fingerprint": step.fingerprint}
    if (meaning := step.meaning) and (meaning.likeness or meaning.subject):
        own |= {"likeness": meaning.likeness, "subject": meaning.subject}
        own["labelled"] = bool(meaning.labels)
    version, revision = books.call_versions.get(step.call_id), step.revision
    # The one that it was decided by, which for a stale step is not its own.
    revision = books.revisions.get(step.project) if revision is not None else None
    yield own | {"call_id": step.call_id, "call_version": version, "revision": revision}
