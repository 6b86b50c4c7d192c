"""Tools and policy as they are in force."""

import time
from copy import copy
from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec.structs import asdict
from sqlmodel import col, select

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console.pages import act, page, path
from gateway.console.sessions import Form, signed_in
from gateway.operations.drifts import Acceptance, accept, drifts
from gateway.operations.visit import Visit
from gateway.paging import Paging
from policies.access.principals import Role
from policies.checks.outlook import when_held
from policies.config.spend import THRESHOLDS, Spend, threshold_text
from policies.config.tiers import Tier, parse_tier
from policies.replies.retries import ToolHealth
from policies.values.json_values import decode_stored
from tool_registry.catalog import RegisteredTool
from tool_registry.tables import PolicyVersionRow, SwitchRow, ToolVersionRow

_ADMIN = signed_in(Role.ADMIN)
# One more than is shown, for the oldest to be compared with.
_VERSIONS = Paging(21)


@get("/tools", guards=_ADMIN)
async def list_tools(request: AnyRequest, visit: Visiting) -> Response[str]:
    switches = await _switches(visit)
    tools = [_standing(visit, tool, switches) for tool in visit.catalog.tools.values()]
    return await page(
        request, visit, "tools.html", tools=tools, switches=switches, drifts=await drifts(visit)
    )


@get("/tools/{name:str}", guards=_ADMIN)
async def show_tool(request: AnyRequest, visit: Visiting, name: FromPath[str]) -> Response[str]:
    tool = visit.catalog.tool(name)
    query = select(ToolVersionRow).filter_by(project=visit.caller.project, name=name)
    async with visit.reading() as reader:
        versions = await _VERSIONS.fetch(reader.session, query, ToolVersionRow.version)
    standing = _standing(visit, tool, await _switches(visit))
    loops = asdict(visit.catalog.policy.loop_rules(tool.rules))
    return await page(
        request,
        visit,
        "tool.html",
        versions=versions,
        drift=(await drifts(visit)).get(name),
        tiers=list(Tier),
        spend=_spend(tool.rules.spend),
        loops=loops,
        own_loops={key: loops.pop(key) for key in tool.rules.overrides.loops or ()},
        **standing,
    )


@post("/tools/{name:str}/accept", guards=_ADMIN)
async def accept_drift(
    request: AnyRequest, visit: Visiting, form: Form, name: FromPath[str]
) -> Response[Any]:
    async def take() -> str:
        await accept(visit, name, Acceptance(form.get("pin", ""), parse_tier(form.get("tier", ""))))
        return f"{name} is now as its server lists it, from the very next call."

    return await act(request, take(), path("tools", name))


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
        surges=asdict(policy.surges),
        versions=versions,
    )


async def _switches(visit: Visit) -> list[dict[str, Any]]:
    query = select(SwitchRow).filter_by(project=visit.caller.project)
    async with visit.reading() as reader:
        rows = await reader.session.exec(query.order_by(col(SwitchRow.created_at)))
        return [row.model_dump() | {"reason": decode_stored(row.reason)} for row in rows]


def _spend(spend: Spend | None) -> dict[str, Any]:
    return {
        key: threshold_text(value, spend) if key in THRESHOLDS and value is not None else value
        for key, value in (asdict(spend) if spend else {}).items()
    }


def _standing(visit: Visit, tool: RegisteredTool, switches: list[dict[str, Any]]) -> dict[str, Any]:
    policy = visit.catalog.policy
    rules = policy.tier_rules(tool.rules, "default")
    # A copy, since asking a breaker whether it would refuse a call can use up its probe.
    health = copy(visit.services.breaker(visit.caller.project, tool.rules)) or ToolHealth()
    own = (switch for switch in switches if (switch["kind"], switch["name"]) == ("tool", tool.name))
    return {
        "tool": tool,
        "rules": asdict(rules) | {"approval": "; ".join(when_held(tool.rules, policy)) or "never"},
        "shadowed": policy.shadows(tool.rules),
        "failures": health.failures,
        "tripped": health.refuse(tool.name, rules, time.monotonic()) is not None,
        "quarantine": next(own, None),
    }


routes = [list_tools, show_tool, accept_drift, show_policy]
