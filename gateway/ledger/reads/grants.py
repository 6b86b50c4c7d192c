"""Reading grants."""

from sqlmodel import func, select

from gateway.ledger.documents import load_grant
from gateway.ledger.reads.reader import Reader
from gateway.ledger.tables import GrantRow
from gateway.paging import Page, Paging
from policies.state.grants import Grant


async def find_grant(reader: Reader, grant_id: str) -> Grant:
    return load_grant((await reader.row(GrantRow, "grant", grant_id)).document)


async def live_grants(reader: Reader, paging: Paging) -> Page[Grant]:
    """Those that have neither expired nor been revoked, newest first."""
    query = select(GrantRow).filter_by(project=reader.project)
    page = await paging.fetch(
        reader.session, query.where(GrantRow.expires_at > func.tiergate_now()), GrantRow.id
    )
    return page.map(lambda row: load_grant(row.document))
