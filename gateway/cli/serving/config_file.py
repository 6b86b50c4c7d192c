"""The manifests given to `serve --config`."""

import os
from collections import Counter
from contextlib import nullcontext

from gateway.cli.serving.server import Config
from gateway.services import DECLARED_COMMANDS, open_registry
from gateway.settings import Settings
from policies.values.json_values import encode_json
from policies.values.names import check_simple_name
from tool_registry.editing.edits import Change
from tool_registry.editing.manifests import apply_manifest, at_place, commands_in, note_manifest
from tool_registry.editing.releases import note_release


async def apply_config(settings: Settings, config: Config) -> str:
    """Each content is applied once, so a restart undoes nothing that was changed since.

    Gives a line for each file, that says what was done.
    """
    project, manifests = check_simple_name(config.project, "The project"), config.manifests
    lines, commands, is_new = [], set(), False
    async with (
        open_registry(settings) as (_, registry),
        registry.editing(project, "serve --config") as edit,
    ):
        edit.may_name_commands = True
        unseen = [await note_manifest(edit, encode_json(each)) for each in manifests.values()]
        undoing = None
        if config.release:
            undoing = await note_release(
                edit, config.release, manifests.values(), prune=config.prune, is_new=any(unseen)
            )
            unseen = [undoing is not None] * len(manifests)
        for (file, manifest), is_unseen in zip(manifests.items(), unseen, strict=True):
            with at_place(file) if len(manifests) > 1 else nullcontext():
                commands |= commands_in(manifest)
                changes = None
                # Those after a new one go again too, since the later file has the last word.
                if is_new := is_new or is_unseen:
                    changes = await apply_manifest(
                        edit, manifest, prune=config.prune, undoing=undoing
                    )
                    undoing = None
            name = f"The manifest {file}" if len(manifests) > 1 else "The manifest"
            lines.append(f"{name} {_what_was_done(project, changes)}")
    os.environ[DECLARED_COMMANDS] = " ".join(commands)
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in edit.warnings if is_new)])


def _what_was_done(project: str, changes: list[Change] | None) -> str:
    if changes is None:
        return "was applied before, so it is skipped. `tiergate apply` applies it again."
    counts = Counter(change.action for change in changes)
    summary = ", ".join(f"{count} {action}" for action, count in counts.items())
    return f"is applied to the project {project}: {summary or 'it is empty'}."
