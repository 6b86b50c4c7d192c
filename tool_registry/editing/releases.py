"""Manifests that follow a deployment: whichever it has now is in force, also after a rollback."""

from collections.abc import Collection
from typing import Any

from policies.values.documents import parse
from policies.values.json_values import decode_stored, encode_json
from tool_registry.editing.edits import Edit
from tool_registry.editing.manifests import Manifest
from tool_registry.overrides import patch_overrides
from tool_registry.tables import ReleaseRow


async def note_release(
    edit: Edit, name: str, documents: Collection[Any], *, prune: bool, is_new: bool
) -> dict[str, Any] | None:
    """The policy that the release had set so far, or None if there is nothing to apply.

    `is_new` is whether this content was never applied, which decides for a name's first use.
    """
    digests = edit.vault.digests(encode_json([prune, *documents]))
    row = await edit.session.get(ReleaseRow, (edit.project, name))
    differs = (is_new or prune) if row is None else row.digest not in digests
    earlier = decode_stored(row.policy) if row else {}
    policy: dict[str, Any] = {}
    for document in documents:
        policy = patch_overrides(policy, parse(document, Manifest).policy or {}, whole_rules=True)
    stored = encode_json(policy).decode()
    await edit.session.merge(
        ReleaseRow(project=edit.project, name=name, digest=digests[0], policy=stored)
    )
    return earlier if differs else None
