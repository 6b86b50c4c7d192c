"""The official conformance suite, run against /mcp with its fixture tools behind the gateway."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, suppress

import pytest

from tests.mcp.wire import HANDSHAKE, STATELESS, mcp_tool, text
from tests.peers import programs
from tests.support.gateway import Gateway
from tests.support.scripted_mcp import QUESTION, ScriptedServer, said

pytestmark = programs.installed

_BOTH = [
    *("tools-list", "tools-call-simple-text", "tools-call-image", "tools-call-audio"),
    *("tools-call-embedded-resource", "tools-call-mixed-content", "tools-call-error"),
    *("tools-call-with-progress", "json-schema-2020-12", "dns-rebinding-protection"),
    *("resources-list", "resources-read-text", "resources-read-binary", "resources-templates-read"),
    *("prompts-list", "prompts-get-simple", "prompts-get-with-args", "prompts-get-with-image"),
    *("prompts-get-embedded-resource", "completion-complete"),
]
_ASKING = [
    *("basic-elicitation", "request-state", "multi-round", "missing-input-response"),
    *("non-tool-request", "result-type", "unsupported-methods", "tampered-state"),
    *("ignore-extra-params", "validate-input"),
]
APPLICABLE = {
    HANDSHAKE: [
        *_BOTH,
        "server-initialize",
        "ping",
        "resources-subscribe",
        "resources-unsubscribe",
    ],
    STATELESS: [
        *_BOTH,
        *("server-stateless", "caching", "server-sse-multiple-streams"),
        *("http-header-validation", "http-custom-header-server-validation"),
        "sep-2164-resource-not-found",
        *(f"input-required-result-{name}" for name in _ASKING),
    ],
}
# Checks inside those scenarios that need a tool that asks for sampling.
NEED_SAMPLING = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
}

IMAGE = {"type": "image", "mimeType": "image/png", "data": "aGk="}
RESOURCE = {"type": "resource", "resource": {"uri": "t://a", "mimeType": "text/plain", "text": "a"}}
CONTENT = {
    "test_simple_text": [text("This is a simple text response for testing.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "mimeType": "audio/wav", "data": "aGk="}],
    "test_embedded_resource": [RESOURCE],
    "test_multiple_content_types": [text("All three:"), IMAGE, RESOURCE],
    "test_tool_with_progress": [text("Done.")],
}
SCHEMAS = {
    "test_headers": {"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}


@asynccontextmanager
async def adding_token(gateway, token):
    """The suite sends no token. This adds one, and leaves every other byte as it is."""
    header = f"Authorization: Bearer {token}\r\n".encode()

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(re.sub(rb"^\w+ /mcp\S* HTTP/1.1\r\n", lambda m: m[0] + header, data))
        writer.close()

    async def serve(from_suite, to_suite):
        from_gateway, to_gateway = await asyncio.open_connection("127.0.0.1", gateway.port)
        await asyncio.gather(pump(from_suite, to_gateway), pump(from_gateway, to_suite))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp?schemas=original"


async def register_fixtures(project):
    for name, content in CONTENT.items():
        await mcp_tool(project, name, {"content": content}, progress=[0, 50, 100], description=name)
    for name, schema in SCHEMAS.items():
        await mcp_tool(project, name, {"content": []}, input_schema=schema, description=name)
    failed = {"content": [text("This tool always fails.")], "isError": True}
    await mcp_tool(project, "test_error_handling", failed, description="Fails.")


class Fixtures(ScriptedServer):
    """The resources, prompts and questions that the suite looks for."""

    def _result(self, call, handler):
        uri = call.params.get("uri")
        if uri == "test://static-binary":
            return {"contents": [{"uri": uri, "mimeType": "image/png", "blob": "aGk="}]}
        if uri in self.resources:
            return {
                "contents": [{"uri": uri, "mimeType": "text/plain", "text": self.resources[uri]}]
            }
        if call.method == "prompts/list":
            return {"prompts": [{"name": name, "description": name} for name in PROMPTS]}
        return super()._result(call, handler)


def prompt(*blocks):
    return {"messages": [{"role": "user", "content": block} for block in blocks]}


def asking(*keys, then):
    """It asks for each key in turn."""

    def handler(call):
        done = int(call.params.get("requestState", 0))
        done += keys[done] in call.params.get("inputResponses", {})
        if done == len(keys):
            return then
        requests = {keys[done]: QUESTION}
        return {
            "resultType": "input_required",
            "inputRequests": requests,
            "requestState": str(done),
        }

    return handler


PROMPTS = {
    "test_simple_prompt": lambda _: prompt(text("Simple.")),
    "test_prompt_with_arguments": lambda call: prompt(text(json.dumps(call.params["arguments"]))),
    "test_prompt_with_embedded_resource": lambda _: prompt(RESOURCE),
    "test_prompt_with_image": lambda _: prompt(IMAGE),
    "test_input_required_result_prompt": asking("context", then=prompt(text("Asked."))),
}
QUESTIONS = {
    "elicitation": ["user_name"],
    "request_state": ["confirm"],
    "multi_round": ["name", "colour"],
    "tampered_state": ["confirm"],
}


async def register_server(project, server):
    server.resources = {"test://static-text": "Text.", "test://template/123/data": "For 123."}
    asks = {f"test_input_required_result_{name}": keys for name, keys in QUESTIONS.items()}
    server.handlers = PROMPTS | {
        name: asking(*keys, then=said("Done.")) for name, keys in asks.items()
    }
    tool = {"tier": "read_only", "description": "Asks.", "upstream": {"server": "fixtures"}}
    await project.apply(
        servers={"fixtures": {"url": server.url, "resources": True, "prompts": True}},
        tools=[{"name": name, **tool} for name in asks],
    )


async def run_suite(url, revision, folder):
    """Each scenario's checks."""
    options = ["server", "--url", url, "--requirements", revision, "--output-dir", folder]
    suite = await asyncio.create_subprocess_exec(
        *programs.CONFORMANCE, *options, env=programs.ENVIRONMENT, cwd=folder
    )
    await suite.wait()  # It fails, since it also wants sampling, logging and tasks.
    name = re.compile(r"server-(.+)-\d{4}-\d\d-\d\dT")
    reports = folder.glob("*/checks.json")
    return {name.match(path.parent.name)[1]: json.loads(path.read_text()) for path in reports}


@pytest.mark.parametrize("revision", [HANDSHAKE, STATELESS])
async def test_every_scenario_for_what_is_offered_passes(project, gateway, tmp_path, revision):
    await register_fixtures(project)

    # Some scenarios leave a question unanswered, which a gateway would wait for as it stops.
    async with (
        Gateway(gateway.database_url, mcp_answer_seconds=3) as own,
        Fixtures(STATELESS) as server,
        adding_token(own, project.agent) as url,
    ):
        await register_server(project, server)
        scenarios = await run_suite(url, revision, tmp_path)

    for name in APPLICABLE[revision]:
        checks = [check for check in scenarios[name] if check["id"] not in NEED_SAMPLING]
        assert not [check for check in checks if check["status"] in ("FAILURE", "WARNING")], name
        # Every scenario has this one check, even if it has tried nothing else.
        passed = {check["id"] for check in checks if check["status"] == "SUCCESS"}
        assert passed - {"wire-schema-valid"}, name
    # To the suite, a refusal by the gateway would pass for a tool's text, or for its error.
    reached = {seen.path for seen in project.upstream.requests if b"tools/call" in seen.body}
    assert reached >= {f"/{name}" for name in (*CONTENT, "test_error_handling")}
