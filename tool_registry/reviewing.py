"""Checking a project as a whole, at the end of an edit."""

import asyncio
from contextlib import suppress

from sqlmodel import col, select

from policies.config.project import review_project
from policies.config.tools import Tool
from policies.values.errors import Invalid
from tool_registry.definitions import load_definition
from tool_registry.edits import Edit
from tool_registry.overrides import readable_part
from tool_registry.policy_edits import latest_policy
from tool_registry.tables import ToolRow

_HAS_EXPRESSIONS = '"(lookups|labels|rules|limits|set|verify|spend)":'


async def review_edit(edit: Edit) -> list[str]:
    """Its warnings. Raises `Invalid` where one part needs what another lacks."""
    policy = readable_part((await latest_policy(edit.session, edit.project))[1])
    rows = select(ToolRow).filter_by(project=edit.project).order_by(col(ToolRow.name))
    tools: dict[str, Tool] = {}

    async def load(*conditions: object) -> None:
        for row in await edit.session.exec(rows.where(*conditions)):  # type: ignore[arg-type]
            # What a later release has stored is left for that release to check.
            with suppress(Invalid):
                tools[row.name] = load_definition(row.definition).as_tool(row.name, 1, policy)
            await asyncio.sleep(0)

    if policy.rules or policy.limits:
        await load()
    else:
        await load(col(ToolRow.definition).regexp_match(_HAS_EXPRESSIONS))
        if needed := {read.tool for tool in tools.values() for read in tool.reads.values()}:
            await load(col(ToolRow.name).in_(needed))
    return review_project(tools, policy)
