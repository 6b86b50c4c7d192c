"""Searching the audit log."""

from sqlmodel import col, select

from gateway.ledger.reads.reader import Reader
from gateway.paging import Page, Paging
from tool_registry.tables import AuditRow


async def search_audit(reader: Reader, paging: Paging, q: str = "", **exact: str) -> Page[AuditRow]:
    """Newest first. Each word of `q` must be somewhere in the entry, in any letter case."""
    query = select(AuditRow).filter_by(project=reader.project, **exact)
    entry = col(AuditRow.actor) + " " + AuditRow.action + " " + AuditRow.target + " "
    for word in q.split():
        query = query.where((entry + AuditRow.detail).icontains(word, autoescape=True))
    return await paging.fetch(reader.session, query, AuditRow.id)
