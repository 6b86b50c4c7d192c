import asyncio
import re
import socket
import sys
from contextlib import asynccontextmanager

import pytest
import uvicorn
from starlette.responses import Response

from policies.config.pins import pin_of
from tests.importers import listing_server
from tests.importers.conftest import AnyVariable
from tests.importers.listing_server import ANY, OUTPUT, TOOLS, listing
from tests.support.upstream import hang
from tool_registry.importers.drafts import Draft
from tool_registry.importers.naming import name_of_command, name_of_url
from tool_registry.importers.variables import Variables
from tool_registry.manifest_file import read_document, read_manifest

TIERS = {
    "files_read": "read_only",
    "list_files": "mutation",
    "delete_file": "mutation",
    "shell": "compute",
}
HEADER = ("--header", "Authorization: Bearer s3cr3t")


@asynccontextmanager
async def serving(server, *, revision=None):
    """Gives its URL. It wants the token, and with `revision` refuses every other."""
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        headers = dict(scope["headers"])
        if headers.get(b"authorization") != b"Bearer s3cr3t":
            return await Response(status_code=401)(scope, receive, send)
        if revision and headers.get(b"mcp-protocol-version", b"2025-11-25").decode() != revision:
            return await Response(status_code=400)(scope, receive, send)
        return await app(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(guarded, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with server.session_manager.run():
            running = asyncio.create_task(web.serve([listener]))
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            finally:
                web.should_exit = True
                await running


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
async def test_imports_every_page_over_http(importer, project, revision):
    async with serving(listing(TOOLS), revision=revision) as url:
        imported = await asyncio.to_thread(importer, "mcp", url, "--name", "files", *HEADER)
    assert {name: tool["tier"] for name, tool in imported.tools.items()} == TIERS
    assert imported.tools["files_read"]["upstream"] == {
        "kind": "mcp",
        "url": url,
        "headers": {"Authorization": "Bearer ${FILES_AUTHORIZATION}"},
        "tool": "files.read",
        "pin": pin_of(TOOLS[0]),
    }
    assert "s3cr3t" not in imported.text + imported.notes
    assert "shell: the pattern '([' cannot be checked" in imported.notes

    manifest = read_manifest(imported.path, AnyVariable())
    assert (await project.post("/v1/manifests", project.admin, manifest)).code == 200
    tool = await project.get("/v1/tools/files_read")
    assert (tool["description"], tool["output_schema"]) == ("Reads ${HOME} as nobody", OUTPUT)


def test_imports_a_command_without_its_secrets(importer):
    command = [sys.executable, listing_server.__file__, "--api-key"]
    imported = importer("mcp", "--env", "FILES_KEY=s3cr3t", "--", *command, "0ther")
    assert {name: tool["tier"] for name, tool in imported.tools.items()} == TIERS
    name = read_document(imported.path)["name"]
    assert name == name_of_command([*command, "another"]) != name_of_command(command[:2])
    assert imported.tools["files_read"]["upstream"] == {
        "kind": "mcp",
        "command": [*command, f"${{{re.sub('[-.]', '_', name.upper())}_SECRET}}"],
        "env": {"FILES_KEY": "${FILES_KEY}"},
        "tool": "files.read",
        "pin": pin_of(TOOLS[0] | {"description": "Reads ${HOME} as [redacted]"}),
    }
    assert imported.definition("files_read").description == "Reads ${HOME} as [redacted]"


async def test_a_tool_that_is_left_out_is_named(importer):
    odd = ANY | {"properties": {"a": {"type": "object", "x-mcp-header": "A"}}}
    tools = [TOOLS[1], TOOLS[1], {"name": "odd", "inputSchema": odd}, TOOLS[2]]
    async with serving(listing(tools)) as url:
        header = ("--header", "Authorization: Bearer ${KEY}")
        imported = await asyncio.to_thread(importer, "mcp", url, *header, KEY="s3cr3t")
    assert list(imported.tools) == ["list_files", "delete_file"]
    assert "Skipped list_files: the server lists it again" in imported.notes
    assert "Skipped odd: clients would drop it" in imported.notes
    assert "Bearer ${KEY}" in imported.text


async def test_a_server_that_gives_no_list_gets_one_line(importer, upstream):
    upstream.script("/mcp", hang())
    async with serving(listing(TOOLS, cursors=("a", "a"))) as url:
        for arguments, cause in (
            ([f"{url}?key=s3cr3t"], "HTTP 401; give credentials with --header"),
            ([f"{url}x", *HEADER], "HTTP 404"),
            ([url, *HEADER], "the same cursor twice"),
            ([f"{upstream.url}/mcp", "--timeout", "0.1"], "no list came within 0.1 s"),
            (["--", "no-such-program"], "No such file"),
            (["--env", "K=s3cr3t", "--", "sh", "-c", "echo bad $K >&2"], "bad [redacted]"),
        ):
            [line] = (await asyncio.to_thread(importer.error, "mcp", *arguments)).splitlines()
            assert cause in line
            assert "s3cr3t" not in line


@pytest.mark.parametrize(
    ("given", "printed"),
    [
        ("--token=s3cr3t", "--token=${X_SECRET}"),
        ("API_KEY=s3cr3t", "API_KEY=${X_SECRET}"),
        ("Authorization: Bearer s3cr3t", "Authorization: ${X_SECRET}"),
        ("postgres://me:s3@cr3t@db/app", "postgres://me:${X_SECRET}@db/app"),
        ("ghp_a1B2c3D4e5F6g7H8i9J0k1", "ghp_${X_SECRET}"),
        ("@scope/server-files@2025.1.14", "@scope/server-files@2025.1.14"),
        ("${HOME}", "$${HOME}"),
    ],
)
def test_what_looks_like_a_secret_in_a_command_becomes_a_variable(given, printed):
    assert Variables(Draft("x"), {}).command(["server", given]) == ["server", printed]


def test_a_secret_in_a_url_becomes_a_variable():
    url = Variables(Draft("x"), {}).url("http://localhost/a1B2c3D4e5F6g7H8i9J0k1/mcp?k=s3cr3t")
    assert url == "http://localhost/${X_SECRET_2}/mcp?k=${X_SECRET}"


def test_a_manifest_is_named_after_its_host_and_path_but_no_secret():
    assert name_of_url("http://localhost/crm/mcp") == "localhost-crm-mcp"
    assert name_of_url("http://localhost/a1B2c3D4e5F6g7H8i9J0k1/mcp?k=s3cr3t") == "localhost-mcp"
