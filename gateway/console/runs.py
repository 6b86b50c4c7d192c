"""Runs, their calls, and extending, killing and exporting one."""

from typing import Annotated, Any

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.response import Stream

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.api.run_views import RunView
from gateway.api.runs import as_seen
from gateway.api.views import CallView
from gateway.console import browser
from gateway.console.charts import calls_and_cost
from gateway.console.forms import read_form
from gateway.console.pages import act, filters, page, path, unchanged, version_of
from gateway.console.sessions import Form, signed_in
from gateway.console.timeline import timeline
from gateway.ledger.reads import browsing
from gateway.ledger.reads.inbox import entries
from gateway.ledger.reads.related import contradiction
from gateway.operations.reasons import Reasoned
from gateway.operations.runs import exported, extend, find_run, kill
from gateway.operations.visit import Visit
from gateway.paging import Paging
from policies.checks.limits import TOOL_SCOPE
from policies.lifecycle.run_control import Extension
from policies.state.runs import RunState
from policies.values.findings import Severity

_RUNS = 50
_CALLS = 200


@get("/runs", guards=signed_in())
async def list_runs(
    request: AnyRequest, visit: Visiting, cursor: FromQuery[str | None] = None
) -> Response[str]:
    chosen = filters(request, "state", "agent", "tool", "severity")
    async with visit.reading() as reader:
        found = await browsing.find_runs(reader, Paging(_RUNS, cursor), **chosen)
    return await page(
        request,
        visit,
        "runs.html",
        runs=[(RunView.of(r.run, visit.catalog.policy), r.worst_loop) for r in found.items],
        chosen=chosen,
        states=list(RunState),
        severities=list(Severity),
        before=cursor and path("runs", **chosen),
        after=found.next_cursor and path("runs", **chosen, cursor=found.next_cursor),
    )


@get("/runs/{run_id:str}", guards=signed_in())
async def show_run(
    request: AnyRequest,
    visit: Visiting,
    run_id: FromPath[str],
    until: Annotated[int | None, QueryParameter(ge=1)] = None,
) -> Response[str]:
    run, closing = await find_run(visit, run_id)
    end = min(until or run.calls, run.calls)
    start, back = max(end - _CALLS, 0), browser.way_back(request)
    async with visit.reading() as reader:
        calls = await browsing.calls_between(reader, run, start, end)
        latest = await browsing.latest_records(reader, run)
        held = await entries(reader, pending=True, limit=5, run_id=run.id)
    return await page(
        request,
        visit,
        "run.html",
        run=RunView.of(as_seen(visit, run), visit.catalog.policy),
        closing=closing,
        stored=run.calls,
        calls=calls,
        timeline=timeline(calls, run),
        chart=latest and calls_and_cost(latest, run.cost_usd),
        held=held if visit.caller.reviews else [],
        before=start and path("runs", run.id, until=start, back=back),
        after=end < run.calls and path("runs", run.id, until=end + _CALLS, back=back),
    )


@get("/calls/{call_id:str}", guards=signed_in())
async def show_call(request: AnyRequest, visit: Visiting, call_id: FromPath[str]) -> Response[str]:
    async with visit.reading() as reader:
        call = await reader.call(call_id)
        if same := unchanged(request, version := version_of(call.record)):
            return same
        truth = await contradiction(reader, call.record)
    view = CallView.of(call)
    return await page(
        request, visit, "call.html", call=call, view=view, truth=truth, version=version
    )


@get("/runs/{run_id:str}/export", guards=signed_in())
async def export_run(visit: Visiting, run_id: FromPath[str]) -> Stream:
    run, _ = await find_run(visit, run_id)
    return browser.download(exported(visit, run), f"{run.id}.jsonl")


@post("/runs/{run_id:str}/extend", guards=signed_in())
async def extend_run(
    request: AnyRequest, visit: Visiting, form: Form, run_id: FromPath[str]
) -> Response[Any]:
    then = path("runs", run_id, back=browser.way_back(request))
    return await act(request, _extend(visit, run_id, form), then)


@post("/runs/{run_id:str}/kill", guards=signed_in())
async def kill_run(
    request: AnyRequest, visit: Visiting, form: Form, run_id: FromPath[str]
) -> Response[Any]:
    then = browser.own_page(form.get("then", path("runs", run_id)))
    return await act(request, _kill(visit, run_id, form), then)


async def _extend(visit: Visit, run_id: str, form: Form) -> str:
    limits = {}
    if "scope_calls" in form:
        scope = form.get("scope", "")
        group = "tools" if scope.startswith(TOOL_SCOPE) else "tiers"
        limits[group] = {scope.removeprefix(TOOL_SCOPE): {"max_calls_per_run": form["scope_calls"]}}
    run = await extend(visit, run_id, read_form(form, Extension, **limits))
    still = ", and is still paused" if run.state is RunState.PAUSED else ""
    return f"The run was extended{still}."


async def _kill(visit: Visit, run_id: str, form: Form) -> str:
    await kill(visit, run_id, read_form(form, Reasoned).reason)
    return "The run was killed, and its held calls were cancelled."


routes = [list_runs, show_run, show_call, export_run, extend_run, kill_run]
