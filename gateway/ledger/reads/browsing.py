"""Finding runs, and reading many of a run's calls at once. No query reads a whole run."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import case
from sqlmodel import col, func, or_, select

from gateway.ledger.documents import load_call, load_run
from gateway.ledger.keys import SEALED
from gateway.ledger.reads.reader import Reader
from gateway.ledger.tables import CallRow
from gateway.paging import Page, Paging
from policies.state.calls import CallRecord, CallState, TwinKind
from policies.state.runs import Run
from policies.values.clipping import preview
from policies.values.envelope import Executed
from tool_registry.tables import SwitchRow

# How many of a run's latest calls its chart and its list of effects go back.
LOOK_BACK = 2000
_PREVIEW, _MOST_OPENED = 160, 16_000


@dataclass(frozen=True)
class CallPreview:
    """A call with only the start of its arguments and result, which can each be megabytes."""

    record: CallRecord
    arguments: str
    result: str


@dataclass(frozen=True)
class ListedRun:
    run: Run
    worst_loop: str | None


async def find_runs(reader: Reader, paging: Paging, **filters: str) -> Page[ListedRun]:
    page = await reader.run_rows(paging, **filters)
    return page.map(lambda row: ListedRun(load_run(row.document or ""), row.severity))


async def switches_in_force(reader: Reader) -> set[tuple[str, str]]:
    query = select(SwitchRow.kind, SwitchRow.name).filter_by(project=reader.project)
    return {(kind, name) for kind, name in await reader.session.exec(query)}


async def previews(reader: Reader, *conditions: Any) -> list[CallPreview]:
    query = select(CallRow.document, _start(CallRow.arguments), _start(CallRow.result))
    rows = await reader.session.exec(
        query.where(CallRow.project == reader.project, *conditions).order_by(col(CallRow.index))
    )
    return [
        CallPreview(
            load_call(document), *(preview(reader.key.open(text or ""), _PREVIEW) for text in texts)
        )
        for document, *texts in rows
    ]


async def calls_between(reader: Reader, run: Run, start: int, end: int) -> list[CallPreview]:
    return await previews(reader, CallRow.run_id == run.id, _between(start, end))


async def calls_at(reader: Reader, run: Run, indexes: list[int]) -> list[CallPreview]:
    return await previews(reader, CallRow.run_id == run.id, col(CallRow.index).in_(indexes))


async def latest_records(reader: Reader, run: Run) -> list[CallRecord]:
    query = select(CallRow.document).filter_by(project=reader.project, run_id=run.id)
    query = query.where(_between(run.calls - LOOK_BACK, run.calls)).order_by(col(CallRow.index))
    return [load_call(document) for document in await reader.session.exec(query)]


async def effects(reader: Reader, run: Run) -> list[CallPreview]:
    """The run's latest writes that took effect, or may have."""
    candidates = await previews(
        reader,
        CallRow.run_id == run.id,
        _between(run.calls - LOOK_BACK, run.calls),
        or_(CallRow.standing == TwinKind.SUCCEEDED.value, CallRow.state != CallState.DONE.value),
    )
    return [
        call
        for call in candidates
        if call.record.writes
        and call.record.state is not CallState.APPROVED
        and call.record.envelope().executed is not Executed.NO
    ]


def _between(start: int, end: int) -> Any:
    return col(CallRow.index).between(start, end - 1)


def _start(text: Any) -> Any:
    """A sealed text can only be opened whole, so one that is large is not shown."""
    start = func.substr(text, 1, _PREVIEW + 1)
    whole = case((func.octet_length(text) < _MOST_OPENED, text), else_="…")
    return case((func.starts_with(start, SEALED), whole), else_=start)
