"""An MCP server on the SDK that lists one tool a page. As a script, it speaks over stdio."""

import asyncio
import os

from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.types import ListToolsResult, Tool

ANY = {"type": "object"}
OUTPUT = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = [
    {
        "name": "files.read",
        "description": f"Reads ${{HOME}} as {os.environ.get('FILES_KEY', 'nobody')}",
        "inputSchema": ANY,
        "outputSchema": OUTPUT,
        "annotations": {"readOnlyHint": True},
    },
    {"name": "list_files", "inputSchema": ANY},
    {"name": "delete_file", "inputSchema": ANY, "annotations": {"readOnlyHint": True}},
    {"name": "shell", "inputSchema": ANY | {"properties": {"line": {"pattern": "(["}}}},
]


def listing(tools, cursors=("", "2", "3", None)):
    async def list_tools(context, params):
        index = 0 if params is None or params.cursor is None else cursors.index(params.cursor) + 1
        return ListToolsResult(
            tools=[Tool.model_validate(tools[index])], next_cursor=cursors[index]
        )

    return Server("My Files", on_list_tools=list_tools)


async def main():
    server = listing(TOOLS)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main())
