"""Registering and listing tools, one by one or by manifest."""

from datetime import datetime
from typing import Annotated, Any, cast

from litestar import delete, get, post, put
from litestar.params import FromPath, FromQuery, QueryParameter
from msgspec import Raw, Struct
from msgspec.structs import asdict
from sqlmodel import select

from gateway.api.guards import Visiting, allow
from gateway.api.requests import LIMIT, AnyRequest, Paged, read_json
from gateway.api.responses import JsonResponse
from gateway.api.setup.policy import PolicyPatch
from gateway.api.setup.tool_views import AnthropicTool, OpenAiTool, ToolSummary, ToolView
from gateway.operations.visit import Visit
from gateway.paging import Page
from policies.access.principals import OVERSEERS, Role
from policies.config.project import warnings_of
from policies.values.errors import NotFound
from policies.values.names import check_simple_name, quoted
from tool_registry.catalog import RegisteredTool
from tool_registry.definitions import ToolDefinition, parse_definition
from tool_registry.editing import tool_edits
from tool_registry.editing.edits import Change
from tool_registry.editing.manifests import apply_manifest, at_place
from tool_registry.servers import ServerDefinition
from tool_registry.tables import ToolVersionRow
from tool_registry.vendor_formats import VENDOR_FORMATS, Vendor

_ADMIN = allow(Role.ADMIN)


class ToolVersion(Struct):
    version: int
    created_by: str
    created_at: datetime
    definition: ToolDefinition


class ManifestTool(ToolDefinition, frozen=True, kw_only=True):
    name: str


class ManifestServer(ServerDefinition, frozen=True, kw_only=True):
    name: str


class Manifest(Struct, forbid_unknown_fields=True):
    """Tools and policy, to be applied together. `name` says who owns the tools."""

    name: str | None = None
    tools: list[ManifestTool] | None = None
    policy: PolicyPatch | None = None
    servers: dict[str, ServerDefinition] | list[ManifestServer] | None = None


class Applied(Struct):
    dry_run: bool
    changes: list[Change]
    warnings: list[str]


@get(
    "/v1/tools",
    guards=allow(Role.AGENT, *OVERSEERS),
    answers=Page[ToolView] | Page[ToolSummary] | Page[OpenAiTool] | Page[AnthropicTool],
)
async def list_tools(
    visit: Visiting,
    vendor: Annotated[Vendor | None, QueryParameter(name="format")] = None,
    limit: Annotated[int | None, LIMIT] = None,
    cursor: FromQuery[str | None] = None,
) -> Page[Any]:
    """The tools that the caller may use, or for an admin all. One page, unless given a `limit`."""
    caller, disabled = visit.caller, await _quarantined(visit)
    tools = [
        tool
        for name, tool in sorted(visit.catalog.tools.items())
        if name > (cursor or "") and caller.sees_tool(tool.rules) and not tool.reads
    ]
    if vendor or Role.ADMIN not in caller.roles:
        tools = [tool for tool in tools if tool.name not in disabled]
    if vendor and Role.AGENT in caller.roles:
        # These go to a model, which should be offered only what its token can call.
        tools = [tool for tool in tools if caller.may_use(tool.rules)]
    page = Page(tools[:limit], tools[limit - 1].name if limit and tools[limit:] else None)
    return page.map(VENDOR_FORMATS[vendor] if vendor else lambda t: _view(visit, t, disabled))


@get("/v1/tools/{name:str}", guards=allow(Role.AGENT, *OVERSEERS))
async def get_tool(visit: Visiting, name: FromPath[str]) -> ToolView | ToolSummary:
    """One tool. An admin also gets its upstream and the rules in force."""
    tool = visit.catalog.tool(name)
    if not visit.caller.sees_tool(tool.rules):
        raise NotFound(f"There is no tool named {quoted(name)}")
    return _view(visit, tool, await _quarantined(visit))


@put("/v1/tools/{name:str}", guards=_ADMIN, body=ToolDefinition, answers=ToolView, also_answers=201)
async def put_tool(request: AnyRequest, visit: Visiting, name: FromPath[str]) -> JsonResponse[Any]:
    """Register a tool, or replace its definition. A masked header keeps its stored value."""
    document = await read_json(request)
    with at_place(check_simple_name(name, "The tool name")):
        definition = parse_definition(name, document)
    async with visit.editing() as edit:
        change = await tool_edits.put_tool(edit, name, definition)
    catalog = await visit.services.registry.current(visit.caller.project)
    return JsonResponse(
        _view(visit, catalog.tool(name), await _quarantined(visit)),
        status_code=201 if change.action == "created" else 200,
    )


@delete("/v1/tools/{name:str}", guards=_ADMIN)
async def delete_tool(visit: Visiting, name: FromPath[str]) -> None:
    """Remove a tool. Its versions, and any quarantine, are kept."""
    async with visit.editing() as edit:
        await tool_edits.remove_tool(edit, name)


@get("/v1/tools/{name:str}/versions", guards=_ADMIN)
async def list_tool_versions(
    visit: Visiting, name: FromPath[str], paging: Paged
) -> Page[ToolVersion]:
    """Every definition that a tool has had, newest first."""
    query = select(ToolVersionRow).filter_by(
        project=visit.caller.project, name=check_simple_name(name, "The tool name")
    )
    async with visit.reading() as reader:
        page = await paging.fetch(reader.session, query, ToolVersionRow.version)
    if not page.items and paging.cursor is None:
        raise NotFound(f"There is no tool named {quoted(name)}")
    return page.map(
        lambda r: ToolVersion(r.version, r.created_by, r.created_at, cast(Any, Raw(r.definition)))
    )


@post("/v1/manifests", guards=_ADMIN, status_code=200, body=Manifest)
async def post_manifest(
    request: AnyRequest,
    visit: Visiting,
    dry_run: FromQuery[bool] = False,
    prune: FromQuery[bool] = False,
) -> Applied:
    """Apply a manifest, all or nothing. `${VAR}` is not filled in here."""
    document = await read_json(request)
    async with visit.editing(dry_run=dry_run) as edit:
        changes = await apply_manifest(edit, document, prune=prune)
    return Applied(dry_run, changes, list(edit.warnings))


async def _quarantined(visit: Visit) -> set[str]:
    async with visit.reading() as reader:
        return await reader.disabled("tool")


def _view(visit: Visit, tool: RegisteredTool, quarantined: set[str]) -> ToolView | ToolSummary:
    view = asdict(tool.definition)
    view |= {"name": tool.name, "version": tool.version, "disabled": tool.name in quarantined}
    view["repeatable"] = tool.rules.repeats()
    inferred = view["repeatable"] if tool.definition.repeatable is None else None
    if Role.ADMIN not in visit.caller.roles:
        view["input_schema"] = tool.rules.schema.document
        return ToolSummary(**{name: view[name] for name in ToolSummary.__struct_fields__})
    return ToolView(
        call_rules=view.pop("rules"),
        **view,
        warnings=warnings_of(tool.rules),
        inferred_repeatable=inferred,
        owner=tool.owner,
        rules=visit.catalog.policy.tier_rules(tool.rules, "default"),
    )


routes = [list_tools, get_tool, put_tool, delete_tool, list_tool_versions, post_manifest]
