"""What waits, and what of it waits for one person. `policies` says who may decide."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import case
from sqlmodel import col, func, or_, select

from gateway.ledger.documents import load_call
from gateway.ledger.reads.inbox import PENDING
from gateway.ledger.reads.reader import Reader
from gateway.ledger.tables import CallRow, EscalationRow
from policies.access.principals import Principal, Role
from policies.decisions.reviewers import has_voted, why_not_reviewer
from policies.values.json_values import encode_json

MANY, _SAMPLE = 99, 300


@dataclass(frozen=True)
class Waiting:
    """Ids of pending escalations."""

    every: set[str]
    # Those that the person may decide and has not approved. All, for one who only watches.
    mine: set[str]


async def count_waiting(reader: Reader, person: Principal) -> int:
    """For every page's frame. It is exact up to `MANY`, which a sample of a long queue shows."""
    some = await waiting_for(reader, person, _SAMPLE)
    if len(some.every) == _SAMPLE and len(some.mine) <= MANY:
        return len((await waiting_for(reader, person)).mine)
    return len(some.mine)


async def waiting_for(reader: Reader, person: Principal, most: int | None = None) -> Waiting:
    """One call is judged for all that are alike, since thousands may wait."""
    found = Waiting(set(), set())
    if not person.reviews:
        return found
    pending: list[Any] = [EscalationRow.project == reader.project, PENDING]
    if most is not None:
        pending = [
            col(EscalationRow.id).in_(
                select(EscalationRow.id).where(*pending).limit(most).correlate(None)
            )
        ]
    query = (
        select(func.min(col(CallRow.document).collate("C")), func.array_agg(EscalationRow.id))
        .join_from(EscalationRow, CallRow, col(CallRow.id) == EscalationRow.call_id)
        .where(*pending)
        .group_by(*_alike_for(person))
    )
    for document, ids in await reader.session.exec(query):
        call = load_call(document)
        voted = call.escalation is not None and has_voted(call.escalation, person)
        found.every.update(ids)
        if Role.APPROVER not in person.roles or not (voted or why_not_reviewer(call, person)):
            found.mine.update(ids)
    return found


def _alike_for(person: Principal) -> list[Any]:
    """All that the answer depends on. A call that may name the person is like no other."""
    document = col(CallRow.document).collate("C")
    names = (encode_json(name).decode() for name in person.names)
    may_name = or_(
        # Postgres folds only ASCII as Python does.
        func.octet_length(document) != func.length(document),
        *(func.strpos(func.lower(document), name) > 0 for name in names),
    )
    # The risk stands for the tier.
    return [CallRow.tool, EscalationRow.risk, EscalationRow.groups, case((may_name, CallRow.id))]
