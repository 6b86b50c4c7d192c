"""The newest of a project's history, for suggestions. It is read in pages, and only so much."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ARRAY, BigInteger, Text, literal
from sqlmodel import col, func, select

from gateway.ledger.documents import load_call, load_run
from gateway.ledger.reads.inbox import database_time
from gateway.ledger.reads.reader import Reader
from gateway.ledger.tables import CallRow, RunRow
from policies.state.calls import CallRecord
from policies.state.runs import Run
from policies.state.usage import DAY
from policies.suggestions.past import Past, PastRun
from policies.values.names import IMPLICIT_PREFIX

MOST_RUNS, MOST_IMPLICIT_RUNS = 2000, 200
MOST_CALLS, MOST_IMPLICIT_CALLS, MOST_OF_A_RUN = 40_000, 10_000, 1000
# Other requests get a turn between pages.
_PAGE = 500
_IMPLICIT = col(RunRow.id).startswith(IMPLICIT_PREFIX)

# A run, and the first of its calls to read.
_Wanted = list[tuple[Run, int]]


async def read_past(reader: Reader, seconds: float) -> Past:
    now = await database_time(reader)
    since = max(now - seconds, 0)
    opened = await _runs(reader, ~_IMPLICIT, RunRow.created_at, since, MOST_RUNS + 1)
    # An implicit run never ends, so it may be far older than its calls.
    used = await _runs(reader, _IMPLICIT, RunRow.updated_at, since, MOST_IMPLICIT_RUNS + 1)
    explicit = _within(opened[:MOST_RUNS], MOST_OF_A_RUN, MOST_CALLS)
    share = MOST_IMPLICIT_CALLS // max(len(used[:MOST_IMPLICIT_RUNS]), 1)
    implicit = _within(used[:MOST_IMPLICIT_RUNS], share, MOST_IMPLICIT_CALLS)
    calls = await _calls(reader, explicit + implicit)

    # A young project's rates go by its age. Less than a day of it counts as one.
    times = [call.created_at for found in calls.values() for call in found[:1]]
    whole_days = max(now - max(min(times, default=now), since), DAY) / DAY
    lacks_runs = len(explicit) < len(opened)
    explicit_days = _days(explicit[-1][0].created_at, now) if lacks_runs else whole_days
    sampled, runs = lacks_runs or len(implicit) < len(used), []
    for run, start in explicit + implicit:
        found = [call for call in calls[run.id] if call.created_at >= since]
        lacks_calls = start > 0 and len(found) == run.calls - start
        sampled |= lacks_calls
        days = _days(found[0].created_at, now) if lacks_calls else whole_days
        if found:
            runs.append(PastRun(run, found, days if run.implicit else explicit_days))
    return Past(runs, sampled)


def _days(start: float, now: float) -> float:
    return max(now - start, 1) / DAY


async def _runs(reader: Reader, kind: Any, by: Any, since: float, most: int) -> list[Run]:
    query = select(RunRow.document).filter_by(project=reader.project)
    query = query.where(kind, by >= datetime.fromtimestamp(since, UTC))
    rows = await reader.session.exec(query.order_by(by.desc()).limit(most))
    return [load_run(document) for document in rows if document]


def _within(runs: list[Run], of_each: int, in_all: int) -> _Wanted:
    wanted = []
    for run in runs:
        if (in_all := in_all - min(run.calls, of_each)) < 0:
            break
        wanted.append((run, max(run.calls - of_each, 0)))
    return wanted


async def _calls(reader: Reader, wanted: _Wanted) -> defaultdict[str, list[CallRecord]]:
    found = defaultdict(list)
    for page in _pages(wanted):
        ids, starts, ends = zip(*page, strict=True)
        numbers = (literal(list(each), ARRAY(BigInteger)) for each in (starts, ends))
        table = func.unnest(literal(list(ids), ARRAY(Text)), *numbers)
        stretch = table.table_valued("run_id", "low", "high").render_derived()
        query = select(CallRow.document).where(
            CallRow.project == reader.project,
            CallRow.run_id == stretch.c.run_id,
            col(CallRow.index).between(stretch.c.low, stretch.c.high),
        )
        for document in await reader.session.exec(query.order_by(col(CallRow.index))):
            call = load_call(document)
            found[call.run_id].append(call)
    return found


def _pages(wanted: _Wanted) -> Iterator[list[tuple[str, int, int]]]:
    """Stretches of calls, each as its run, its first index and its last."""
    page, size = [], 0
    for run, start in wanted:
        for low in range(start, run.calls, _PAGE):
            end = min(low + _PAGE, run.calls)
            page.append((run.id, low, end - 1))
            if (size := size + end - low) >= _PAGE:
                yield page
                page, size = [], 0
    if page:
        yield page
