"""Extending a run, and saying what is still in its way."""

from typing import Any

from litestar import Response, post
from litestar.params import FromPath

from gateway.api.guards import Visiting
from gateway.api.oversight.runs import view_run
from gateway.api.requests import AnyRequest
from gateway.console import browser
from gateway.console.pages import act, path
from gateway.console.parts.forms import read_form
from gateway.console.sessions import Form, signed_in
from gateway.operations.runs import extend, find_run
from gateway.operations.visit import Visit
from policies.checks.budget import BUDGET
from policies.checks.limits import TOOL_SCOPE
from policies.lifecycle.runs.run_control import Extension
from policies.state.runs import RunState
from policies.state.stops import StopKind, StopState
from policies.values.errors import Invalid

_LIMITS = (StopKind.RUN_CALLS, StopKind.RUN_SECONDS)
# `used_up` has the first three, even before a call meets them, and a full minute passes by itself.
_NOT_REPEATED = (BUDGET, *_LIMITS, StopKind.MINUTE_CALLS)


@post("/runs/{run_id:str}/extend", guards=signed_in())
async def extend_run(
    request: AnyRequest, visit: Visiting, form: Form, run_id: FromPath[str]
) -> Response[Any]:
    then = path("runs", run_id, back=browser.way_back(request))
    return await act(request, _extend(visit, run_id, form), then)


async def _extend(visit: Visit, run_id: str, form: Form) -> str:
    extension, (run, _) = _read(form), await find_run(visit, run_id)
    # With nothing added, it can still lift the pause of a loop or of a silent host.
    if not (extension.adds_something or run.pauses.keys() - {BUDGET}):
        raise Invalid("Nothing was added. Enter how much more the run may have")
    await extend(visit, run_id, extension)
    view = await view_run(visit, run_id)
    said = "The run was extended" if extension.adds_something else "Nothing was added"
    if view.state is RunState.PAUSED:
        said += ", and it is still paused"
    elif run.state is RunState.PAUSED:
        said += ", and it has resumed"
    others = [
        stop.reason
        for stop in view.stops
        if stop.state is StopState.STANDS and stop.kind not in _NOT_REPEATED
    ]
    left = " ".join([*(view.used_up or ()), *others])
    return f"{said}. Still in its way: {left}" if left else f"{said}."


def _read(form: Form) -> Extension:
    """A limit's field is named by its key and its scope, as in `max_calls_per_run:read_only`."""
    limits: dict[str, dict[str, dict[str, str]]] = {"tiers": {}, "tools": {}}
    for field, amount in form.items():
        key, _, scope = field.partition(":")
        if key in _LIMITS:
            group = limits["tools" if scope.startswith(TOOL_SCOPE) else "tiers"]
            group.setdefault(scope.removeprefix(TOOL_SCOPE), {})[key] = amount
    return read_form(form, Extension, **limits)


routes = [extend_run]
