"""Opening, reading and ending runs."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from litestar import get, post, put
from litestar.params import FromPath, FromQuery, QueryParameter
from msgspec import Struct

from gateway.api.bodies import Reasoned
from gateway.api.guards import Visit, Visiting, allow
from gateway.api.requests import AnyRequest, Paged, checked_filters, read_body
from gateway.api.responses import JsonResponse
from gateway.api.views import CallView, RunView, moment
from gateway.ledger.steps import Step
from gateway.paging import Page
from policies import run_control
from policies.access import OVERSEERS, Role
from policies.errors import NotFound
from policies.facts import Facts
from policies.json_values import encode_json
from policies.names import quoted
from policies.run_control import RunSettings
from policies.runs import Run, RunState
from policies.tiers import Seconds, parse_tier


class Closing(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    outcome: Any = None
    artifacts: Any = None


class TokenRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    tiers: list[str] | None = None
    tools: tuple[str, ...] | None = None
    on_behalf_of: str | None = None
    ttl_seconds: Seconds = 24 * 3600


class RunToken(Struct):
    token: str
    expires_at: datetime


@put("/v1/runs/{run_id:str}", guards=allow(Role.HOST), body=RunSettings, also_answers=201)
async def open_run(
    request: AnyRequest, visit: Visiting, run_id: FromPath[str]
) -> JsonResponse[RunView]:
    """Open a run, or change the settings of one that has not ended."""
    settings, caller = await read_body(request, RunSettings), visit.caller
    run_control.check_settings(run_id, settings, visit.catalog.policy)

    def decide(facts: Facts) -> bool:
        run_control.open_run(facts.run, settings, caller)
        return facts.run.created_at == facts.now

    step = Step(project=caller.project, agent=caller.sub, run_id=run_id, decide=decide)
    created = await visit.services.ledger.submit(step)
    return JsonResponse(await _view(visit, run_id), status_code=201 if created else 200)


@get("/v1/runs", guards=allow(*Role))
async def list_runs(
    visit: Visiting,
    paging: Paged,
    in_state: Annotated[RunState | None, QueryParameter(name="state")] = None,
    agent: FromQuery[str | None] = None,
) -> Page[RunView]:
    """Runs, newest first. An agent gets its own."""
    caller = visit.caller
    filters = checked_filters(state=in_state, agent=agent)
    if not caller.oversees:
        if caller.run is None and agent not in (None, caller.sub):
            return Page([])
        filters |= {"agent": caller.sub} if caller.run is None else {"id": caller.run}
    async with visit.reading() as reader:
        return (await reader.runs(paging, **filters)).map(RunView.of)


@get("/v1/runs/{run_id:str}", guards=allow(*Role))
async def get_run(visit: Visiting, run_id: FromPath[str]) -> RunView:
    """A run's state, and why it is in it."""
    return await _view(visit, run_id)


@get("/v1/runs/{run_id:str}/calls", guards=allow(*Role))
async def list_calls(visit: Visiting, run_id: FromPath[str], paging: Paged) -> Page[CallView]:
    """Every call in order, with its arguments, result and verdict. An agent gets its own."""
    await _find(visit, run_id)
    agent = None if visit.caller.oversees else visit.caller.sub
    async with visit.reading() as reader:
        return (await reader.calls(run_id, paging, agent)).map(CallView.of)


@post(
    "/v1/runs/{run_id:str}/close",
    guards=allow(Role.AGENT, Role.HOST),
    status_code=200,
    body=Closing,
)
async def close_run(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """End a run, keeping its outcome and artifacts. Its held calls can still be approved."""
    closing = await read_body(request, Closing, visit.services.settings.max_result_bytes)
    run, _ = await _find(visit, run_id)
    if Role.HOST not in visit.caller.roles and not run.includes(visit.caller):
        raise NotFound(f"There is no run {quoted(run_id)}")
    text = encode_json(closing).decode()
    await _change(visit, run, partial(run_control.close_run, by=visit.caller, closing=text))
    return await _view(visit, run_id)


@post(
    "/v1/runs/{run_id:str}/kill", guards=allow(*sorted(OVERSEERS)), status_code=200, body=Reasoned
)
async def kill_run(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """End a run, and cancel its held calls."""
    reason = (await read_body(request, Reasoned)).reason
    run, _ = await _find(visit, run_id)
    await _change(visit, run, partial(run_control.kill_run, by=visit.caller, reason=reason))
    async with visit.reading() as reader:
        held = await reader.pending_calls(run_id)
    await visit.services.decisions.cancel(held, visit.caller)
    return await _view(visit, run_id)


@post("/v1/runs/{run_id:str}/tokens", guards=allow(Role.HOST), body=TokenRequest)
async def issue_run_token(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunToken:
    """An agent's token bound to this run, with at most the host's own reach and lifetime."""
    asked = await read_body(request, TokenRequest)
    await _find(visit, run_id)
    agent = visit.caller.delegate(
        run_id,
        tiers=None if asked.tiers is None else frozenset(map(parse_tier, asked.tiers)),
        tools=asked.tools,
        on_behalf_of=asked.on_behalf_of,
    )
    tokens = visit.services.tokens
    token = tokens.issue(agent, asked.ttl_seconds, parent=visit.credential)
    return RunToken(
        token, moment(min(visit.credential.expires_at, time.time() + asked.ttl_seconds))
    )


async def _find(visit: Visit, run_id: str) -> tuple[Run, str | None]:
    async with visit.reading() as reader:
        run, closing = await reader.run(run_id)
    if not (visit.caller.oversees or run.includes(visit.caller)):
        raise NotFound(f"There is no run {quoted(run_id)}")
    return run, closing


async def _view(visit: Visit, run_id: str) -> RunView:
    return RunView.of(*await _find(visit, run_id))


async def _change(visit: Visit, run: Run, decide: Callable[[Facts], None]) -> None:
    step = Step(project=run.project, agent=run.agent, run_id=run.id, decide=decide)
    await visit.services.ledger.submit(step)


routes = [open_run, list_runs, get_run, list_calls, close_run, kill_run, issue_run_token]
