"""Reading and deciding escalations."""

from typing import Annotated, Any

from litestar import get, post
from litestar.params import FromPath, FromQuery, QueryParameter

from gateway.api.guards import Visiting, allow
from gateway.api.requests import AnyRequest, Paged, checked_filters, preferred_wait, read_body
from gateway.api.views import EscalationView
from gateway.operations.decisions import (
    Approve,
    Decision,
    Deny,
    Resolve,
    Retry,
    await_outcome,
    decide,
)
from gateway.operations.visit import Visit
from gateway.paging import Page
from policies.access.principals import REVIEWERS, Role
from policies.state.escalations import EscalationKind, EscalationState

_READERS = allow(*REVIEWERS)
_DECISION: dict[str, Any] = {
    "guards": allow(Role.APPROVER),
    "status_code": 200,
    "reads_headers": ("Prefer",),
}


@get("/v1/escalations", guards=_READERS)
async def list_escalations(
    visit: Visiting,
    paging: Paged,
    in_state: Annotated[EscalationState | None, QueryParameter(name="state")] = None,
    kind: FromQuery[EscalationKind | None] = None,
    run_id: FromQuery[str | None] = None,
) -> Page[EscalationView]:
    """Newest first, or oldest first with `state=pending`."""
    filters = checked_filters(state=in_state, kind=kind, run_id=run_id)
    async with visit.reading() as reader:
        return (await reader.escalations(paging, **filters)).map(EscalationView.of)


@get("/v1/escalations/{escalation_id:str}", guards=_READERS)
async def get_escalation(visit: Visiting, escalation_id: FromPath[str]) -> EscalationView:
    """The exact call, why it was held, and its outcome once there is one."""
    return await _view(visit, escalation_id)


@post("/v1/escalations/{escalation_id:str}/approve", body=Approve, **_DECISION)
async def approve_escalation(
    request: AnyRequest, visit: Visiting, escalation_id: FromPath[str]
) -> EscalationView:
    """Vote for the held call, perhaps with an edit or a grant. It runs once all votes are in.

    With `Prefer: wait=SECONDS`, wait for its outcome.
    """
    return await _decide(request, visit, escalation_id, Approve)


@post("/v1/escalations/{escalation_id:str}/deny", body=Deny, **_DECISION)
async def deny_escalation(
    request: AnyRequest, visit: Visiting, escalation_id: FromPath[str]
) -> EscalationView:
    """Refuse the held call. The agent is told the reason."""
    return await _decide(request, visit, escalation_id, Deny)


@post("/v1/escalations/{escalation_id:str}/retry", body=Retry, **_DECISION)
async def retry_escalation(
    request: AnyRequest, visit: Visiting, escalation_id: FromPath[str]
) -> EscalationView:
    """Run once more an approved call that failed with `executed: no`."""
    return await _decide(request, visit, escalation_id, Retry)


@post("/v1/escalations/{escalation_id:str}/resolve", body=Resolve, **_DECISION)
async def resolve_escalation(
    request: AnyRequest, visit: Visiting, escalation_id: FromPath[str]
) -> EscalationView:
    """Settle an unknown outcome, after checking with the upstream."""
    return await _decide(request, visit, escalation_id, Resolve)


async def _decide(
    request: AnyRequest, visit: Visit, escalation_id: str, kind: type[Decision]
) -> EscalationView:
    call = await decide(visit, escalation_id, await read_body(request, kind))
    if seconds := preferred_wait(request):
        await await_outcome(visit, call, seconds)
    return await _view(visit, escalation_id)


async def _view(visit: Visit, escalation_id: str) -> EscalationView:
    async with visit.reading() as reader:
        return EscalationView.of(await reader.escalation(escalation_id))


routes = [
    list_escalations,
    get_escalation,
    approve_escalation,
    deny_escalation,
    retry_escalation,
    resolve_escalation,
]
