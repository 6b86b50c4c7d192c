"""Checking a project as a whole, at the end of an edit."""

import asyncio
from contextlib import suppress

from sqlmodel import col, select

from policies.config.project import review_project
from policies.values.errors import Invalid
from tool_registry.definitions import load_definition
from tool_registry.editing.edits import Edit
from tool_registry.editing.policy_edits import latest_policy
from tool_registry.overrides import readable_part
from tool_registry.servers import check_servers, load_server, readers_of
from tool_registry.tables import ServerRow, ToolRow

_NEEDS_OTHERS = '"(lookups|labels|rules|limits|set|verify|spend|server)":'


async def review_edit(edit: Edit) -> list[str]:
    """Its warnings. Raises `Invalid` where one part needs what another lacks."""
    policy = readable_part((await latest_policy(edit.session, edit.project))[1])
    rows = select(ToolRow).filter_by(project=edit.project).order_by(col(ToolRow.name))
    stored = list(await edit.session.exec(select(ServerRow).filter_by(project=edit.project)))
    servers = {}
    for server in stored:
        with suppress(Invalid):
            servers[server.name] = load_server(server.definition)
    readers = readers_of(servers)
    tools = {name: definition.as_tool(name, 1, policy) for name, definition in readers.items()}
    used: dict[str, str | None] = {}

    async def load(*conditions: object) -> None:
        for row in await edit.session.exec(rows.where(*conditions)):  # type: ignore[arg-type]
            # What a later release has stored is left for that release to check.
            with suppress(Invalid):
                definition = load_definition(row.definition)
                tools[row.name] = definition.as_tool(row.name, 1, policy)
                used[row.name] = definition.server
            await asyncio.sleep(0)

    if policy.rules or policy.limits:
        await load()
    else:
        await load(col(ToolRow.definition).regexp_match(_NEEDS_OTHERS))
        needed = {read.tool for tool in tools.values() for read in tool.reads.values()}
        if needed := needed | readers.keys():
            await load(col(ToolRow.name).in_(needed))
    check_servers({server.name for server in stored}, readers, used)
    return review_project(tools, policy)
