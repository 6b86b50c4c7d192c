"""Moving every stored secret to the newest key, so that the older ones can be dropped."""

from sqlmodel import col, select

from gateway.ledger.keys import LOST, reseal_key
from gateway.ledger.tables import WebhookRow
from gateway.services import open_registry
from gateway.settings import Settings
from policies.values.errors import Invalid
from tool_registry.credentials import Vault
from tool_registry.editing.edits import Edit
from tool_registry.tables import ProjectRow, ServerRow, ToolRow
from tool_registry.transactions import transaction


async def reseal_all(settings: Settings, *, replace_lost: bool = False) -> dict[str, bool]:
    """Each tool and webhook that has secrets, and whether any key could read them."""
    results: dict[str, bool] = {}
    async with open_registry(settings) as (engine, registry):
        async with transaction(engine) as session:
            projects = list(await session.exec(select(ProjectRow.name)))
            vault = Vault(settings.secret_keys)
            if not await reseal_key(session, vault, replace_lost=replace_lost):
                raise Invalid(LOST)
        for project in projects:
            async with registry.editing(project, "tiergate reseal") as edit:
                results |= await _reseal(edit)
    return results


async def _reseal(edit: Edit) -> dict[str, bool]:
    sealed = col(ToolRow.sealed_secrets).is_not(None)
    tools = await edit.session.exec(select(ToolRow).filter_by(project=edit.project).where(sealed))
    hooks = await edit.session.exec(select(WebhookRow).filter_by(project=edit.project))
    servers = await edit.session.exec(select(ServerRow).filter_by(project=edit.project))
    holders: list[tuple[ToolRow | ServerRow | WebhookRow, str]] = [
        *((row, f"servers/{row.name}") for row in servers if row.sealed_secrets),
        *((row, row.name) for row in tools),
        *((row, row.id) for row in hooks),
    ]
    results = {}
    for row, name in holders:
        if anew := edit.vault.reseal(row.sealed_secrets or ""):
            row.sealed_secrets = anew
        results[f"{edit.project}/{name}"] = anew is not None
    return results
