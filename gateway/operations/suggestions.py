"""Suggesting settings from a project's history. It changes nothing."""

import asyncio
from typing import Any

from msgspec.structs import asdict

from gateway.ledger.reads.past import draw_sample, read_page
from gateway.operations.visit import Visit
from policies.suggestions.advice import Advice, Survey
from policies.values.documents import merge_patch, to_document, without_defaults
from tool_registry.upstreams.mcp_upstream import McpUpstream

# However many people ask, a worker holds one sample and one connection.
_ONE_AT_A_TIME = asyncio.Lock()


class Proposal(Advice, frozen=True, kw_only=True):
    """Suggested settings with their evidence. `patch` is for `PATCH /v1/policy`."""

    # For `POST /v1/manifests`: the patch, and each tool that changes, whole. Its secrets are
    # masked, which keeps the stored ones.
    manifest: dict[str, Any]


async def propose(visit: Visit, seconds: float) -> Proposal:
    catalog, advice = visit.catalog, await _survey(visit, seconds)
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


async def _survey(visit: Visit, seconds: float) -> Advice:
    tools = {name: tool.rules for name, tool in visit.catalog.tools.items()}
    survey = Survey(visit.catalog.policy, tools)
    async with _ONE_AT_A_TIME:
        async with visit.reading() as reader:
            sample = await draw_sample(reader, seconds)
        for page in sample.pages():
            async with visit.reading() as reader:
                runs = await read_page(reader, page, sample.since)
            for past in runs:
                survey.add(past)
                # Live calls are served in between.
                await asyncio.sleep(0)
    return survey.advice(sampled=sample.is_partial)
