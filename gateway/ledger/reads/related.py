"""What else the ledger knows about the thing that a call is about. Each read follows an index."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from sqlalchemy import union
from sqlmodel import col, select

from gateway.ledger.reads.browsing import CallPreview, previews
from gateway.ledger.reads.reader import Reader
from gateway.ledger.tables import CallRow, EscalationRow
from policies.state.calls import CallRecord, TwinKind
from policies.state.escalations import EscalationState
from policies.values.json_values import decode_stored
from tool_registry.tables import AuditRow

_OF_EACH_KIND = 10


async def related_calls(reader: Reader, call: CallRecord) -> list[CallPreview]:
    """Its latest twins and near twins, and the held calls that share its subject."""
    ids = union(*(query.limit(_OF_EACH_KIND) for query in _searches(call)))
    found = (await reader.session.exec(select(ids.subquery().c[0]))).all()
    return await previews(reader, col(CallRow.id).in_(set(found) - {call.id}))


async def contradiction(reader: Reader, call: CallRecord) -> str | None:
    """The `executed` that came out later. The call does not say, where a person's "yes" stays."""
    if not call.contradicted:
        return None
    query = select(AuditRow.detail).filter_by(
        project=reader.project,
        action="escalation.contradicted",
        target=call.escalation.id if call.escalation else call.id,
    )
    detail = (await reader.session.exec(query.order_by(col(AuditRow.id).desc()).limit(1))).first()
    return str(decode_stored(detail)["executed"]) if detail else "unknown"


def _searches(call: CallRecord) -> Iterator[Any]:
    alike = [{"fingerprint": call.fingerprint}]
    alike += [{"likeness": call.likeness}] if call.likeness else []
    scopes = ({"run_id": call.run_id}, {"agent": call.agent})
    for same, scope, kind in product(alike, scopes, (TwinKind.SUCCEEDED, TwinKind.UNSETTLED)):
        twins = select(CallRow.id).filter_by(project=call.project, standing=kind.value)
        yield twins.filter_by(**same, **scope).order_by(col(CallRow.updated_at).desc())
    for state in EscalationState if call.subject else ():
        held = select(EscalationRow.call_id).filter_by(project=call.project, subject=call.subject)
        yield held.filter_by(state=state.value).order_by(col(EscalationRow.created_at).desc())
