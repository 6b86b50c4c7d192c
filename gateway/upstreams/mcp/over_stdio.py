"""MCP servers that the gateway starts, on their first call and again after they end."""

import asyncio
from collections.abc import Collection

import msgspec

from gateway.upstreams.deadline import NOT_READY, Deadline
from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.messages import McpRequest
from gateway.upstreams.mcp.negotiation import negotiate
from gateway.upstreams.mcp.process import OnUnanswered, ServerProcess
from policies.replies.reply import Fault, Reply
from tool_registry.mcp_upstream import McpUpstream

Started = ServerProcess | Reply

# A launcher such as npx may have to fetch the server first.
_START_SECONDS = 120


class StdioServers:
    def __init__(self, declared: Collection[str], max_result_bytes: int) -> None:
        """`declared` holds the origin of each command in this gateway's own `--config` file."""
        self._declared, self._max_bytes = declared, max_result_bytes
        self._servers: dict[bytes, asyncio.Task[Started]] = {}
        self._processes: set[ServerProcess] = set()

    async def call(
        self,
        request: McpRequest,
        project: str,
        timeout_seconds: float,
        on_unanswered: OnUnanswered | None,
    ) -> Reply:
        upstream, deadline = request.upstream, Deadline(timeout_seconds)
        key = msgspec.json.encode((project, upstream.command, upstream.env, upstream.cwd))
        for _ in range(2):
            starting = self._servers.get(key)
            if starting is None or (starting.done() and not _is_up(starting.result())):
                starting = self._servers[key] = asyncio.create_task(self._start(upstream))
            if not await deadline.waited_for(starting):
                return Reply(fault=Fault.NEVER_LEFT, cause="its server is still starting")
            if isinstance(process := starting.result(), Reply):
                return process
            if process.sign_of_life and not await deadline.waited_for(process.sign_of_life):
                return Reply(fault=Fault.NEVER_LEFT, cause="its server has stopped answering")
            if _is_up(process) and (seconds := deadline.seconds_to_send()) is not None:
                process.has_seen_arguments = True
                message = messages.tool_call(request, process.revision)
                return await process.exchange(message, seconds, on_unanswered)
        return NOT_READY

    async def close(self) -> None:
        for starting in self._servers.values():
            starting.cancel()
        await asyncio.gather(*(process.stop() for process in self._processes))

    async def _start(self, upstream: McpUpstream) -> Started:
        if upstream.origin not in self._declared:
            cause = "its command is not in the --config file that this gateway was started with"
            return Reply(fault=Fault.NEVER_LEFT, cause=cause)
        for ended in [process for process in self._processes if not process.alive]:
            self._processes.discard(ended)
            await ended.stop()
        try:
            process = await ServerProcess.start(upstream, self._max_bytes)
        except OSError as error:
            return Reply(fault=Fault.NEVER_LEFT, cause=f"its server cannot start: {error.strerror}")
        self._processes.add(process)
        # An older server may hang or die on a request that it does not know.
        agreement = await negotiate(
            lambda message, _: process.exchange(message, _START_SECONDS), modern_first=False
        )
        if isinstance(agreement, Reply):
            await process.stop()
            return agreement
        process.revision = agreement.revision
        return process


def _is_up(started: Started) -> bool:
    return not isinstance(started, Reply) and started.alive and not started.retired
