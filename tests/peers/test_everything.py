"""The official `everything` server, imported and called through the gateway, and called direct."""

import asyncio
import re
import secrets
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from tests.peers import programs
from tests.support.gateway import Gateway
from tests.support.project import Project

pytestmark = programs.installed
COMMAND = list(map(str, programs.EVERYTHING_SERVER))
OPTIONS = {"by_alias": True, "exclude_none": True, "mode": "json"}
CLOCK = re.compile(r"\d+:\d\d:\d\d")


async def answer(context, params):
    return types.ElicitResult(action="accept", content={"name": "A tester"})


@pytest.fixture(scope="module")
async def configured(gateway, terminal, tmp_path_factory):
    importing = ("import", "mcp", "--name", "everything", "--as-server", "--", *COMMAND)
    printed = await asyncio.to_thread(terminal.output, *importing)
    manifest = tmp_path_factory.mktemp("everything") / "tools.yaml"
    manifest.write_text(
        re.sub(r"(?m)^(    (resources|prompts|instructions)): false", r"\1: true", printed)
    )
    async with Gateway(gateway.database_url, "--config", manifest, "--project", "all") as own:
        yield own


@pytest.fixture
def both(http, configured, upstream):
    project = Project(http, [configured], upstream, name="all")
    headers = {"Authorization": f"Bearer {project.agent}", "X-Run-Id": secrets.token_hex(6)}
    server = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env=programs.ENVIRONMENT)

    @asynccontextmanager
    async def clients():
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as session,
            Client(server, elicitation_callback=answer, mode="legacy") as direct,
            Client(
                streamable_http_client(f"{configured.url}/mcp", http_client=session),
                elicitation_callback=answer,
            ) as through,
        ):
            yield direct, through

    clients.project = project
    return clients


async def same(clients, ask, *members):
    """Those members of the result, which both have to agree on."""
    found = [(await ask(client)).model_dump(**OPTIONS) for client in clients]
    direct, through = (CLOCK.sub("", str([each.get(name) for name in members])) for each in found)
    assert through == direct
    assert found[0][members[0]]


async def test_resources_prompts_completion_and_instructions_are_the_same(both):
    team = types.PromptReference(type="ref/prompt", name="completable-prompt")
    async with both() as clients:
        await same(clients, lambda c: c.list_resources(), "resources")
        await same(clients, lambda c: c.list_resource_templates(), "resourceTemplates")
        await same(clients, lambda c: c.list_prompts(), "prompts")
        for uri in (
            "demo://resource/static/document/features.md",
            "demo://resource/dynamic/text/1",
        ):
            await same(clients, lambda c, uri=uri: c.read_resource(uri), "contents")
        await same(clients, lambda c: c.get_prompt("args-prompt", {"city": "Oslo"}), "messages")
        embedding = {"resourceType": "Text", "resourceId": "1"}
        await same(clients, lambda c: c.get_prompt("resource-prompt", embedding), "messages")
        await same(
            clients, lambda c: c.complete(team, {"name": "department", "value": "S"}), "completion"
        )
        typing = (team, {"name": "name", "value": ""}, {"department": "Sales"})
        await same(clients, lambda c: c.complete(*typing), "completion")
        assert clients[1].instructions.endswith(clients[0].instructions.strip())


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("echo", {"message": "é"}),
        ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ("get-resource-links", {"count": 2}),
        ("get-resource-reference", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-tiny-image", {}),
        ("trigger-long-running-operation", {"duration": 0.2, "steps": 2}),
        ("trigger-elicitation-request", {}),
    ],
)
async def test_a_tools_result_is_the_same(both, tool, arguments):
    async with both() as clients:
        await same(clients, lambda c: c.call_tool(tool, arguments), "content", "structuredContent")


async def test_the_tools_are_the_same_but_for_a_task_and_none_has_drifted(both):
    async with both() as clients:
        lists = [(await client.list_tools()).tools for client in clients]
    direct, through = (
        {t.name: (t.title, t.description, t.input_schema) for t in tools} for tools in lists
    )

    del direct["simulate-research-query"]
    assert through == direct
    assert (await both.project.get("/v1/drifts"))["items"] == []
