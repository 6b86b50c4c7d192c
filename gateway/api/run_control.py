"""Opening, extending and ending runs."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from litestar import post, put
from litestar.params import FromPath
from msgspec import Struct

from gateway.api.bodies import Reasoned
from gateway.api.guards import Visit, Visiting, allow
from gateway.api.requests import AnyRequest, read_body, read_json
from gateway.api.responses import JsonResponse
from gateway.api.run_views import RunView
from gateway.api.runs import find_run, view_run
from gateway.api.views import moment
from gateway.calls.ids import new_id
from policies.access.principals import OVERSEERS, Role
from policies.config.allowances import UsageReport
from policies.config.tiers import Seconds, parse_tier, with_tier_keys
from policies.lifecycle import run_control
from policies.lifecycle.run_control import Extension, RunSettings
from policies.state.books import Step
from policies.state.facts import Facts
from policies.state.runs import Run
from policies.state.visibility import may_close
from policies.values.documents import parse
from policies.values.errors import NotFound
from policies.values.json_values import encode_json
from policies.values.names import quoted

_HOSTS = allow(Role.HOST)
_OVERSEERS = allow(*OVERSEERS)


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


@put("/v1/runs/{run_id:str}", guards=_HOSTS, body=RunSettings, answers=RunView, also_answers=201)
async def open_run(
    request: AnyRequest, visit: Visiting, run_id: FromPath[str]
) -> JsonResponse[RunView]:
    """Open a run, or change the settings of one that has not ended."""
    settings, caller = await read_body(request, RunSettings), visit.caller
    run_control.check_settings(run_id, settings, visit.catalog.policy)

    def decide(facts: Facts) -> bool:
        run_control.open_run(facts, settings, caller, visit.catalog.policy)
        return facts.run.created_at == facts.now

    step = Step(project=caller.project, agent=caller.sub, run_id=run_id, decide=decide)
    created = await visit.services.ledger.submit(step)
    return JsonResponse(await view_run(visit, run_id), status_code=201 if created else 200)


@post("/v1/runs/{run_id:str}/usage", guards=_HOSTS, status_code=200, body=UsageReport)
async def report_usage(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """Add tokens and cost, or name some progress. Any report is a heartbeat."""
    report, policy = await read_body(request, UsageReport), visit.catalog.policy
    run, _ = await find_run(visit, run_id)
    add = partial(run_control.report_usage, change_id=new_id("usage"), report=report, policy=policy)
    return await _change(visit, run, add, capped=policy.caps_project)


@post("/v1/runs/{run_id:str}/extend", guards=_OVERSEERS, status_code=200, body=Extension)
async def extend_run(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """Add to a run's budget or call limits. A host's never lifts the pause of a loop."""
    extension = parse(with_tier_keys(await read_json(request, 2**20), ""), Extension)
    return await extend(visit, run_id, extension)


@post(
    "/v1/runs/{run_id:str}/close",
    guards=allow(Role.AGENT, Role.HOST),
    status_code=200,
    body=Closing,
)
async def close_run(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """End a run, keeping its outcome and artifacts. Its held calls can still be approved."""
    closing = await read_body(request, Closing, visit.services.settings.max_result_bytes)
    run, _ = await find_run(visit, run_id)
    if not may_close(visit.caller, run):
        raise NotFound(f"There is no run {quoted(run_id)}")
    text = encode_json(closing).decode()
    return await _change(visit, run, partial(run_control.close_run, by=visit.caller, closing=text))


@post("/v1/runs/{run_id:str}/kill", guards=_OVERSEERS, status_code=200, body=Reasoned)
async def kill_run(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """End a run, cancel its held calls, and cut off those in flight."""
    return await kill(visit, run_id, (await read_body(request, Reasoned)).reason)


@post("/v1/runs/{run_id:str}/tokens", guards=_HOSTS, body=TokenRequest)
async def issue_run_token(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunToken:
    """An agent's token bound to this run, with at most the host's own reach and lifetime."""
    asked = await read_body(request, TokenRequest)
    await find_run(visit, run_id)
    agent = visit.caller.delegate(
        run_id,
        tiers=None if asked.tiers is None else frozenset(map(parse_tier, asked.tiers)),
        tools=asked.tools,
        on_behalf_of=asked.on_behalf_of,
    )
    token = visit.services.tokens.issue(agent, asked.ttl_seconds, parent=visit.credential)
    expires_at = min(visit.credential.expires_at, time.time() + asked.ttl_seconds)
    return RunToken(token, moment(expires_at))


async def extend(visit: Visit, run_id: str, extension: Extension) -> RunView:
    run, _ = await find_run(visit, run_id)
    add = partial(
        run_control.extend_run,
        change_id=new_id("extension"),
        extension=extension,
        by=visit.caller,
        policy=visit.catalog.policy,
    )
    return await _change(visit, run, add)


async def kill(visit: Visit, run_id: str, reason: str | None) -> RunView:
    run, _ = await find_run(visit, run_id)
    view = await _change(visit, run, partial(run_control.kill_run, by=visit.caller, reason=reason))
    await visit.services.decisions.cancel_held_calls(run)
    return view


async def _change(
    visit: Visit, run: Run, decide: Callable[[Facts], None], *, capped: bool = False
) -> RunView:
    step = Step(project=run.project, agent=run.agent, run_id=run.id, decide=decide, capped=capped)
    await visit.services.ledger.submit(step)
    return await view_run(visit, run.id)


routes = [open_run, report_usage, extend_run, close_run, kill_run, issue_run_token]
