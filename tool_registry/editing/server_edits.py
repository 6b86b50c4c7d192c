"""Registering and removing MCP servers."""

from collections.abc import Container
from typing import Literal

from msgspec.structs import replace
from sqlmodel import select

from policies.values.documents import to_document, without_defaults
from policies.values.errors import Invalid, NotFound
from policies.values.json_values import encode_json
from policies.values.names import check_simple_name, quoted
from tool_registry.differences import differences
from tool_registry.editing.edits import Change, Edit
from tool_registry.editing.staging import check_owner, seal_secrets
from tool_registry.servers import ServerDefinition, load_server
from tool_registry.tables import ServerRow
from tool_registry.upstreams.remotes import masked


async def stage_server(
    edit: Edit, name: str, server: ServerDefinition, owner: str | None
) -> Change:
    row = await edit.session.get(ServerRow, (edit.project, name))
    check_owner(row, owner, "server")
    try:
        before = load_server(row.definition) if row else None
    except Invalid:
        before = None  # A later release stored it.
    earlier = before.upstream if before else None
    sealed, fields = seal_secrets(edit, server.upstream, earlier, row, where="")
    hidden = masked(server.upstream)
    server = replace(
        server, **{key: getattr(hidden, key) for key in ("headers", "env", "oauth", "tls")}
    )
    fields = differences(to_document(before or {}), to_document(server)) + fields
    action: Literal["created", "updated"] = "updated" if row else "created"
    row = row or ServerRow(project=edit.project, name=name, version=0, definition="", owner=owner)
    row.sealed_secrets = sealed
    if not fields:
        return Change("server", name, "unchanged", row.version)
    row.version, row.definition = row.version + 1, encode_json(without_defaults(server)).decode()
    edit.session.add(row)
    return edit.logged(Change("server", name, action, row.version, fields))


async def remove_server(edit: Edit, name: str) -> Change:
    check_simple_name(name, "The server's name")
    if (row := await edit.session.get(ServerRow, (edit.project, name))) is None:
        raise NotFound(f"There is no server named {quoted(name)}")
    await edit.session.delete(row)
    return edit.logged(Change("server", name, "removed", row.version))


async def prune_servers(edit: Edit, owner: str, kept: Container[str]) -> list[Change]:
    query = select(ServerRow.name).filter_by(project=edit.project, owner=owner)
    names = sorted(name for name in await edit.session.exec(query) if name not in kept)
    return [await remove_server(edit, name) for name in names]
