"""Runs, their calls, and exporting one."""

from typing import Annotated

from litestar import Response, get
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.response import Stream

from gateway.api.guards import Visiting
from gateway.api.oversight.run_views import RunView
from gateway.api.oversight.runs import as_seen
from gateway.api.requests import AnyRequest
from gateway.api.views import CallView
from gateway.console import browser
from gateway.console.pages import filters, page, path, unchanged, version_of
from gateway.console.parts.charts import calls_and_cost
from gateway.console.parts.timeline import timeline
from gateway.console.sessions import signed_in
from gateway.ledger.reads import browsing
from gateway.ledger.reads.inbox import entries
from gateway.ledger.reads.related import contradiction
from gateway.operations.runs import exported, find_run, rooms_of
from gateway.paging import Paging
from policies.lifecycle.runs.reasons import stops_of, switched_off, warning
from policies.state.runs import RunState
from policies.values.findings import Severity

_RUNS = 50
_CALLS = 200
_HELD = 5


@get("/runs", guards=signed_in())
async def list_runs(
    request: AnyRequest, visit: Visiting, cursor: FromQuery[str | None] = None
) -> Response[str]:
    chosen = filters(request, "state", "agent", "tool", "severity", "id_part")
    async with visit.reading() as reader:
        found = await browsing.find_runs(reader, Paging(_RUNS, cursor), **chosen)
        switches = await browsing.switches_in_force(reader)
    return await page(
        request,
        visit,
        "runs.html",
        runs=[
            (RunView.of(r.run, visit.catalog.policy, switches), r.worst_loop) for r in found.items
        ],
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
        held = await entries(reader, pending=True, limit=_HELD + 1, run_id=run.id)
        switches = await browsing.switches_in_force(reader)
        view = RunView.of(as_seen(visit, run), visit.catalog.policy, switches)
        steps = [step.index for step in view.loop.steps] if view.loop else []
        repeated = await browsing.calls_at(reader, run, steps) if steps else []
    return await page(
        request,
        visit,
        "run.html",
        run=view,
        ending=run.end_reason,
        warning=warning(run, stops_of(run, switches)),
        disabled=[] if run.ended else switched_off(run, switches),
        repeated=repeated,
        rooms=rooms_of(visit, run),
        closing=closing,
        stored=run.calls,
        calls=calls,
        timeline=timeline(calls, run),
        chart=latest and calls_and_cost(latest, run.cost_usd),
        held=held[:_HELD] if visit.caller.reviews else [],
        more_held=visit.caller.reviews and len(held) > _HELD,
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


routes = [list_runs, show_run, show_call, export_run]
