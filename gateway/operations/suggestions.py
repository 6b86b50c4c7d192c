"""Suggesting settings from a project's history. It changes nothing."""

import asyncio
from typing import Any

from msgspec.structs import asdict

from gateway.ledger.reads.past import read_past
from gateway.operations.visit import Visit
from policies.suggestions.advice import Advice, advise
from policies.values.documents import merge_patch, to_document, without_defaults
from tool_registry.mcp_upstream import McpUpstream


class Proposal(Advice, frozen=True, kw_only=True):
    """Suggested settings with their evidence. `patch` is for `PATCH /v1/policy`."""

    # For `POST /v1/manifests`: the patch, and each tool that changes, whole. Its secrets are
    # masked, which keeps the stored ones.
    manifest: dict[str, Any]


async def propose(visit: Visit, seconds: float) -> Proposal:
    catalog = visit.catalog
    async with visit.reading() as reader:
        past = await read_past(reader, seconds)
    tools = {name: tool.rules for name, tool in catalog.tools.items()}
    # In a thread, so that calls are served meanwhile.
    advice = await asyncio.to_thread(advise, past, catalog.policy, tools)
    changed = []
    for name, patch in advice.tools.items():
        tool = catalog.tools[name]
        upstream = tool.definition.upstream
        if isinstance(upstream, McpUpstream) and upstream.command:
            advice.notes.append(f"{name} can be changed only in the file of `serve --config`.")
            continue
        definition = to_document(without_defaults(tool.definition))
        changed.append({"name": name, **merge_patch(definition, patch)})
        if tool.owner:
            advice.notes.append(f"Change {name} in the manifest {tool.owner} too, which made it.")
        if "spend" in patch:
            advice.notes.append(f"A change to the spend of {name} voids its calls that now wait.")
    return Proposal(**asdict(advice), manifest={"policy": advice.patch, "tools": changed})
