"""Manifests as a project, with no database and no secrets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from policies.config.policy import Policy, build_policy
from policies.config.project import review_project
from policies.config.tools import Tool
from policies.values.documents import parse
from policies.values.errors import Invalid
from policies.values.names import check_simple_name
from tool_registry.definitions import ToolDefinition
from tool_registry.editing.manifests import (
    Manifest,
    at_place,
    definitions_in,
    server_entries,
    servers_in,
)
from tool_registry.manifest_file import read_manifest, with_texts
from tool_registry.overrides import patch_overrides
from tool_registry.servers import ServerDefinition, check_servers, readers_of

_NOWHERE = "https://unset.invalid"
_UNSET = "tiergate-unset"
_A_PORT = re.compile(f":{_UNSET}")
_AFTER_A_PORT = re.compile(rf"(:\d+)(?={_UNSET})")


@dataclass(frozen=True)
class OfflineProject:
    tools: dict[str, Tool]
    policy: Policy
    warnings: list[str]
    # Tools that were given no tier, for a replay to take it from the recording.
    untiered: set[str]


class _StandIns(dict[str, str]):
    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return _UNSET


def read_project(
    paths: Sequence[Path], environ: Mapping[str, str], *, partial: bool = False
) -> OfflineProject:
    """As if each were applied in turn. A `partial` tool needs only its name."""
    definitions: dict[str, ToolDefinition] = {}
    owners: dict[str, str | None] = {}
    servers: dict[str, ServerDefinition] = {}
    overrides: dict[str, Any] = {}
    untiered: set[str] = set()
    for path in paths:
        document = read_manifest(path, _StandIns({k: v for k, v in environ.items() if v}))
        with at_place(str(path)):
            # A policy may stand by itself.
            is_manifest = not partial or document.keys() & set(Manifest.__struct_fields__)
            manifest = parse(document, Manifest) if is_manifest else Manifest(policy=document)
            if manifest.name is not None:
                check_simple_name(manifest.name, "name: the manifest's name")
            entries = manifest.tools or []
            untiered |= {str(entry.get("name")) for entry in entries if "tier" not in entry}
            rest = {"tier": "read_only", "upstream": {"url": _NOWHERE}} if partial else {}
            tools = [_with_stand_ins(rest | entry) for entry in entries]
            given = {name: _filled(each) for name, each in server_entries(manifest).items()}
            for name, server in servers_in(replace(manifest, servers=given)).items():
                _claim(owners, f"a server named {name}", manifest.name)
                servers[name] = server
            for name, definition in definitions_in(replace(manifest, tools=tools)):
                _claim(owners, f"a tool named {name}", manifest.name)
                definitions[name] = definition
            with at_place("policy"):
                overrides = patch_overrides(overrides, manifest.policy or {}, whole_rules=True)
                build_policy(overrides)
    policy, readers = build_policy(overrides), readers_of(servers)
    if not partial:
        check_servers(servers, readers, {name: each.server for name, each in definitions.items()})
    definitions |= readers
    linked = {name: definition.as_tool(name, 1, policy) for name, definition in definitions.items()}
    return OfflineProject(linked, policy, review_project(linked, policy), untiered)


def _claim(owners: dict[str, str | None], thing: str, manifest: str | None) -> None:
    if (owner := owners.setdefault(thing, manifest)) and manifest not in (None, owner):
        raise Invalid(f"the manifest {owner} has {thing} too")


def _with_stand_ins(tool: dict[str, Any]) -> dict[str, Any]:
    return tool | {"upstream": _filled(tool["upstream"])} if "upstream" in tool else tool


def _filled(remote: Any) -> Any:
    """A variable that is not set may be a URL's start, its port, or its path."""

    def fill(text: str) -> str:
        text = _A_PORT.sub(":1", re.sub(f"^{_UNSET}(?!://)", _NOWHERE, text))
        return _AFTER_A_PORT.sub(r"\1/", re.sub(f"^{_UNSET}", "https", text))

    if not isinstance(remote, dict):
        return remote
    return remote | {
        key: with_texts(remote[key], fill) for key in ("url", "oauth") if key in remote
    }
