"""Finding calls across runs, and erasing those about one thing."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery
from sqlmodel import col

from gateway.api.guards import Visiting
from gateway.api.oversight.erasures import ErasureView
from gateway.api.requests import AnyRequest
from gateway.console import browser
from gateway.console.pages import page, path, unchanged, version_of
from gateway.console.sessions import Form, signed_in
from gateway.ledger.reads.browsing import previews
from gateway.ledger.reads.call_search import CallSearch, ids_of_calls
from gateway.ledger.tables import CallRow
from gateway.operations.erasures import erase, find_erasure
from gateway.paging import Page, Paging
from policies.access.principals import Role
from policies.values.envelope import Status
from policies.values.errors import Invalid

_CALLS = 50


@get("/calls", guards=signed_in())
async def list_calls(
    request: AnyRequest, visit: Visiting, cursor: FromQuery[str | None] = None
) -> Response[str]:
    given = ((name, request.query_params.get(name, "")) for name in CallSearch.__struct_fields__)
    chosen, notice = {name: text.strip() for name, text in given if text.strip()}, {}
    found: Page[Any] = Page([])
    async with visit.reading() as reader:
        try:
            ids, order = await ids_of_calls(reader, visit.caller, CallSearch(**chosen))
            found = await Paging(_CALLS, cursor).fetch(reader.session, ids, order)
        except Invalid as problem:
            notice["notice"] = {"failed": True, "words": str(problem)}
        calls = await previews(reader, col(CallRow.id).in_([row.id for row in found.items]))
    return await page(
        request,
        visit,
        "calls.html",
        calls=sorted(calls, key=lambda call: call.record.id, reverse=True),
        chosen=chosen,
        statuses=sorted(Status),
        may_erase=Role.ADMIN in visit.caller.roles and "label" in chosen and not notice,
        before=cursor and path("calls", **chosen),
        after=found.next_cursor and path("calls", **chosen, cursor=found.next_cursor),
        **notice,
    )


@post("/erasures", guards=signed_in(Role.ADMIN))
async def start_erasure(visit: Visiting, form: Form) -> Response[Any]:
    erasure_id = await erase(visit, form.get("label", ""))
    await find_erasure(visit, erasure_id, wait_seconds=3)
    return browser.redirect(path("erasures", erasure_id))


@get("/erasures/{erasure_id:str}", guards=signed_in(Role.ADMIN))
async def show_erasure(
    request: AnyRequest, visit: Visiting, erasure_id: FromPath[str]
) -> Response[str]:
    erasure = ErasureView.of(await find_erasure(visit, erasure_id))
    if same := unchanged(request, version := version_of(erasure)):
        return same
    return await page(request, visit, "erasure.html", erasure=erasure, version=version)


routes = [list_calls, start_erasure, show_erasure]
