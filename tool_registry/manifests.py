"""Applying a manifest: all of it, or nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from policies.values.documents import parse
from policies.values.errors import Invalid
from policies.values.names import check_simple_name
from tool_registry.definitions import ToolDefinition, parse_definition
from tool_registry.edits import Change, Edit
from tool_registry.mcp_upstream import McpUpstream
from tool_registry.policy_edits import patch_policy
from tool_registry.tables import AppliedManifestRow
from tool_registry.tool_edits import put_tool, remove_tool, tools_of


class Manifest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str | None = None
    # In YAML, a key with nothing under it is null.
    tools: list[dict[str, Any]] | None = None
    policy: dict[str, Any] | None = None


async def apply_manifest(edit: Edit, document: Any, *, prune: bool = False) -> list[Change]:
    manifest = parse(document, Manifest)
    if manifest.name is not None:
        check_simple_name(manifest.name, "name: the manifest's name")
    elif prune:
        raise Invalid("name: pruning removes what a manifest of the same name made, so give it one")

    definitions = _definitions(manifest)
    changes = []
    for index, (name, definition) in enumerate(definitions.items()):
        with _at(f"tools[{index}] ({name})"):
            changes.append(await put_tool(edit, name, definition, manifest.name))
    if prune and manifest.name is not None:
        owned = await tools_of(edit, manifest.name)
        changes += [await remove_tool(edit, name) for name in owned if name not in definitions]
    if manifest.policy:
        with _at("policy"):
            changes.append(await patch_policy(edit, manifest.policy))
    return changes


async def note_manifest(edit: Edit, content: bytes) -> bool:
    """Remember that this content is applied. False if it had been before."""
    digests = edit.vault.digests(content)
    rows = [await edit.session.get(AppliedManifestRow, (edit.project, d)) for d in digests]
    if rows[0] is None:
        edit.session.add(AppliedManifestRow(project=edit.project, digest=digests[0]))
    return not any(rows)


def commands_in(document: Any) -> set[str]:
    """The origin of each program that a manifest has the gateway start."""
    upstreams = (tool.upstream for tool in _definitions(parse(document, Manifest)).values())
    return {u.origin for u in upstreams if isinstance(u, McpUpstream) and u.command}


def _definitions(manifest: Manifest) -> dict[str, ToolDefinition]:
    definitions = {}
    for index, entry in enumerate(manifest.tools or ()):
        name = entry.get("name")
        with _at(f"tools[{index}]"):
            if not isinstance(name, str):
                raise Invalid("each tool needs a `name`, which is text")
            if check_simple_name(name, "the name") in definitions:
                raise Invalid(f"the name {name} is used twice")
        with _at(f"tools[{index}] ({name})"):
            definitions[name] = parse_definition(name, entry)
    return definitions


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"{place}: {error}") from None
