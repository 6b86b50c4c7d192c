"""A project's policy as it is stored: a version for each patch."""

from typing import Any

from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from policies.config.policy import build_policy
from policies.values.documents import to_document
from policies.values.errors import Invalid
from policies.values.json_values import decode_stored, encode_json
from tool_registry.differences import differences
from tool_registry.editing.edits import Change, Edit
from tool_registry.overrides import patch_overrides, without
from tool_registry.tables import PolicyVersionRow


async def latest_policy(session: AsyncSession, project: str) -> tuple[int, dict[str, Any]]:
    """Its version and overrides. Version 0 is the defaults."""
    found = await session.exec(
        select(PolicyVersionRow)
        .where(PolicyVersionRow.project == project)
        .order_by(col(PolicyVersionRow.version).desc())
        .limit(1)
    )
    row = found.first()
    return (row.version, decode_stored(row.overrides)) if row else (0, {})


async def patch_policy(
    edit: Edit, patch: Any, *, whole_rules: bool = False, undoing: dict[str, Any] | None = None
) -> Change:
    version, before = await latest_policy(edit.session, edit.project)
    after = patch_overrides(without(before, undoing or {}), patch, whole_rules=whole_rules)
    in_force = to_document(build_policy(after))
    try:
        fields = differences(to_document(build_policy(before)), in_force)
    except Invalid:
        # The patch takes out what a later release had set.
        fields = differences(before, after)
    if not fields:
        return Change("policy", "policy", "unchanged", version)
    edit.session.add(
        PolicyVersionRow(
            project=edit.project,
            version=version + 1,
            overrides=encode_json(after).decode(),
            created_by=edit.actor,
        )
    )
    return edit.logged(Change("policy", "policy", "updated", version + 1, fields))
