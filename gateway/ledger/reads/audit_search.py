"""Reading the audit log, with each entry's free text put back in."""

from typing import Any

from sqlalchemy import func
from sqlmodel import col, select

from gateway.ledger.reads.reader import Reader
from gateway.paging import Page, Paging
from policies.values.json_values import encode_json
from tool_registry.tables import AuditRow, AuditTextRow

_DETAIL = func.coalesce(AuditTextRow.detail, AuditRow.detail)
_NAMES = (AuditRow.actor, AuditRow.action, AuditRow.target)


async def list_audit(reader: Reader, paging: Paging, **exact: str) -> Page[Any]:
    return await _entries(reader, paging, *(getattr(AuditRow, n) == v for n, v in exact.items()))


async def search_audit(reader: Reader, paging: Paging, q: str = "", **names: str) -> Page[Any]:
    """In any letter case. Each word of `q` must be somewhere in the entry."""
    conditions = [_lowered(getattr(AuditRow, n), v) == _lower(v) for n, v in names.items()]
    entry = _lowered(func.concat_ws(" ", *_NAMES, _DETAIL), q)
    for word in q.split():
        in_json = encode_json(word).decode()[1:-1]
        conditions.append(func.strpos(entry, _lower(in_json)) > 0)
    return await _entries(reader, paging, *conditions)


async def _entries(reader: Reader, paging: Paging, *conditions: Any) -> Page[Any]:
    """Newest first."""
    columns: Any = (AuditRow.id, AuditRow.created_at, *_NAMES, _DETAIL.label("detail"))
    query = select(*columns).outerjoin(AuditTextRow, col(AuditTextRow.id) == AuditRow.id)
    query = query.where(AuditRow.project == reader.project, *conditions)
    return await paging.fetch(reader.session, query, AuditRow.id)


def _lower(text: str) -> str:
    """Letter by letter, as `_lowered` does it."""
    return "".join(letter.upper()[0].lower()[0] if letter != "ß" else letter for letter in text)


def _lowered(text: Any, sought: str) -> Any:
    """A database in the C locale lowers only ASCII, so the other letters sought are named."""
    lowered = func.lower(text.collate("C"))
    letters = [form for letter in sought for form in (letter, letter.upper(), _lower(letter))]
    others = "".join(form for form in letters if len(form) == 1 and not form.isascii())
    return func.translate(lowered, others, _lower(others)) if others else lowered
