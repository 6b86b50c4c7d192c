"""The audit log."""

from datetime import datetime
from typing import Any

from litestar import get
from litestar.params import FromQuery
from msgspec import Raw, Struct
from sqlmodel import select

from gateway.api.guards import Visiting, allow
from gateway.api.requests import Paged, checked_filters
from gateway.paging import Page
from policies.access.principals import Role
from tool_registry.tables import AuditRow


class AuditEntry(Struct):
    id: int
    at: datetime
    actor: str
    action: str
    target: str
    detail: Any

    @classmethod
    def of(cls, row: AuditRow) -> "AuditEntry":
        return cls(row.id or 0, row.created_at, row.actor, row.action, row.target, Raw(row.detail))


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
    query = select(AuditRow).filter_by(project=visit.caller.project, **filters)
    async with visit.reading() as reader:
        page = await paging.fetch(reader.session, query, AuditRow.id)
    return page.map(AuditEntry.of)


routes = [list_audit]
