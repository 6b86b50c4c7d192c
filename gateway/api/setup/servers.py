"""MCP servers, which a manifest registers, and the tools that have drifted from their pins."""

from litestar import delete, get, post
from litestar.params import FromPath
from msgspec.structs import asdict

from gateway.api.guards import Visiting, allow
from gateway.api.requests import AnyRequest, read_body
from gateway.operations import drifts
from gateway.operations.drifts import Acceptance, Drift
from gateway.paging import Page
from policies.access.principals import Role
from tool_registry.editing.edits import Change
from tool_registry.editing.server_edits import remove_server
from tool_registry.servers import ServerDefinition

_ADMIN = allow(Role.ADMIN)


class ServerView(ServerDefinition, frozen=True, kw_only=True):
    """With its secrets masked."""

    name: str
    version: int
    owner: str | None


@get("/v1/servers", guards=_ADMIN)
async def list_servers(visit: Visiting) -> Page[ServerView]:
    """Every MCP server that a manifest has named."""
    views = [
        ServerView(**asdict(each.definition), name=name, version=each.version, owner=each.owner)
        for name, each in visit.catalog.servers.items()
    ]
    return Page(views, None)


@delete("/v1/servers/{name:str}", guards=_ADMIN)
async def delete_server(visit: Visiting, name: FromPath[str]) -> None:
    """Remove a server that no tool names."""
    async with visit.editing() as edit:
        await remove_server(edit, name)


@get("/v1/drifts", guards=_ADMIN)
async def list_drifts(visit: Visiting) -> Page[Drift]:
    """Every pinned tool that its server has changed."""
    return Page(list((await drifts.drifts(visit)).values()), None)


@post("/v1/drifts/{name:str}/accept", guards=_ADMIN, status_code=200, body=Acceptance)
async def accept_drift(request: AnyRequest, visit: Visiting, name: FromPath[str]) -> Change:
    """Take a tool as its server now lists it, and lift the quarantine that its drift brought."""
    return await drifts.accept(visit, name, await read_body(request, Acceptance))


routes = [list_servers, delete_server, list_drifts, accept_drift]
