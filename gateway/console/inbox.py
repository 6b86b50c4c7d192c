"""The inbox: what waits for a person, and denying many at once."""

from hashlib import sha256
from typing import Annotated, Any

from litestar import Response, get, post
from litestar.params import FromQuery, QueryParameter

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console import browser
from gateway.console.escalations import may_decide
from gateway.console.formats import plural
from gateway.console.pages import act, filters, page, path, unchanged
from gateway.console.sessions import Form, signed_in
from gateway.ledger.reads.inbox import entries, now_and_waiting
from gateway.operations.decisions import Deny, decide
from gateway.operations.visit import Visit
from policies.access.principals import Role
from policies.state.escalations import EscalationKind
from policies.values.documents import parse
from policies.values.errors import Conflict, Forbidden, Invalid, NotFound

_PAGE = 50


@get("/", guards=signed_in())
async def inbox(
    request: AnyRequest,
    visit: Visiting,
    decided: FromQuery[bool] = False,
    skip: Annotated[int, QueryParameter(ge=0, le=10**9)] = 0,
) -> Response[Any]:
    if not visit.caller.reviews:
        return browser.redirect(path("runs"))
    chosen = filters(request, "kind", "agent", "tool")
    async with visit.reading() as reader:
        now, waiting = await now_and_waiting(reader)
        found = await entries(reader, pending=not decided, skip=skip, limit=_PAGE + 1, **chosen)
    # With the minute, since the page shows ages.
    shown = [now // 60, waiting, *((e.escalation.id, e.call.record.state) for e in found)]
    version = sha256(repr(shown).encode()).hexdigest()[:16]
    deniable = {
        entry.escalation.id
        for entry in found[:_PAGE]
        if entry.escalation.pending
        and entry.escalation.kind is not EscalationKind.OUTCOME_UNKNOWN
        and may_decide(visit.caller, entry.call.record)
    }
    return unchanged(request, version) or await page(
        request,
        visit,
        "inbox.html",
        entries=found[:_PAGE],
        deniable=deniable,
        decided=decided,
        chosen=chosen,
        kinds=list(EscalationKind),
        before=skip and path(**chosen, decided=decided, skip=max(skip - _PAGE, 0)),
        after=len(found) > _PAGE and path(**chosen, decided=decided, skip=skip + _PAGE),
        version=version,
    )


@post("/deny", guards=signed_in(Role.APPROVER))
async def deny_many(request: AnyRequest, visit: Visiting, form: Form) -> Response[Any]:
    denying = _deny(visit, list(dict.fromkeys(form.getall("id", []))), form.get("reason", ""))
    return await act(request, denying, browser.address(request))


async def _deny(visit: Visit, ids: list[str], reason: str) -> str:
    denial = parse({"reason": reason}, Deny)
    if not ids:
        raise Invalid("Choose the calls to deny")
    refusals = []
    for escalation_id in ids:
        try:
            await decide(visit, escalation_id, denial)
        except (Conflict, Forbidden, NotFound) as refusal:
            refusals.append(str(refusal))
    done = f"Denied {plural(len(ids) - len(refusals), 'call')}."
    if refusals:
        why = ". ".join(dict.fromkeys(refusals))
        raise Conflict(f"{done} {len(refusals)} could not be denied: {why}")
    return done


routes = [inbox, deny_many]
