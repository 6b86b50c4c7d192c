"""One transaction for many steps: lock, read, decide each in turn, write."""

from collections.abc import Sequence
from typing import Any

import msgspec
import structlog
from asyncpg.pool import PoolConnectionProxy

from gateway.ledger.documents import (
    naming,
)
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.keys import LedgerKey
from gateway.ledger.queries import SQL
from gateway.ledger.rows import LockedRows, columns, write
from gateway.telemetry import metrics
from policies.state.books import WHOLE_PROJECT, Step
from policies.state.notices import Topic

_READ_MORE = SQL["read"] + SQL["read_more"]
_READ_ALL = _READ_MORE + SQL["read_alike"]
log = structlog.get_logger()


async def run_batch(
    connection: "PoolConnectionProxy[Any]", steps: list[Step[Any]], key: LedgerKey
) -> list[Any]:
    """Each step's result, or the refusal that it raised. The caller ends the transaction."""
    counters = {(step.project, step.agent) for step in steps}
    counters |= {(step.project, WHOLE_PROJECT) for step in steps if step.capped}
    agents = columns(sorted(counters), 2)
    # Reversed, so that of several who name a new run, the first owns it.
    owners = {(step.project, step.run_id): step.agent for step in reversed(steps)}
    runs = columns(sorted((*run, owner) for run, owner in owners.items()), 3)

    await connection.execute(SQL["begin"])
    await connection.execute(SQL["lock"], *agents, *runs)
    calls = columns([(s.project, s.run_id, s.call_id) for s in steps if s.call_id], 3)
    more = _more_to_read([step for step in steps if step.tool is not None])
    alike = _alike_to_read(steps)
    query = _READ_ALL if alike else _READ_MORE if more else SQL["read"]
    rows = await connection.fetch(query, *agents, *runs[:2], *calls, *more, *alike)
    try:
        books = LockedRows(rows)
    except msgspec.ValidationError as error:
        log.warning("stored by a later release", cause=str(error))
        raise LedgerUnavailable from None
    # Last, since calls of every agent may want the same one.
    if keys := {count.key for step in steps if step.meaning for count in step.meaning.counts}:
        totals = await connection.fetch(SQL["lock_totals"], [*keys], books.now)
        books.stored_totals = {row["key"]: row["used"] for row in totals}
        books.totals |= books.stored_totals
    results = [books.result_of(step) for step in steps]
    await write(connection, books, key)
    for notice in books.changes.notices:
        metrics.CONTRADICTIONS.inc(notice.topic is Topic.RESOLUTION_CONTRADICTED)
    return results


def _more_to_read(steps: list[Step[Any]]) -> list[Sequence[Any]]:
    if not steps:
        return []
    switches = {(s.project, *switch) for s in steps for switch in s.switches.items()}
    twins = {
        (s.project, s.agent, s.run_id, fingerprint, naming(s.person), s.any_age)
        for s in steps
        if s.fingerprint
        for fingerprint in (s.fingerprint, *s.erased_as)
    }
    keys = {(s.project, s.agent, k) for s in steps if s.key for k in (s.key, s.erased_key) if k}
    return [
        *columns(switches, 3),
        *columns(keys, 3),
        *columns(twins, 6),
        *columns({(s.project, holder, s.tool) for s in steps for holder in s.holders}, 3),
    ]


def _alike_to_read(steps: list[Step[Any]]) -> list[Sequence[Any]]:
    wanted = {
        (
            *(s.project, s.agent, s.run_id, naming(s.person), s.fingerprint),
            *(meaning.likeness, meaning.subject, bool(meaning.labels)),
        )
        for s in steps
        if (meaning := s.meaning) and (meaning.likeness or meaning.subject)
    }
    return columns(wanted, 8) if wanted else []
