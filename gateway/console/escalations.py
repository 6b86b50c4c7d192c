"""One escalation: all that a person needs in order to decide it, and the decision."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.api.views import EscalationView
from gateway.console.forms import read_form
from gateway.console.pages import act, page, path, unchanged
from gateway.console.sessions import Form, signed_in
from gateway.ledger.reads import browsing
from gateway.operations import decisions
from gateway.operations.decisions import Approve, Decision, Deny, Resolve, Retry
from gateway.operations.visit import Visit
from policies.access.principals import REVIEWERS, Principal, Role
from policies.checks.limits import LIMIT_HOLD
from policies.decisions.reviewers import why_not_reviewer
from policies.state.calls import CallRecord
from policies.values.errors import Conflict, NotFound
from policies.values.names import quoted

# Most tools answer by then, and the page updates itself for those that do not.
_WAIT_SECONDS = 1.5
_DECISIONS: dict[str, type[Decision]] = {
    "approve": Approve,
    "deny": Deny,
    "retry": Retry,
    "resolve": Resolve,
}


@dataclass
class Done:
    """What a run's writes with one tool add up to."""

    calls: int = 0
    unsure: int = 0
    amount: Decimal = Decimal(0)


def may_decide(person: Principal, call: CallRecord) -> bool:
    return why_not_reviewer(call, person) is None


@get("/escalations/{escalation_id:str}", guards=signed_in(*REVIEWERS))
async def show(request: AnyRequest, visit: Visiting, escalation_id: FromPath[str]) -> Response[str]:
    async with visit.reading() as reader:
        stored = await reader.escalation(escalation_id)
        record, view = stored.call.record, EscalationView.of(stored)
        run, _ = await reader.run(record.run_id)
        quarantined = record.tool in await reader.disabled("tool")
        version = f"{view.state} {record.state} {record.review_id} {run.state} {quarantined}"
        if same := unchanged(request, version):
            return same
        effects = [c for c in await browsing.effects(reader, run) if c.record.id != record.id]
        indexes = [step.index for step in view.loop.steps] if view.loop else []
        steps = await browsing.calls_at(reader, run, indexes)
    return await page(
        request,
        visit,
        "escalation.html",
        escalation=view,
        call=stored.call,
        run=run,
        effects=effects[::-1],
        done=_add_up(effects),
        looked_back=browsing.LOOK_BACK if run.calls > browsing.LOOK_BACK else None,
        steps=steps,
        may_decide=may_decide(visit.caller, record),
        held_by_limit=any(code.startswith(LIMIT_HOLD) for code in stored.escalation.holds),
        quarantined=quarantined,
        registered=record.tool in visit.catalog.tools,
        version=version,
    )


@post("/escalations/{escalation_id:str}/{action:str}", guards=signed_in(Role.APPROVER))
async def decide(
    request: AnyRequest,
    visit: Visiting,
    form: Form,
    escalation_id: FromPath[str],
    action: FromPath[str],
) -> Response[Any]:
    deciding = _decide(visit, escalation_id, action, form)
    return await act(request, deciding, path("escalations", escalation_id))


async def _decide(visit: Visit, escalation_id: str, action: str, form: Form) -> None:
    if action not in _DECISIONS:
        raise NotFound(f"There is no action {quoted(action)}")
    asked: Decision = read_form(form, _DECISIONS[action])
    try:
        call = await decisions.decide(visit, escalation_id, asked)
    except Conflict as conflict:
        raise Conflict(f"Your decision was not applied. {conflict}.") from None
    if action in ("approve", "retry") and not call.local:
        await visit.services.watcher.wait(call.id, _WAIT_SECONDS)


def _add_up(effects: list[browsing.CallPreview]) -> dict[str, Done]:
    totals: dict[str, Done] = {}
    for record in (effect.record for effect in effects):
        total = totals.setdefault(record.purse, Done())
        total.calls += 1
        total.unsure += not record.succeeded
        total.amount += record.money.whole if record.money else 0
    return totals


routes = [show, decide]
