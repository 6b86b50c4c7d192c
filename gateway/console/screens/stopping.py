"""Killing a run and flipping a kill switch. Whatever stops work is confirmed, with a reason."""

from typing import Any, Literal, cast

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest, checked_filters
from gateway.console import browser
from gateway.console.pages import act, page, path
from gateway.console.parts.forms import read_form
from gateway.console.sessions import Form, signed_in
from gateway.operations.reasons import Reasoned
from gateway.operations.runs import find_run, kill
from gateway.operations.switches import flip
from gateway.operations.visit import Visit
from policies.access.principals import Role
from policies.state.facts import SwitchKind
from policies.values.errors import Conflict, Invalid, NotFound


@get("/stop/{kind:str}", guards=signed_in())
async def confirm(
    request: AnyRequest,
    visit: Visiting,
    kind: FromPath[Literal["run", "agent", "tool"]],
    name: FromQuery[str],
    then: FromQuery[str | None] = None,
) -> Response[str]:
    checked_filters(name=name)
    if kind == "run":
        await _check_killable(visit, name)
    else:
        visit.caller.require(Role.ADMIN)
    return await page(
        request, visit, "stop.html", kind=kind, name=name, then=browser.own_page(then)
    )


@post("/runs/{run_id:str}/kill", guards=signed_in())
async def kill_run(
    request: AnyRequest, visit: Visiting, form: Form, run_id: FromPath[str]
) -> Response[Any]:
    then = browser.own_page(form.get("then", path("runs", run_id)))
    await find_run(visit, run_id)
    try:
        if not (reason := read_form(form, Reasoned).reason or "").strip():
            raise Invalid("Give a reason: a kill cannot be undone")
    except Invalid as fault:
        return await _ask_again(request, visit, form, fault, kind="run", name=run_id, then=then)
    return await act(request, _kill(visit, run_id, reason), then)


@post("/switches/{action:str}", guards=signed_in(Role.ADMIN))
async def switch(
    request: AnyRequest, visit: Visiting, form: Form, action: FromPath[str]
) -> Response[Any]:
    if action not in ("disable", "enable") or form.get("kind") not in ("tool", "agent", "project"):
        raise NotFound("There is no such switch")
    kind, then = cast(SwitchKind, form["kind"]), browser.own_page(form.get("then"))
    name = visit.caller.project if kind == "project" else form.get("name", "")
    try:
        reason = read_form(form, Reasoned).reason
    except Invalid as fault:
        if action == "enable" or kind == "project":
            raise
        return await _ask_again(request, visit, form, fault, kind=kind, name=name, then=then)
    return await act(request, _flip(visit, action, kind, name, reason), then)


async def _ask_again(
    request: AnyRequest, visit: Visit, form: Form, fault: Invalid, **asked: str
) -> Response[str]:
    notice = {"failed": True, "words": str(fault)}
    return await page(request, visit, "stop.html", status=422, typed=form, notice=notice, **asked)


async def _check_killable(visit: Visit, run_id: str) -> None:
    run, _ = await find_run(visit, run_id)
    if run.ended:
        raise Conflict(f"The run {run.id} is already {run.ended}, so there is nothing to kill")


async def _kill(visit: Visit, run_id: str, reason: str) -> str:
    await _check_killable(visit, run_id)
    await kill(visit, run_id, reason)
    return "The run was killed, and its held calls were cancelled."


async def _flip(visit: Visit, action: str, kind: SwitchKind, name: str, reason: str | None) -> str:
    await flip(visit, kind, name, reason, disabled=action == "disable")
    return f"The {kind} {name} is {action}d, from the very next call."


routes = [confirm, kill_run, switch]
