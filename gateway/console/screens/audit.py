"""Searching and exporting the audit log."""

from collections.abc import AsyncIterator

from litestar import Response, get
from litestar.params import FromQuery
from litestar.response import Stream

from gateway.api.guards import Visiting
from gateway.api.oversight.audit import AuditEntry
from gateway.api.requests import AnyRequest
from gateway.console import browser
from gateway.console.pages import filters, page, path
from gateway.console.sessions import signed_in
from gateway.ledger.reads.audit_search import search_audit
from gateway.paging import Paging
from policies.access.principals import Role
from policies.values.json_values import decode_stored, encode_json

_FILTERS = ("q", "actor", "action", "target")


@get("/audit", guards=signed_in(Role.ADMIN))
async def show_audit(
    request: AnyRequest, visit: Visiting, cursor: FromQuery[str | None] = None
) -> Response[str]:
    chosen = filters(request, *_FILTERS)
    async with visit.reading() as reader:
        found = await search_audit(reader, Paging(50, cursor), **chosen)
    return await page(
        request,
        visit,
        "audit.html",
        entries=[(row, decode_stored(row.detail)) for row in found.items],
        chosen=chosen,
        before=cursor and path("audit", **chosen),
        after=found.next_cursor and path("audit", **chosen, cursor=found.next_cursor),
    )


@get("/audit/export", guards=signed_in(Role.ADMIN))
async def export_audit(request: AnyRequest, visit: Visiting) -> Stream:
    """Every entry that the search finds, as the API shows it."""
    chosen = filters(request, *_FILTERS)

    async def lines() -> AsyncIterator[bytes]:
        async for rows in visit.pages(lambda reader, at: search_audit(reader, at, **chosen), 500):
            yield b"".join(encode_json(AuditEntry.of(row)) + b"\n" for row in rows)

    return browser.download(lines(), "audit.jsonl")


routes = [show_audit, export_audit]
