"""Tools and policy as they are in force, and the kill switches."""

import time
from copy import copy
from typing import Any, cast

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec.structs import asdict
from sqlmodel import col, select

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console import browser
from gateway.console.forms import read_form
from gateway.console.pages import act, page
from gateway.console.sessions import Form, signed_in
from gateway.operations.reasons import Reasoned
from gateway.operations.switches import flip
from gateway.operations.visit import Visit
from gateway.paging import Paging
from policies.access.principals import Role
from policies.replies.retries import ToolHealth
from policies.state.facts import SwitchKind
from policies.values.errors import NotFound
from policies.values.json_values import decode_stored
from tool_registry.catalog import RegisteredTool
from tool_registry.tables import PolicyVersionRow, SwitchRow, ToolVersionRow

_ADMIN = signed_in(Role.ADMIN)
_VERSIONS = Paging(20)


@get("/tools", guards=_ADMIN)
async def list_tools(request: AnyRequest, visit: Visiting) -> Response[str]:
    switches = await _switches(visit)
    tools = [_standing(visit, tool, switches) for tool in visit.catalog.tools.values()]
    return await page(request, visit, "tools.html", tools=tools, switches=switches)


@get("/tools/{name:str}", guards=_ADMIN)
async def show_tool(request: AnyRequest, visit: Visiting, name: FromPath[str]) -> Response[str]:
    tool = visit.catalog.tool(name)
    query = select(ToolVersionRow).filter_by(project=visit.caller.project, name=name)
    async with visit.reading() as reader:
        versions = await _VERSIONS.fetch(reader.session, query, ToolVersionRow.version)
    standing = _standing(visit, tool, await _switches(visit))
    spend = tool.definition.spend
    return await page(
        request, visit, "tool.html", versions=versions, spend=spend and asdict(spend), **standing
    )


@get("/policy", guards=_ADMIN)
async def show_policy(request: AnyRequest, visit: Visiting) -> Response[str]:
    policy = visit.catalog.policy
    query = select(PolicyVersionRow).filter_by(project=visit.caller.project)
    async with visit.reading() as reader:
        versions = await _VERSIONS.fetch(reader.session, query, PolicyVersionRow.version)
    return await page(
        request,
        visit,
        "policy.html",
        policy=policy,
        version=visit.catalog.policy_version,
        tiers={tier: asdict(rules) for tier, rules in policy.tiers.items()},
        loops=asdict(policy.loops),
        caps=asdict(policy.project),
        versions=versions,
    )


@post("/switches/{action:str}", guards=_ADMIN)
async def switch(
    request: AnyRequest, visit: Visiting, form: Form, action: FromPath[str]
) -> Response[Any]:
    return await act(request, _flip(visit, action, form), browser.own_page(form.get("then")))


async def _flip(visit: Visit, action: str, form: Form) -> str:
    if action not in ("disable", "enable") or form.get("kind") not in ("tool", "agent", "project"):
        raise NotFound("There is no such switch")
    kind = cast(SwitchKind, form["kind"])
    name = visit.caller.project if kind == "project" else form.get("name", "")
    await flip(visit, kind, name, read_form(form, Reasoned).reason, disabled=action == "disable")
    return f"The {kind} {name} is {action}d, from the very next call."


async def _switches(visit: Visit) -> list[dict[str, Any]]:
    query = select(SwitchRow).filter_by(project=visit.caller.project)
    async with visit.reading() as reader:
        rows = await reader.session.exec(query.order_by(col(SwitchRow.created_at)))
        return [row.model_dump() | {"reason": decode_stored(row.reason)} for row in rows]


def _standing(visit: Visit, tool: RegisteredTool, switches: list[dict[str, Any]]) -> dict[str, Any]:
    rules = visit.catalog.policy.tier_rules(tool.rules, "default")
    # A copy, since asking a breaker whether it would refuse a call can use up its probe.
    health = copy(visit.services.breaker(visit.caller.project, tool.rules)) or ToolHealth()
    own = (switch for switch in switches if (switch["kind"], switch["name"]) == ("tool", tool.name))
    return {
        "tool": tool,
        "rules": asdict(rules),
        "failures": health.failures,
        "tripped": health.refuse(tool.name, rules, time.monotonic()) is not None,
        "quarantine": next(own, None),
    }


routes = [list_tools, show_tool, show_policy, switch]
