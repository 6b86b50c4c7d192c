"""`tiergate import mcp --config`, on the files that MCP clients keep."""

import asyncio
import json

import pytest

from tests.importers.conftest import AnyVariable
from tests.mcp.wire import HANDSHAKE
from tests.support.asking_server import COMMAND
from tests.support.scripted_mcp import ScriptedServer
from tool_registry.manifest_file import read_document, read_manifest

PROGRAM, *ARGS = COMMAND
PLAIN = {"command": PROGRAM, "args": ARGS, "env": {"API_KEY": "s3cr3t-key", "LEVEL": "debug"}}
USUAL = json.dumps({"mcpServers": {"my files": PLAIN}}, indent=1)


def imported_from(importer, content, *options, name="mcp.json", **variables):
    (path := importer.folder / name).write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return importer("mcp", "--config", path, *options, **variables)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mcp.json", USUAL),
        ("mcp.json", USUAL.replace("\n", "\r\n").encode("utf-8-sig")),
        ("mcp.json", USUAL.encode("utf-16")),
        ("mcp.json", f'// Mine\n{{"servers": {{"my files": {json.dumps(PLAIN)}, /* more */}},}}'),
        (
            "settings.json",
            json.dumps({"mcp": {"servers": {"my files": {"type": "stdio", **PLAIN}}}}),
        ),
        (
            "settings.json",
            json.dumps(
                {
                    "context_servers": {
                        "my files": {
                            "command": {"path": PROGRAM, "args": ARGS, "env": PLAIN["env"]}
                        }
                    }
                }
            ),
        ),
        (
            "opencode.json",
            json.dumps({"mcp": {"my files": {"command": COMMAND, "environment": PLAIN["env"]}}}),
        ),
        (
            "config.toml",
            f'[mcp_servers."my files"]\ncommand = "{PROGRAM}"\nargs = {json.dumps(ARGS)}\n'
            'env = {API_KEY = "s3cr3t-key", LEVEL = "debug"}',
        ),
    ],
    ids=range(8),
)
def test_every_dialect_gives_the_same_manifest_without_its_secret(importer, name, content):
    imported = imported_from(importer, content, name=name)

    env = {"API_KEY": "${MY_FILES_API_KEY}", "LEVEL": "debug"}
    assert read_document(imported.path)["servers"] == {"my_files": {"command": COMMAND, "env": env}}
    assert imported.tools["my_files_act"]["upstream"]["server"] == "my_files"
    assert "s3cr3t" not in imported.text + imported.notes
    assert "Export MY_FILES_API_KEY" in imported.notes


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("Bearer s3cr3t-key", "Bearer ${CRM_AUTHORIZATION}"),
        *(
            (f"Bearer {each}", "Bearer ${CRM_KEY}")
            for each in (
                "${CRM_KEY}",
                "${env:CRM_KEY}",
                "${input:crm-key}",
                "{env:CRM_KEY}",
                "$CRM_KEY",
            )
        ),
        ("Bearer ${UNSET:-s3cr3t-key}", "Bearer ${CRM_AUTHORIZATION}"),
    ],
)
async def test_a_servers_secret_is_used_and_not_printed(importer, project, written, printed):
    async with ScriptedServer(HANDSHAKE) as server:
        server.tools = [{"name": "create_lead", "title": "New lead", "inputSchema": {}}]
        content = json.dumps(
            {"mcpServers": {"crm": {"url": server.url, "headers": {"Authorization": written}}}}
        )
        imported = await asyncio.to_thread(imported_from, importer, content, CRM_KEY="s3cr3t-key")

        assert server.seen("tools/list")[0].headers["Authorization"] == "Bearer s3cr3t-key"
        assert server.sessions == set()
        off = {"resources": False, "prompts": False}
        crm = read_document(imported.path)["servers"]["crm"]
        assert crm == {"url": server.url, "headers": {"Authorization": printed}, **off}
        await project.apply(**read_manifest(imported.path, AnyVariable()))
        assert (await project.call("crm_create_lead"))["status"] == "ok"


def test_a_server_that_cannot_be_read_is_named_and_never_loses_its_tools(importer):
    others = {
        "off": PLAIN | {"disabled": True},
        "old": {"type": "sse", "url": "http://127.0.0.1:9/sse"},
        "gone": {"command": "no-such-program"},
        "unset": PLAIN | {"env": {"KEY": "${NOT_EXPORTED}"}},
    }
    imported = imported_from(importer, json.dumps({"mcpServers": {"files": PLAIN, **others}}))

    assert list(imported.tools) == ["files_act"]
    assert all(f"Skipped the server {name}" in imported.notes for name in others)
    assert "NOT_EXPORTED is not set" in imported.notes
    assert "The server gone" in importer.error(
        "mcp", "--config", importer.folder / "mcp.json", "--update", imported.path
    )


def test_importing_again_keeps_what_was_turned_on(importer):
    first = imported_from(importer, USUAL)
    first.path.write_text(first.text.replace("    env:", "    resources: true\n    env:"))

    again = imported_from(importer, USUAL, "--update", first.path)

    assert read_document(again.path) == read_document(first.path)
    assert read_document(again.path)["servers"]["my_files"]["resources"] is True


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"mcpServers": {', "line 1"),
        (b'{"a": "\xe9"}', "UTF-8"),
        (b"[]", "names no server"),
        (b'{"servers": {"a": {}, "a": {}}}', "Duplicate key"),
    ],
)
def test_a_faulty_file_gets_one_line(importer, content, cause):
    (path := importer.folder / "mcp.json").write_bytes(content)

    [line] = importer.error("mcp", "--config", path).splitlines()

    assert cause in line


@pytest.mark.parametrize(
    "word", ['{"apiKey":"s3cr3t-7a"}', "DB_PASS=s3cr3t-7a", "MYSQL_PWD=s3cr3t-7a"]
)
def test_a_secret_inside_an_argument_is_not_printed(importer, word):
    entry = {"command": PROGRAM, "args": [*ARGS, "-e", word]}

    imported = imported_from(importer, json.dumps({"mcpServers": {"s": entry}}))

    assert ("s3cr3t" in imported.text, "${S_SECRET}" in imported.text) == (False, True)


def test_tools_that_the_client_switches_off_are_left_out(importer):
    servers = {"on": PLAIN, "off": PLAIN | {"disabledTools": ["act"]}}

    imported = imported_from(importer, json.dumps({"mcpServers": servers}))

    assert list(imported.tools) == ["on_act"]
