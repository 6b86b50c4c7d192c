"""People's own accounts at upstreams. One is connected in the console."""

from datetime import datetime

from litestar import delete, get
from litestar.params import FromPath
from msgspec import Struct

from gateway.api.guards import Visiting, allow
from gateway.api.requests import Paged
from gateway.ledger.tables import AccountRow
from gateway.operations import accounts
from gateway.paging import Page
from policies.access.principals import PEOPLE


class Account(Struct):
    id: str
    person: str
    upstream: str
    created_at: datetime


@get("/v1/accounts", guards=allow(*PEOPLE))
async def list_accounts(visit: Visiting, paging: Paged) -> Page[Account]:
    """Your own connected accounts, or for an admin everyone's."""
    async with visit.reading() as reader:
        page = await paging.fetch(reader.session, accounts.in_reach(visit), AccountRow.id)
    return page.map(lambda row: Account(row.id, row.person, row.upstream, row.created_at))


@delete("/v1/accounts/{account_id:str}", guards=allow(*PEOPLE))
async def delete_account(visit: Visiting, account_id: FromPath[str]) -> None:
    """Disconnect an account, from the very next call."""
    await accounts.disconnect(visit, account_id)


routes = [list_accounts, delete_account]
