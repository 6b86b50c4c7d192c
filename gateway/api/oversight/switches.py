"""Kill switches for a tool, an agent and the project."""

import re
from datetime import datetime
from typing import Any, cast
from urllib.parse import unquote

from litestar import get, post
from litestar.params import FromPath
from msgspec import Struct
from sqlmodel import select

from gateway.api.guards import Visiting, allow
from gateway.api.requests import AnyRequest, Paged, read_body
from gateway.operations.reasons import Reasoned
from gateway.operations.switches import flip
from gateway.operations.visit import Visit
from gateway.paging import Page
from policies.access.principals import Role
from policies.state.facts import SwitchKind
from policies.values.errors import NotFound
from policies.values.json_values import decode_stored
from tool_registry.tables import SwitchRow

_OPTIONS: dict[str, Any] = {"guards": allow(Role.ADMIN), "status_code": 200, "body": Reasoned}
# As lenient about spare slashes as the router is, or a switch could be set on the wrong name.
_AGENT_PATH = re.compile(r"/v1/+agents/(.+)/(disable|enable)/*\Z", re.DOTALL)
_AGENT_ROUTES = {
    "/v1/agents/{sub}/disable": "disable_agent",
    "/v1/agents/{sub}/enable": "enable_agent",
}


class SwitchState(Struct):
    kind: SwitchKind
    name: str
    disabled: bool


class Switch(Struct):
    kind: SwitchKind
    name: str
    reason: str | None
    created_by: str
    created_at: datetime

    @classmethod
    def of(cls, row: SwitchRow) -> "Switch":
        kind, reason = cast(SwitchKind, row.kind), decode_stored(row.reason) or None
        return cls(kind, row.name, reason, row.created_by, row.created_at)


@post("/v1/tools/{name:str}/disable", **_OPTIONS)
async def disable_tool(request: AnyRequest, visit: Visiting, name: FromPath[str]) -> SwitchState:
    """Quarantine a tool, from the very next call."""
    return await _flip(request, visit, "tool", name, disabled=True)


@post("/v1/tools/{name:str}/enable", **_OPTIONS)
async def enable_tool(request: AnyRequest, visit: Visiting, name: FromPath[str]) -> SwitchState:
    """Lift a tool's quarantine."""
    return await _flip(request, visit, "tool", name, disabled=False)


# One route, since a subject such as a SPIFFE id can hold slashes.
@post("/v1/agents/{sub:path}", documented_as=_AGENT_ROUTES, **_OPTIONS)
async def switch_agent(request: AnyRequest, visit: Visiting) -> SwitchState:
    """`disable` stops every call of an agent, and `enable` lets it go on."""
    found = _AGENT_PATH.search(unquote(request.scope["raw_path"].decode("latin-1")))
    if found is None:
        raise NotFound(f"An agent's routes are {' and '.join(_AGENT_ROUTES)}")
    sub, action = found.groups()
    return await _flip(request, visit, "agent", sub, disabled=action == "disable")


@post("/v1/project/disable", **_OPTIONS)
async def disable_project(request: AnyRequest, visit: Visiting) -> SwitchState:
    """Stop every call in the project."""
    return await _flip(request, visit, "project", visit.caller.project, disabled=True)


@post("/v1/project/enable", **_OPTIONS)
async def enable_project(request: AnyRequest, visit: Visiting) -> SwitchState:
    """Let the project's calls go on."""
    return await _flip(request, visit, "project", visit.caller.project, disabled=False)


@get("/v1/switches", guards=allow(Role.ADMIN))
async def list_switches(visit: Visiting, paging: Paged) -> Page[Switch]:
    """Everything that is disabled now."""
    query = select(SwitchRow).filter_by(project=visit.caller.project)
    async with visit.reading() as reader:
        page = await paging.fetch(
            reader.session, query, SwitchRow.kind, SwitchRow.name, oldest_first=True
        )
    return page.map(Switch.of)


async def _flip(
    request: AnyRequest, visit: Visit, kind: SwitchKind, name: str, *, disabled: bool
) -> SwitchState:
    reason = (await read_body(request, Reasoned)).reason
    await flip(visit, kind, name, reason, disabled=disabled)
    return SwitchState(kind, name, disabled)


routes = [disable_tool, enable_tool, switch_agent, disable_project, enable_project, list_switches]
