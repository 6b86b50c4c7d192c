"""Reading and deciding escalations."""

from functools import partial
from typing import Annotated, Any

from litestar import get, post
from litestar.params import FromPath, FromQuery, QueryParameter
from msgspec import Meta, Struct

from gateway.api.bodies import Reasoned
from gateway.api.guards import Visit, Visiting, allow
from gateway.api.requests import AnyRequest, Paged, checked_filters, preferred_wait, read_body
from gateway.api.views import EscalationView
from gateway.escalations.decisions import Ruling
from gateway.paging import Page
from policies.access.principals import REVIEWERS, Role
from policies.lifecycle import reviews
from policies.lifecycle.run_control import Text
from policies.state.escalations import EscalationKind, EscalationState

_READERS = allow(*REVIEWERS)
_DECISION: dict[str, Any] = {
    "guards": allow(Role.APPROVER),
    "status_code": 200,
    "reads_headers": ("Prefer",),
}


class Approve(Reasoned, frozen=True, kw_only=True):
    extra_calls: Annotated[int, Meta(ge=0, le=10**9)] | None = None

    def ruling(self) -> Ruling:
        return partial(reviews.approve, extra_calls=self.extra_calls or 0)


class Deny(Struct, frozen=True, forbid_unknown_fields=True):
    reason: Text

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("reason: say why, since the agent is told")

    def ruling(self) -> Ruling:
        return reviews.deny


class Retry(Reasoned, frozen=True):
    def ruling(self) -> Ruling:
        return reviews.retry


class Resolve(Reasoned, frozen=True, kw_only=True):
    executed: bool

    def ruling(self) -> Ruling:
        return partial(reviews.resolve, executed=self.executed)


Decision = Approve | Deny | Retry | Resolve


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
    """Run the held call once. With `Prefer: wait=SECONDS`, wait for its outcome."""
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
    asked: Decision = await read_body(request, kind)
    async with visit.reading() as reader:
        stored = await reader.escalation(escalation_id)
    await visit.services.decisions.decide(stored, visit.caller, asked.reason, asked.ruling())
    if seconds := preferred_wait(request):
        await visit.services.watcher.wait(stored.call.record.id, seconds)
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
