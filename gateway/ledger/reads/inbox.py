"""Escalations in the order in which a person should take them."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ARRAY, Text, literal
from sqlmodel import col, func, select

from gateway.ledger.documents import load_escalation
from gateway.ledger.reads.browsing import CallPreview, previews
from gateway.ledger.reads.reader import Reader
from gateway.ledger.tables import CallRow, EscalationRow
from policies.state.escalations import Escalation, EscalationState

PENDING = col(EscalationRow.state) == EscalationState.PENDING.value
_RISKIEST = (col(EscalationRow.risk).desc(), col(EscalationRow.created_at), col(EscalationRow.id))
_NEWEST = (col(EscalationRow.decided_at).desc(), col(EscalationRow.id).desc())


@dataclass(frozen=True)
class Entry:
    escalation: Escalation
    call: CallPreview


async def database_time(reader: Reader) -> float:
    return float((await reader.session.exec(select(func.tiergate_now()))).one().timestamp())


async def entries(
    reader: Reader,
    *,
    pending: bool | None,
    among: set[str] | None = None,
    skip: int = 0,
    limit: int,
    kind: str | None = None,
    run_id: str | None = None,
    **of_call: str,
) -> list[Entry]:
    """Pending ones come riskiest and oldest first, and decided ones by their latest decision."""
    query: Any = select(EscalationRow).filter_by(project=reader.project)
    if among is not None:
        ids = select(func.unnest(literal(list(among), ARRAY(Text))))
        query = query.where(col(EscalationRow.id).in_(ids))
    if kind:
        query = query.filter_by(kind=kind)
    if run_id:
        query = query.filter_by(run_id=run_id)
    if of_call:
        query = query.join(CallRow, col(CallRow.id) == EscalationRow.call_id).filter_by(**of_call)
    if pending is not None:
        query = query.where(PENDING if pending else ~PENDING)
    query = query.order_by(*(_RISKIEST if pending else _NEWEST)).offset(skip).limit(limit)
    rows = (await reader.session.exec(query)).all()
    found = await previews(reader, col(CallRow.id).in_([row.call_id for row in rows]))
    calls = {call.record.id: call for call in found}
    return [Entry(load_escalation(row.document), calls[row.call_id]) for row in rows]
