"""The inbox: what waits for a person, and denying many at once."""

from typing import Annotated, Any

from litestar import Response, get, post
from litestar.params import FromQuery, QueryParameter

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console import browser
from gateway.console.pages import done, filters, page, path, unchanged, version_of
from gateway.console.parts.decision_forms import decide_once
from gateway.console.parts.formats import plural
from gateway.console.parts.forms import read_form
from gateway.console.screens.escalations import void_reason
from gateway.console.sessions import Form, signed_in
from gateway.ledger.reads.inbox import database_time, entries
from gateway.ledger.reads.waiting import waiting_for
from gateway.operations.decisions import Deny
from gateway.operations.visit import Visit
from policies.access.principals import PEOPLE, Role
from policies.decisions.reviewers import why_not_reviewer
from policies.state.escalations import EscalationKind
from policies.values.errors import Conflict, Forbidden, Invalid, NotFound

_PAGE = 50
# The page's script names its rows, to learn which have stopped waiting.
_ROWS = "tiergate-rows"


@get("/", guards=signed_in(*PEOPLE))
async def inbox(
    request: AnyRequest,
    visit: Visiting,
    decided: FromQuery[bool] = False,
    every: Annotated[bool, QueryParameter(name="all")] = False,
    skip: Annotated[int, QueryParameter(ge=0, le=10**9)] = 0,
) -> Response[Any]:
    if not visit.caller.reviews:
        return browser.redirect(path("runs" if visit.caller.oversees else "accounts"))
    chosen = filters(request, "kind", "agent", "tool")
    async with visit.reading() as reader:
        now, waiting = await database_time(reader), await waiting_for(reader, visit.caller)
        listed = waiting.every if every or decided else waiting.mine
        among = None if listed == waiting.every else listed
        found = await entries(
            reader, pending=not decided, among=among, skip=skip, limit=_PAGE + 1, **chosen
        )
    gone = [] if decided else sorted(set(request.headers.get(_ROWS, "").split()) - listed)
    askable = [
        (entry.escalation.id, entry.call.record)
        for entry in found[:_PAGE]
        if entry.escalation.pending and entry.escalation.kind is not EscalationKind.OUTCOME_UNKNOWN
    ]
    void = [name for name, call in askable if void_reason(visit, call)]
    counts = len(waiting.mine), len(waiting.every)
    # With the minute, since the page shows ages.
    version = version_of(now // 60, counts, gone, void, [entry.call.record for entry in found])
    view: dict[str, Any] = {**chosen, "decided": decided, "all": every}
    return unchanged(request, version) or await page(
        request,
        visit,
        "inbox.html",
        entries=found[:_PAGE],
        deniable={name for name, call in askable if not why_not_reviewer(call, visit.caller)},
        void=void,
        gone=gone,
        waiting=len(waiting.mine),
        for_others=len(waiting.every - waiting.mine),
        decided=decided,
        every=every,
        chosen=chosen,
        kinds=list(EscalationKind),
        before=skip and path(**view, skip=max(skip - _PAGE, 0)),
        after=len(found) > _PAGE and path(**view, skip=skip + _PAGE),
        version=version,
    )


@post("/deny", guards=signed_in(Role.APPROVER))
async def deny_many(request: AnyRequest, visit: Visiting, form: Form) -> Response[Any]:
    ids = list(dict.fromkeys(form.getall("id", [])))
    try:
        reason = read_form(form, Deny).reason
    except Invalid as refusal:
        return await _not_denied(request, visit, form, f"{refusal}.", dict.fromkeys(ids, ""))
    if not ids:
        return await _not_denied(request, visit, form, "Choose the calls to deny.", {})
    refusals = {}
    for escalation_id in ids:
        try:
            await decide_once(visit, escalation_id, "deny", {"reason": reason})
        except (Conflict, Forbidden, NotFound) as refusal:
            refusals[escalation_id] = f"{refusal}."
    words = f"Denied {plural(len(ids) - len(refusals), 'call')}."
    if not refusals:
        return done(request, words, browser.address(request))
    words += f" {len(refusals)} could not be denied."
    return await _not_denied(request, visit, form, words, refusals)


async def _not_denied(
    request: AnyRequest, visit: Visit, form: Form, words: str, refusals: dict[str, str]
) -> Response[str]:
    """Each call comes with why it was refused, or with nothing if it has yet to be tried."""
    among = set(filter(str.isprintable, refusals))
    async with visit.reading() as reader:
        found = await entries(reader, pending=None, among=among, limit=len(among))
    notice = {"failed": True, "words": words}
    return await page(
        request, visit, "not_denied.html", entries=found, why=refusals, typed=form, notice=notice
    )


routes = [inbox, deny_many]
