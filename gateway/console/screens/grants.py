"""The grants in force, and revoking one."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console.pages import done, page, path
from gateway.console.sessions import signed_in
from gateway.ledger.reads.grants import live_grants
from gateway.operations.decisions import revoke_grant
from gateway.paging import Paging
from policies.access.principals import REVIEWERS


@get("/grants", guards=signed_in(*REVIEWERS))
async def list_grants(
    request: AnyRequest, visit: Visiting, cursor: FromQuery[str | None] = None
) -> Response[str]:
    async with visit.reading() as reader:
        found = await live_grants(reader, Paging(50, cursor))
    return await page(
        request,
        visit,
        "grants.html",
        grants=found.items,
        before=cursor and path("grants"),
        after=found.next_cursor and path("grants", cursor=found.next_cursor),
    )


@post("/grants/{grant_id:str}/revoke", guards=signed_in(*REVIEWERS))
async def revoke(request: AnyRequest, visit: Visiting, grant_id: FromPath[str]) -> Response[Any]:
    await revoke_grant(visit, grant_id)
    return done(request, "The grant is revoked, from the very next call.", path("grants"))


routes = [list_grants, revoke]
