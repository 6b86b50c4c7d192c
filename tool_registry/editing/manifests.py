"""Applying a manifest: all of it, or nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from msgspec import Struct

from policies.values.documents import parse
from policies.values.errors import Invalid
from policies.values.names import check_simple_name, quoted
from tool_registry.definitions import ToolDefinition, parse_definition
from tool_registry.editing.edits import Change, Edit
from tool_registry.editing.policy_edits import patch_policy
from tool_registry.editing.server_edits import prune_servers, stage_server
from tool_registry.editing.tool_edits import prune_tools, read_stored, stage_tool
from tool_registry.servers import MAX_NAME, ServerDefinition, parse_server
from tool_registry.tables import AppliedManifestRow
from tool_registry.upstreams.mcp_upstream import McpUpstream

_AT_ONCE = 25


class Manifest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str | None = None
    # In YAML, a key with nothing under it is null.
    tools: list[dict[str, Any]] | None = None
    policy: dict[str, Any] | None = None
    # A map by name, or a list like `tools`.
    servers: dict[str, Any] | list[dict[str, Any]] | None = None


async def apply_manifest(
    edit: Edit, document: Any, *, prune: bool = False, undoing: dict[str, Any] | None = None
) -> list[Change]:
    """`undoing` is policy that goes back to its defaults, where this manifest does not set it."""
    manifest = parse(document, Manifest)
    if manifest.name is not None:
        check_simple_name(manifest.name, "name: the manifest's name")
    elif prune:
        raise Invalid("name: pruning removes what a manifest of the same name made, so give it one")

    of_servers, servers = [], servers_in(manifest)
    for name, server in servers.items():
        with at_place(f"servers.{name}"):
            of_servers.append(await stage_server(edit, name, server, manifest.name))
    # A few at a time, with a pause for everyone else, since all this is work for the processor.
    changes, definitions = [], enumerate(definitions_in(manifest))
    while part := list(islice(definitions, _AT_ONCE)):
        stored = await read_stored(edit, [name for _, (name, _) in part])
        for index, (name, definition) in part:
            with at_place(f"tools[{index}] ({name})"):
                changes.append(stage_tool(edit, stored, name, definition, manifest.name))
    if prune and manifest.name is not None:
        changes += await prune_tools(edit, manifest.name, {change.name for change in changes})
        changes += await prune_servers(edit, manifest.name, servers)
    if manifest.policy or undoing:
        with at_place("policy"):
            patch = manifest.policy or {}
            changes.append(await patch_policy(edit, patch, whole_rules=True, undoing=undoing))
    return of_servers + changes


async def note_manifest(edit: Edit, content: bytes) -> bool:
    """Remember that this content is applied. False if it had been before."""
    digests = edit.vault.digests(content)
    rows = [await edit.session.get(AppliedManifestRow, (edit.project, d)) for d in digests]
    if rows[0] is None:
        edit.session.add(AppliedManifestRow(project=edit.project, digest=digests[0]))
    return not any(rows)


def commands_in(document: Any) -> set[str]:
    """The origin of each program that a manifest has the gateway start."""
    manifest = parse(document, Manifest)
    upstreams = [tool.upstream for _, tool in definitions_in(manifest)]
    upstreams += [server.upstream for server in servers_in(manifest).values()]
    return {u.origin for u in upstreams if isinstance(u, McpUpstream) and u.command}


def server_entries(manifest: Manifest) -> dict[str, Any]:
    if not isinstance(manifest.servers, list):
        return manifest.servers or {}
    entries: dict[str, Any] = {}
    for index, entry in enumerate(manifest.servers):
        with at_place(f"servers[{index}]"):
            if not isinstance(name := entry.get("name"), str):
                raise Invalid("each server needs a `name`, which is text")
            if entries.setdefault(name, entry) is not entry:
                raise Invalid(f"the name {quoted(name)} is used twice")
    return entries


def servers_in(manifest: Manifest) -> dict[str, ServerDefinition]:
    servers = {}
    for name, entry in server_entries(manifest).items():
        if len(check_simple_name(name, "servers: the name")) > MAX_NAME:
            raise Invalid(f"servers: the name {name} is longer than {MAX_NAME} characters")
        with at_place(f"servers.{name}"):
            servers[name] = parse_server(entry)
    return servers


def definitions_in(manifest: Manifest) -> Iterator[tuple[str, ToolDefinition]]:
    names: set[str] = set()
    for index, entry in enumerate(manifest.tools or ()):
        name = entry.get("name")
        with at_place(f"tools[{index}]"):
            if not isinstance(name, str):
                raise Invalid("each tool needs a `name`, which is text")
            if check_simple_name(name, "the name") in names:
                raise Invalid(f"the name {name} is used twice")
        with at_place(f"tools[{index}] ({name})"):
            definition = parse_definition(name, entry)
        names.add(name)
        yield name, definition


@contextmanager
def at_place(place: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"{place}: {error}") from None
