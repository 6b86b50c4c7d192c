"""Reading runs."""

from collections.abc import AsyncIterator
from typing import Annotated

from litestar import get
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.response import Stream

from gateway.api.guards import Visit, Visiting, allow
from gateway.api.requests import Paged, checked_filters
from gateway.api.run_views import RunView, find_run, view_run
from gateway.api.views import CallView
from gateway.paging import Page, Paging
from policies.access import OVERSEERS, Role
from policies.exports import Export
from policies.runs import Run, RunState

_EXPORT_PAGE = 100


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
        page = await reader.runs(paging, **filters)
    return page.map(lambda run: RunView.of(run, visit.catalog.policy))


@get("/v1/runs/{run_id:str}", guards=allow(*Role))
async def get_run(visit: Visiting, run_id: FromPath[str]) -> RunView:
    """A run's state and why it is in it, what it has used, and the steps that repeat."""
    return await view_run(visit, run_id)


@get("/v1/runs/{run_id:str}/calls", guards=allow(*Role))
async def list_calls(visit: Visiting, run_id: FromPath[str], paging: Paged) -> Page[CallView]:
    """Every call in order, with its arguments, result and verdict. An agent gets its own."""
    await find_run(visit, run_id)
    agent = None if visit.caller.oversees else visit.caller.sub
    async with visit.reading() as reader:
        return (await reader.calls(run_id, paging, agent)).map(CallView.of)


@get(
    "/v1/runs/{run_id:str}/export", guards=allow(*sorted(OVERSEERS)), media_type="application/json"
)
async def export_run(visit: Visiting, run_id: FromPath[str]) -> Stream:
    """The run as one line of a replay file, less what its tools redact."""
    run, _ = await find_run(visit, run_id)
    return Stream(exported(visit, run), media_type="application/json")


async def exported(visit: Visit, run: Run) -> AsyncIterator[bytes]:
    export = Export(run)
    yield export.head()
    paging: Paging | None = Paging(_EXPORT_PAGE)
    while paging is not None:
        # A session for each page, so that a slow reader holds no connection.
        async with visit.reading() as reader:
            page = await reader.calls(run.id, paging, None)
            redactions = await reader.redactions({call.record.tool for call in page.items})
        for call in page.items:
            tool = visit.catalog.tools.get(call.record.tool)
            pointers = redactions.get(call.record.tool, ())
            rules = tool.rules if tool else None
            yield export.call(call.record, call.arguments, call.result, rules, pointers)
        paging = Paging(_EXPORT_PAGE, page.next_cursor) if page.next_cursor else None
    yield export.tail()


routes = [list_runs, get_run, list_calls, export_run]
