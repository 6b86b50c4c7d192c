"""Moving every stored secret to the newest key, so that the older ones can be dropped."""

from sqlmodel import col, select

from gateway.ledger.tables import WebhookRow
from gateway.services import open_registry
from gateway.settings import Settings
from tool_registry.definitions import load_definition
from tool_registry.edits import Edit
from tool_registry.tables import ProjectRow, ToolRow
from tool_registry.transactions import transaction


async def reseal_all(settings: Settings) -> dict[str, bool]:
    """Each tool and webhook that has secrets, and whether any key could read them."""
    results: dict[str, bool] = {}
    async with open_registry(settings) as (engine, registry):
        async with transaction(engine) as session:
            projects = list(await session.exec(select(ProjectRow.name)))
        for project in projects:
            async with registry.editing(project, "tiergate reseal") as edit:
                results |= await _reseal(edit)
    return results


async def _reseal(edit: Edit) -> dict[str, bool]:
    sealed = col(ToolRow.sealed_secrets).is_not(None)
    tools = await edit.session.exec(select(ToolRow).filter_by(project=edit.project).where(sealed))
    hooks = await edit.session.exec(select(WebhookRow).filter_by(project=edit.project))
    holders: list[tuple[ToolRow | WebhookRow, str, str | None]] = [
        *((row, row.name, load_definition(row.definition).origin) for row in tools),
        *((row, row.id, row.origin) for row in hooks),
    ]
    results = {}
    for row, name, origin in holders:
        secrets = edit.vault.open(row.sealed_secrets, origin)
        results[f"{edit.project}/{name}"] = secrets is not None
        if secrets and (anew := edit.vault.seal(secrets, origin)):
            row.sealed_secrets = anew
    return results
