"""The manifest given to `serve --config`."""

import os
from collections import Counter
from typing import Any

from gateway.services import DECLARED_COMMANDS, open_registry
from gateway.settings import Settings
from policies.values.json_values import encode_json
from policies.values.names import check_simple_name
from tool_registry.manifests import apply_manifest, commands_in, note_manifest


async def apply_config(settings: Settings, project: str, manifest: dict[str, Any]) -> str:
    """Each content is applied once, so a restart undoes nothing that was changed since.

    Gives a line that says what was done.
    """
    check_simple_name(project, "The project")
    async with (
        open_registry(settings) as (_, registry),
        registry.editing(project, "serve --config") as edit,
    ):
        edit.may_name_commands = True
        is_new = await note_manifest(edit, encode_json(manifest))
        changes = await apply_manifest(edit, manifest) if is_new else []
    os.environ[DECLARED_COMMANDS] = " ".join(commands_in(manifest))
    if not is_new:
        return (
            "The manifest was applied before, so it is skipped. `tiergate apply` applies it again."
        )
    counts = Counter(change.action for change in changes)
    summary = ", ".join(f"{count} {action}" for action, count in counts.items())
    done = f"The manifest is applied to the project {project}: {summary or 'it is empty'}."
    return "\n".join([done, *(f"Warning: {warning}" for warning in edit.warnings)])
