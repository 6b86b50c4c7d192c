"""Reading runs."""

from typing import Annotated

from litestar import get
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.response import Stream

from gateway.api.guards import Visiting, allow
from gateway.api.oversight.run_views import RepeatedStep, RunView
from gateway.api.requests import Paged, checked_filters
from gateway.api.views import CallView
from gateway.ledger.reads.browsing import switches_in_force
from gateway.operations.runs import exported, find_run, rooms_of
from gateway.operations.visit import Visit
from gateway.paging import Page
from policies.access.principals import OVERSEERS, Role
from policies.replay.recordings import RecordedRun
from policies.state.runs import Run, RunState
from policies.state.stops import StopKind
from policies.values.json_values import decode_stored


@get("/v1/runs", guards=allow(Role.AGENT, *OVERSEERS))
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
        switches = await switches_in_force(reader)
    return page.map(lambda run: RunView.of(as_seen(visit, run), visit.catalog.policy, switches))


@get("/v1/runs/{run_id:str}", guards=allow(Role.AGENT, *OVERSEERS))
async def get_run(visit: Visiting, run_id: FromPath[str]) -> RunView:
    """A run's state and why it is in it, what it has used, and the steps that repeat."""
    return await view_run(visit, run_id)


@get("/v1/runs/{run_id:str}/calls", guards=allow(Role.AGENT, *OVERSEERS))
async def list_calls(visit: Visiting, run_id: FromPath[str], paging: Paged) -> Page[CallView]:
    """Every call in order, with its arguments, result and verdict. An agent gets its own."""
    await find_run(visit, run_id)
    async with visit.reading() as reader:
        page = await reader.calls(run_id, paging, visit.caller)
    return page.map(lambda call: CallView.of(call, with_lookups=visit.caller.reviews))


@get(
    "/v1/runs/{run_id:str}/export",
    guards=allow(*OVERSEERS),
    media_type="application/json",
    answers=RecordedRun,
)
async def export_run(visit: Visiting, run_id: FromPath[str]) -> Stream:
    """The run as one line of a replay file, less what its tools redact."""
    run, _ = await find_run(visit, run_id)
    return Stream(exported(visit, run), media_type="application/json")


async def view_run(visit: Visit, run_id: str) -> RunView:
    run, closing = await find_run(visit, run_id)
    # Every report of usage comes through here, and few runs have met a switch or a loop.
    switches = set()
    if any(stop.kind == StopKind.SWITCH for stop in run.stops):
        async with visit.reading() as reader:
            switches = await switches_in_force(reader)
    view = RunView.of(
        as_seen(visit, run),
        visit.catalog.policy,
        switches,
        repeated_steps=[],
        used_up=[room.used_up for room in rooms_of(visit, run) if room.used_up and not run.ended],
        **decode_stored(closing or "{}"),
    )
    if view.loop is not None:
        async with visit.reading() as reader:
            steps = await reader.calls_at(run_id, [step.index for step in view.loop.steps])
        view.repeated_steps = [
            RepeatedStep.of(call)
            for call in steps
            if visit.caller.confined_to in (None, call.record.agent)
        ]
    return view


def as_seen(visit: Visit, run: Run) -> Run:
    """A sum of amounts that were looked up is as much a lookup's result as each of them."""
    if not visit.caller.reviews:
        for purse in list(run.spend):
            if (tool := visit.catalog.tools.get(purse.partition(":")[0])) and tool.rules.lookups:
                del run.spend[purse]
    return run


routes = [list_runs, get_run, list_calls, export_run]
