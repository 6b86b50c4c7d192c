"""Finding, changing, ending and exporting a run."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from gateway.calls.ids import new_id
from gateway.operations.visit import Visit
from gateway.tasks import attempt
from policies.config.allowances import UsageReport
from policies.lifecycle.runs import run_control
from policies.lifecycle.runs.room import Room, rooms
from policies.lifecycle.runs.run_control import Extension, RunSettings
from policies.replay.exports import Export
from policies.state.books import Step
from policies.state.facts import Facts
from policies.state.runs import Run
from policies.state.visibility import may_close, sees_run
from policies.values.errors import NotFound
from policies.values.names import quoted

_EXPORT_PAGE = 100


async def find_run(visit: Visit, run_id: str) -> tuple[Run, str | None]:
    async with visit.reading() as reader:
        run, closing = await reader.run(run_id)
    if not sees_run(visit.caller, run):
        raise NotFound(f"There is no run {quoted(run_id)}")
    return run, closing


def rooms_of(visit: Visit, run: Run) -> list[Room]:
    tools = visit.catalog.tools
    called = (tools[name].rules for name in run.tools if name in tools)
    return rooms(run, visit.catalog.policy, called)


async def open_run(visit: Visit, run_id: str, settings: RunSettings) -> bool:
    """Whether it is new."""
    caller, policy = visit.caller, visit.catalog.policy
    run_control.check_settings(run_id, settings, policy)

    def decide(facts: Facts) -> bool:
        run_control.open_run(facts, settings, caller, policy)
        return facts.run.created_at == facts.now

    step = Step(project=caller.project, agent=caller.sub, run_id=run_id, decide=decide)
    return await visit.services.ledger.submit(step)


async def report_usage(visit: Visit, run_id: str, report: UsageReport) -> None:
    (run, _), policy = await find_run(visit, run_id), visit.catalog.policy
    add = partial(run_control.report_usage, change_id=new_id("usage"), report=report, policy=policy)
    await _change(visit, run, add, capped=policy.caps_project)


async def extend(visit: Visit, run_id: str, extension: Extension) -> Run:
    run, _ = await find_run(visit, run_id)
    add = partial(
        run_control.extend_run,
        change_id=new_id("extension"),
        extension=extension,
        by=visit.caller,
        policy=visit.catalog.policy,
    )
    return await _change(visit, run, add)


async def close(visit: Visit, run_id: str, closing: str) -> None:
    run, _ = await find_run(visit, run_id)
    if not may_close(visit.caller, run):
        raise NotFound(f"There is no run {quoted(run_id)}")
    end = partial(run_control.close_run, by=visit.caller, closing=closing)
    await _change(visit, run, end, size=len(closing))


async def kill(visit: Visit, run_id: str, reason: str | None) -> None:
    run, _ = await find_run(visit, run_id)
    await _change(visit, run, partial(run_control.kill_run, by=visit.caller, reason=reason))


async def exported(visit: Visit, run: Run) -> AsyncIterator[bytes]:
    export = Export(run)
    yield export.head()
    pages = visit.pages(lambda reader, paging: reader.calls(run.id, paging, None), _EXPORT_PAGE)
    async for calls in pages:
        async with visit.reading() as reader:
            tools = {call.record.id: visit.catalog.tool_of(call.record) for call in calls}
            read = {each.tool for tool in tools.values() if tool for each in tool.lookups.values()}
            redactions = await reader.redactions({call.record.tool for call in calls} | read)
        for call in calls:
            lookups = call.lookups if visit.caller.reviews else {}
            tool = tools[call.record.id]
            yield export.call(call.record, call.arguments, call.result, lookups, tool, redactions)
    yield export.tail()


async def _change(visit: Visit, run: Run, change: Callable[[Facts], None], **options: Any) -> Run:
    def decide(facts: Facts) -> Run:
        change(facts)
        return facts.run

    step = Step(project=run.project, agent=run.agent, run_id=run.id, decide=decide, **options)
    run = await visit.services.ledger.submit(step)
    if run.ended and run.due_at is not None:
        # This only hurries the sweep, so that the answer finds its waiting calls ended.
        await attempt(partial(visit.services.sweeper.act_on_run, run.project, run.id, run.agent))
    return run
