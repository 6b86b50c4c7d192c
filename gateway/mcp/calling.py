"""From what a `tools/call` asks for to its result, however the request was read."""

from contextlib import suppress
from functools import partial

from gateway.auth.tokens import Credential
from gateway.calls.preparation import CallRequest
from gateway.ledger.errors import OUTAGES
from gateway.mcp.asking import Resumption, call_or_ask
from gateway.mcp.listing import promised_output
from gateway.mcp.names import prefix_of
from gateway.mcp.refusals import envelope_for
from gateway.mcp.results import Result, failure, result_of
from gateway.mcp.revisions import HANDSHAKES, as_carried, load_types
from gateway.services import Services
from policies.values.errors import Unauthenticated
from tool_registry.catalog import RegisteredTool
from tool_registry.upstreams.mcp_upstream import McpUpstream


async def call_tool(
    services: Services,
    credential: Credential,
    asked: CallRequest,
    tool: RegisteredTool | None,
    revision: str,
    resumed: Resumption | None = None,
) -> Result:
    """Raises only `Unauthenticated`, for a token revoked since this replica last looked."""
    if is_mcp(tool):
        await load_types()
    try:
        if isinstance(envelope := await call_or_ask(services, credential, asked, resumed), dict):
            return envelope
        # Admission has brought the cache up to date. An outage now must not read as "not sent".
        prefix = ""
        with suppress(*OUTAGES):
            catalog = await services.registry.cached(credential.principal.project)
            tool = catalog.tools.get(asked.tool, tool)
            prefix = prefix_of(catalog, tool.server, "resources") if tool and tool.server else ""
        return result_of(
            envelope,
            from_mcp=is_mcp(tool),
            promised=promised_output(tool, handshake=revision in HANDSHAKES) if tool else None,
            sieve=partial(as_carried, revision),
            uri_prefix=prefix,
        )
    except Unauthenticated:
        raise
    except Exception as error:
        return failure(envelope_for(error))


def is_mcp(tool: RegisteredTool | None) -> bool:
    return tool is not None and isinstance(tool.definition.upstream, McpUpstream)
