"""One escalation: all that a person needs in order to decide it, and the decision."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.api.views import EscalationView
from gateway.console import browser
from gateway.console.pages import done, page, path, unchanged, version_of
from gateway.console.parts import evidence
from gateway.console.parts.decision_forms import decide_once
from gateway.console.parts.forms import in_plain_words
from gateway.console.sessions import Form, signed_in
from gateway.ledger.reads.browsing import LOOK_BACK
from gateway.ledger.reads.related import contradiction
from gateway.operations.visit import Visit
from policies.access.principals import REVIEWERS, Role
from policies.checks.limits import LIMIT_HOLD
from policies.checks.rules import RULE_HOLD
from policies.config.rules import OF_POLICY
from policies.decisions.reviewers import has_voted, why_not_reviewer, why_void
from policies.state.calls import CallRecord, CallState
from policies.values.errors import Conflict, Invalid, TooLarge

# Most tools answer by then, and the page updates itself for those that do not.
_WAIT_SECONDS = 1.5
# Longer arguments are edited through the API.
_MOST_EDITED = 20_000


def void_reason(visit: Visit, call: CallRecord) -> str | None:
    if visit.catalog.needs_newer_gateway(call.tool):
        return None
    return why_void(call, visit.catalog.tool_of(call))


@get("/escalations/{escalation_id:str}", guards=signed_in(*REVIEWERS))
async def show(request: AnyRequest, visit: Visiting, escalation_id: FromPath[str]) -> Response[str]:
    return await _page(request, visit, escalation_id)


@post("/escalations/{escalation_id:str}/{action:str}", guards=signed_in(Role.APPROVER))
async def decide(
    request: AnyRequest,
    visit: Visiting,
    form: Form,
    escalation_id: FromPath[str],
    action: FromPath[str],
) -> Response[Any]:
    here = path("escalations", escalation_id, back=browser.way_back(request))
    try:
        call = await decide_once(visit, escalation_id, action, form)
    except (Conflict, Invalid, TooLarge) as refusal:
        # Answered in place, since a redirect would lose what was typed.
        words = f"Your decision was not applied. {in_plain_words(refusal).rstrip('.')}."
        notice = {"failed": True, "words": words}
        return await _page(request, visit, escalation_id, here=here, typed=form, notice=notice)
    if call.state is CallState.HELD:
        return done(request, "Your approval is recorded. The call still waits for others.", here)
    if action in ("approve", "retry") and not call.local:
        await visit.services.watcher.wait(call.id, _WAIT_SECONDS)
    return browser.redirect(here)


async def _page(
    request: AnyRequest, visit: Visit, escalation_id: str, **refused: Any
) -> Response[str]:
    async with visit.reading() as reader:
        stored = await reader.escalation(escalation_id)
        call, record, view = stored.call, stored.call.record, EscalationView.of(stored)
        run, _ = await reader.run(record.run_id)
        standing = {
            "quarantined": record.tool in await reader.disabled("tool"),
            "agent_disabled": record.agent in await reader.disabled("agent"),
            "void": void_reason(visit, record),
        }
        version = version_of(record, run.state, standing)
        if same := unchanged(request, version):
            return same
        found = await evidence.gather(reader, view, record, run)
        truth = await contradiction(reader, record)
    return await page(
        request,
        visit,
        "escalation.html",
        escalation=view,
        call=call,
        run=run,
        evidence=found,
        truth=truth,
        looked_back=LOOK_BACK if run.calls > LOOK_BACK else None,
        barred=why_not_reviewer(record, visit.caller),
        voted=has_voted(stored.escalation, visit.caller),
        grantable=bool(stored.escalation.grantable),
        editable=not record.local and len(call.arguments) <= _MOST_EDITED,
        held_by_limit=any(code.startswith(LIMIT_HOLD) for code in stored.escalation.holds),
        conditions=_conditions(visit, record, stored.escalation.holds),
        registered=visit.catalog.can_switch(record.tool),
        version=version,
        **standing,
        **refused,
    )


def _conditions(visit: Visit, call: CallRecord, holds: tuple[str, ...]) -> dict[str, str]:
    """The rules that held it, as they are written now."""
    tool = visit.catalog.tool_of(call)
    rules = tool.rules.items() if tool else ()
    return {key.removeprefix(OF_POLICY): r.when for key, r in rules if RULE_HOLD + key in holds}


routes = [show, decide]
