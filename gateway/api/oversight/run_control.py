"""Opening, extending and ending runs."""

import time
from datetime import datetime
from typing import Any

from litestar import post, put
from litestar.params import FromPath
from msgspec import Struct

from gateway.api.guards import Visiting, allow
from gateway.api.oversight.run_views import RunView
from gateway.api.oversight.runs import view_run
from gateway.api.requests import AnyRequest, read_body, read_json
from gateway.api.responses import JsonResponse
from gateway.api.views import moment
from gateway.operations import runs
from gateway.operations.reasons import Reasoned
from policies.access.principals import OVERSEERS, Role
from policies.config.allowances import UsageReport
from policies.config.tiers import Seconds, parse_tier, with_tier_keys
from policies.lifecycle.runs.run_control import Extension, RunSettings
from policies.values.documents import parse
from policies.values.json_values import encode_json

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
    created = await runs.open_run(visit, run_id, await read_body(request, RunSettings))
    return JsonResponse(await view_run(visit, run_id), status_code=201 if created else 200)


@post("/v1/runs/{run_id:str}/usage", guards=_HOSTS, status_code=200, body=UsageReport)
async def report_usage(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """Add tokens and cost, or name some progress. Any report is a heartbeat."""
    await runs.report_usage(visit, run_id, await read_body(request, UsageReport))
    return await view_run(visit, run_id)


@post("/v1/runs/{run_id:str}/extend", guards=_OVERSEERS, status_code=200, body=Extension)
async def extend_run(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """Add to a run's budget or call limits. A host's never lifts the pause of a loop."""
    extension = parse(with_tier_keys(await read_json(request, 2**20), ""), Extension)
    await runs.extend(visit, run_id, extension)
    return await view_run(visit, run_id)


@post(
    "/v1/runs/{run_id:str}/close",
    guards=allow(Role.AGENT, Role.HOST),
    status_code=200,
    body=Closing,
)
async def close_run(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """End a run, keeping its outcome and artifacts. Its held calls can still be approved."""
    closing = await read_body(request, Closing, visit.services.settings.max_result_bytes)
    await runs.close(visit, run_id, encode_json(closing).decode())
    return await view_run(visit, run_id)


@post("/v1/runs/{run_id:str}/kill", guards=_OVERSEERS, status_code=200, body=Reasoned)
async def kill_run(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunView:
    """End a run, cancel its held calls, and cut off those in flight."""
    await runs.kill(visit, run_id, (await read_body(request, Reasoned)).reason)
    return await view_run(visit, run_id)


@post("/v1/runs/{run_id:str}/tokens", guards=_HOSTS, body=TokenRequest)
async def issue_run_token(request: AnyRequest, visit: Visiting, run_id: FromPath[str]) -> RunToken:
    """An agent's token bound to this run, with at most the host's own reach and lifetime."""
    asked = await read_body(request, TokenRequest)
    await runs.find_run(visit, run_id)
    agent = visit.caller.delegate(
        run_id,
        tiers=None if asked.tiers is None else frozenset(map(parse_tier, asked.tiers)),
        tools=asked.tools,
        on_behalf_of=asked.on_behalf_of,
    )
    token = visit.services.tokens.issue(agent, asked.ttl_seconds, parent=visit.credential)
    expires_at = min(visit.credential.expires_at, time.time() + asked.ttl_seconds)
    return RunToken(token, moment(expires_at))


routes = [open_run, report_usage, extend_run, close_run, kill_run, issue_run_token]
