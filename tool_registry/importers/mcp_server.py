"""Tools from a running MCP server. It is asked for its list, and no tool is called."""

import asyncio
import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Tool

from policies.values.errors import Invalid
from policies.values.schemas import ArgumentSchema
from tool_registry.importers.drafts import Draft, Proposal, define, shortened
from tool_registry.importers.naming import name_of_command, name_of_url
from tool_registry.importers.schemas import Schemas
from tool_registry.importers.tiers import Signs, propose
from tool_registry.importers.variables import Variables
from tool_registry.manifest_file import literal
from tool_registry.mcp_upstream import McpUpstream

_MAX_EVENT_BYTES = 32 * 2**20


def import_url(
    url: str, *, name: str | None, headers: list[str], environ: Mapping[str, str], timeout: float
) -> Draft:
    try:
        origin = McpUpstream(url=url).origin
    except ValueError as error:
        raise Invalid(f"{error}. To start a server, put its command after --") from None
    draft = Draft(name or name_of_url(url))
    variables = Variables(draft, environ)
    sent, printed = variables.headers(headers)
    upstream = {"kind": "mcp", "url": variables.url(url)} | ({"headers": printed} if sent else {})
    statuses: list[int] = []

    async def note_status(response: httpx2.Response) -> None:
        # The SDK reports a 401 like any other failure.
        if response.request.method == "POST":
            statuses.append(response.status_code)

    async def ask() -> list[Tool]:
        hooks = {"response": [note_status]}
        async with httpx2.AsyncClient(headers=sent, timeout=None, event_hooks=hooks) as http:
            link = streamable_http_client(
                url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES
            )
            return await _list(Client(link))

    try:
        with _warnings_noted(draft, variables):
            tools = asyncio.run(asyncio.wait_for(ask(), timeout))
    except Exception as error:
        cause = _cause(error, timeout)
        if statuses and statuses[-1] >= 300:
            hint = "; give credentials with --header" if statuses[-1] in (401, 403) else ""
            cause = f"it answered HTTP {statuses[-1]}{hint}"
        raise Invalid(f"Cannot list the tools at {origin}: {variables.masked(cause)}") from None
    return _drafted(draft, tools, upstream, variables)


def import_command(
    command: list[str],
    *,
    name: str | None,
    env: list[str],
    environ: Mapping[str, str],
    timeout: float,
) -> Draft:
    draft = Draft(name or name_of_command(command))
    variables = Variables(draft, environ)
    given, printed = variables.environment(env)
    upstream: dict[str, Any] = {"kind": "mcp", "command": variables.command(command)}
    upstream |= {"env": printed} if printed else {}
    server = StdioServerParameters(command=command[0], args=command[1:], env=given)
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            with _warnings_noted(draft, variables):
                asking = _list(Client(stdio_client(server, errlog=log)))
                tools = asyncio.run(asyncio.wait_for(asking, timeout))
        except Exception as error:
            log.seek(0)
            last = [f"its last words: {line}" for line in log.read().strip().splitlines()[-1:]]
            cause = shortened(variables.masked("; ".join([_cause(error, timeout), *last])), 500)
            raise Invalid(f"Cannot list the tools of {command[0]}: {cause}") from None
    draft.notes.append("A command is declared only in the file given to `tiergate serve --config`.")
    return _drafted(draft, tools, upstream, variables)


async def _list(client: Client) -> list[Tool]:
    tools: list[Tool] = []
    cursors: list[str | None] = [None]
    async with client:
        while True:
            page = await client.list_tools(cursor=cursors[-1])
            tools += page.tools
            # An empty cursor is a cursor like any other.
            if page.next_cursor is None:
                return tools
            if page.next_cursor in cursors:
                raise Invalid("its list never ends, since it gave the same cursor twice")
            cursors.append(page.next_cursor)


def _drafted(
    draft: Draft, tools: list[Tool], upstream: dict[str, Any], variables: Variables
) -> Draft:
    seen = set()
    for tool in tools:
        with draft.skipping(tool.name):
            if tool.name in seen:
                raise Invalid("the server lists it again, and only the first is imported")
            seen.add(tool.name)
            draft.add(_proposal(tool, upstream, variables))
    return draft


def _proposal(tool: Tool, upstream: dict[str, Any], variables: Variables) -> Proposal:
    if tool.execution and tool.execution.task_support == "required":
        raise Invalid("it runs only as an MCP task, which the gateway does not start")
    notes: list[str] = []
    schema = tool.input_schema
    try:
        ArgumentSchema(schema).compile()
    except Invalid as error:
        notes.append(f"its schema is rewritten, since it cannot be used as it is: {error}")
        schema = Schemas(schema).standalone(schema, notes)
    hints = tool.annotations
    description = variables.masked(tool.description or tool.title or "")
    reads = bool(hints and hints.read_only_hint)
    guess = propose(Signs(tool.name, description, schema, read_only_hint=reads))
    upstream = upstream | {"tool": literal(tool.name)}
    definition = define(
        guess, description, upstream, input_schema=schema, output_schema=tool.output_schema
    )
    return Proposal(tool.name, tool.name, definition, guess.reason, notes)


@contextmanager
def _warnings_noted(draft: Draft, variables: Variables) -> Iterator[None]:
    """The SDK drops a malformed tool with only a line in its log, where it also puts tracebacks."""
    handler = BufferingHandler(capacity=10_000)
    handler.setLevel(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        yield
        said = dict.fromkeys(variables.masked(record.getMessage()) for record in handler.buffer)
        draft.notes += [f"The MCP client warns: {shortened(text, 300)}" for text in said]
    finally:
        logging.root.removeHandler(handler)


def _cause(error: BaseException, timeout: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no list came within {timeout:g} s; raise --timeout if it is only slow"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return " ".join(str(error).split()) or type(error).__name__
