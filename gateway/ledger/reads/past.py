"""A project's history, for suggestions: a bounded sample, a page at a time.

Only the documents of runs and calls are read, and never arguments, results or lookups.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, BigInteger, Text, literal
from sqlmodel import col, func, select

from gateway.ledger.documents import load_call, load_run
from gateway.ledger.reads.inbox import database_time
from gateway.ledger.reads.reader import Reader
from gateway.ledger.tables import CallRow, RunRow
from policies.state.runs import Run
from policies.state.usage import DAY
from policies.suggestions.past import PastRun
from policies.values.names import IMPLICIT_PREFIX

MOST_RUNS, MOST_CALLS = 2000, 50_000
MOST_IMPLICIT_RUNS, MOST_IMPLICIT_CALLS = 200, 20_000
# The calls in a page, and so the most that is read of an explicit run.
PAGE = 1000
_RUNS_IN_A_PAGE = 100
_IMPLICIT = col(RunRow.id).startswith(IMPLICIT_PREFIX)


class Stretch(NamedTuple):
    """A run's calls from `start` up to `end`."""

    run: Run
    start: int
    end: int
    per_day: float


class Sample(NamedTuple):
    since: float
    stretches: list[Stretch]
    # The period has more.
    is_partial: bool

    def pages(self) -> Iterator[list[Stretch]]:
        page: list[Stretch] = []
        size = 0
        for stretch in self.stretches:
            if size + stretch.end - stretch.start > PAGE or len(page) == _RUNS_IN_A_PAGE:
                yield page
                page, size = [], 0
            page.append(stretch)
            size += stretch.end - stretch.start
        if page:
            yield page


async def draw_sample(reader: Reader, seconds: float) -> Sample:
    now = await database_time(reader)
    since = max(now - seconds, 0)
    opened, all_opened = await _draw(reader, ~_IMPLICIT, RunRow.created_at, since, MOST_RUNS)
    # An implicit run never ends, so it may be far older than its calls.
    used, all_used = await _draw(reader, _IMPLICIT, RunRow.updated_at, since, MOST_IMPLICIT_RUNS)
    # A young project's rates go by its age.
    days = _days(max(min((run.created_at for run in opened + used), default=now), since), now)

    explicit, room = [], MOST_CALLS
    for run in opened:
        if (room := room - min(run.calls, PAGE)) < 0:
            break
        explicit.append(run)
    stretches = []
    for run in filter(lambda run: run.calls, explicit):
        start = max(run.calls - PAGE, 0)
        stands_for = all_opened / len(explicit) * run.calls / (run.calls - start)
        stretches.append(Stretch(run, start, run.calls, stands_for / days))
    partial = len(explicit) < all_opened or len(used) < all_used

    room = MOST_IMPLICIT_CALLS
    for place, run in enumerate(sorted(used, key=lambda run: run.calls)):
        share = min(run.calls, room // (len(used) - place))
        room, start, per_day = room - share, run.calls - share, all_used / len(used) / days
        if start and await _was_made_since(reader, run, start - 1, since):
            # Its latest calls may be one burst, so its rate is that of its whole life.
            per_day = all_used / len(used) * run.calls / share / _days(run.created_at, now)
            partial = True
        for low in range(start, run.calls, PAGE):
            stretches.append(Stretch(run, low, min(low + PAGE, run.calls), per_day))
    return Sample(since, stretches, partial)


async def read_page(reader: Reader, page: list[Stretch], since: float) -> Iterator[PastRun]:
    """Each run is decoded only when it is asked for, so that the work can be spread out."""
    ids = literal([each.run.id for each in page], ARRAY(Text))
    starts = literal([each.start for each in page], ARRAY(BigInteger))
    ends = literal([each.end for each in page], ARRAY(BigInteger))
    wanted = func.unnest(ids, starts, ends).table_valued("id", "low", "high").render_derived()
    query = select(wanted.c.id, wanted.c.low, CallRow.document).where(
        CallRow.project == reader.project,
        CallRow.run_id == wanted.c.id,
        col(CallRow.index).between(wanted.c.low, wanted.c.high - 1),
    )
    found = defaultdict(list)
    for run_id, start, document in await reader.session.exec(query.order_by(col(CallRow.index))):
        found[run_id, start].append(document)

    def decoded() -> Iterator[PastRun]:
        for each in page:
            calls = map(load_call, found[each.run.id, each.start])
            if recent := [call for call in calls if call.created_at >= since]:
                yield PastRun(each.run, recent, each.per_day)

    return decoded()


async def _draw(
    reader: Reader, kind: Any, time: Any, since: float, most: int
) -> tuple[list[Run], int]:
    """Runs from all over the period, and how many it has. A hash draws the same ones each time."""
    among = (RunRow.project == reader.project, kind, time >= datetime.fromtimestamp(since, UTC))
    total = (await reader.session.exec(select(func.count()).where(*among))).one()
    query = select(RunRow.id).where(*among).order_by(func.md5(RunRow.id)).limit(most)
    ids = list(await reader.session.exec(query))
    runs = {}
    for start in range(0, len(ids), _RUNS_IN_A_PAGE):
        some = col(RunRow.id).in_(ids[start : start + _RUNS_IN_A_PAGE])
        documents = select(RunRow.document).filter_by(project=reader.project).where(some)
        for run in map(load_run, filter(None, await reader.session.exec(documents))):
            runs[run.id] = run
    return [runs[run_id] for run_id in ids if run_id in runs], total


async def _was_made_since(reader: Reader, run: Run, index: int, since: float) -> bool:
    query = select(CallRow.document).filter_by(project=reader.project, run_id=run.id, index=index)
    document = (await reader.session.exec(query)).first()
    return document is not None and load_call(document).created_at >= since


def _days(start: float, now: float) -> float:
    """Less than a day counts as one."""
    return max(now - start, DAY) / DAY
