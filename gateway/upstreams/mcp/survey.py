"""Asking a server once what it has, for an import. It needs no database, and calls no tool."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from gateway.network import Network
from gateway.upstreams.callers import Caller
from gateway.upstreams.hosts import HostRules
from gateway.upstreams.http import HttpSender
from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.endpoint import Endpoint
from gateway.upstreams.mcp.lists import NoResult, read_list
from gateway.upstreams.mcp.messages import McpRequest, Outgoing
from gateway.upstreams.mcp.negotiation import Agreement
from gateway.upstreams.mcp.process import ServerProcess
from gateway.upstreams.oauth.sender import AuthorizedSender
from policies.replies.questions import MODES
from policies.replies.reply import Reply
from policies.values.errors import Invalid
from tool_registry.importers.mcp_server import Survey
from tool_registry.upstreams.mcp_upstream import McpUpstream

_MAX_BYTES = 32 * 2**20


def survey(upstream: McpUpstream, seconds: float, network: Network) -> Survey:
    """It asks as a drift check does, so that both are shown the same."""
    asking = _of_a_command if upstream.command else partial(_of_a_url, network)
    try:
        return asyncio.run(asyncio.wait_for(asking(upstream, seconds + 1), seconds))
    except TimeoutError:
        raise Invalid(
            f"no list came within {seconds:g} s; raise --timeout if it is only slow"
        ) from None
    except NoResult as failure:
        hint = "; give credentials with --header" if failure.reply.status in (401, 403) else ""
        raise Invalid(f"{failure}{hint}") from None


async def _of_a_url(network: Network, upstream: McpUpstream, seconds: float) -> Survey:
    async with HttpSender(HostRules(), network, max_result_bytes=_MAX_BYTES) as sender:
        endpoint = Endpoint(AuthorizedSender(sender), upstream, Caller(""))
        if isinstance(agreed := await endpoint.agree(MODES, seconds), Reply):
            raise NoResult(agreed)
        found = await _listed(
            upstream, agreed, lambda message: endpoint.send(message, agreed, seconds)
        )
        await endpoint.end(agreed)
        return found


async def _of_a_command(upstream: McpUpstream, seconds: float) -> Survey:
    if isinstance(process := await ServerProcess.start(upstream, _MAX_BYTES), Reply):
        raise NoResult(process)
    # Its end is no news for the log, which here is the manifest.
    process.is_quiet = True
    try:
        if failure := await process.agree(MODES, seconds):
            raise NoResult(failure)
        return await _listed(
            upstream, process.agreement, lambda message: process.exchange(message, seconds)
        )
    except NoResult as failure:
        last = (await process.last_words()).strip().splitlines()[-1:]
        raise Invalid("; its last words: ".join([str(failure), *last])) from None
    finally:
        await process.stop()


async def _listed(
    upstream: McpUpstream, agreed: Agreement, send: Callable[[Outgoing], Awaitable[Reply]]
) -> Survey:
    def ask(params: dict[str, object]) -> Awaitable[Reply]:
        request = McpRequest(upstream=upstream, method="tools/list", params=params)
        return send(messages.outgoing(request, agreed.revision, MODES))

    offers = [name for name in ("resources", "prompts") if name in agreed.capabilities]
    has_tools = "tools" in agreed.capabilities or not offers
    tools = await read_list("tools/list", ask) if has_tools else []
    return Survey(tools, offers + ["instructions"] * bool(agreed.instructions))
