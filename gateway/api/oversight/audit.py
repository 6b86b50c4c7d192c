"""The audit log."""

from datetime import datetime
from typing import Any

from litestar import get
from litestar.params import FromQuery
from msgspec import Raw, Struct

from gateway.api.guards import Visiting, allow
from gateway.api.requests import Paged, checked_filters
from gateway.ledger.reads import audit_search
from gateway.paging import Page
from policies.access.principals import Role


class AuditEntry(Struct):
    id: int
    at: datetime
    actor: str
    action: str
    target: str
    detail: Any

    @classmethod
    def of(cls, row: Any) -> "AuditEntry":
        return cls(row.id, row.created_at, row.actor, row.action, row.target, Raw(row.detail))


@get("/v1/audit", guards=allow(Role.ADMIN))
async def list_audit(
    visit: Visiting,
    paging: Paged,
    actor: FromQuery[str | None] = None,
    action: FromQuery[str | None] = None,
    target: FromQuery[str | None] = None,
) -> Page[AuditEntry]:
    """Decisions by people, and changes to tools and policy, newest first."""
    filters = checked_filters(actor=actor, action=action, target=target)
    async with visit.reading() as reader:
        page = await audit_search.list_audit(reader, paging, **filters)
    return page.map(AuditEntry.of)


routes = [list_audit]
