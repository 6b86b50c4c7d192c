"""Requests made up from our own OpenAPI document get no 500, and no answer outside it.

Set SCHEMATHESIS_EXAMPLES for a longer search.
"""

import asyncio
import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from gateway.api.reference import openapi_document
from gateway.database.connection import connect
from policies.config.tiers import Tier
from tests.support.gateway import Gateway
from tests.support.project import SPEND, Project
from tests.support.upstream import reply

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 12))
OPERATIONS = {
    operation["operationId"]: (path, method)
    for path, methods in openapi_document()["paths"].items()
    for method, operation in methods.items()
}
ALWAYS_ASK = {"approval": "always"}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
async def replica(postgres):
    async with Gateway(await postgres.create_database(), upstream_allow="127.0.0.1") as replica:
        yield replica


@pytest.fixture(scope="module")
def schema(replica):
    return schemathesis.openapi.from_url(f"{replica.url}/openapi.json")


@pytest.fixture
def project(http, replica, upstream):
    return Project(http, [replica], upstream)


@pytest.fixture
def everyone(project):
    return project.token("me", "agent", "host", "approver", "admin", tiers=list(Tier))


@pytest.fixture
async def real(project, everyone, replica):
    """For each path parameter, values that name something."""
    project.upstream.script("/pay", reply(500))
    project.upstream.script("/find", reply(json=[]))
    await project.tool("pay", "financial", spend=SPEND, redact=["/card"])
    await project.tool("find", "read_only", policy={"max_calls_per_run": 50}, cost_usd=0.01)
    await project.tool("local", "mutation", upstream={"kind": "local"})
    server = {"name": "spare", "url": f"{project.upstream.url}/mcp"}
    await project.post("/v1/manifests", everyone, {"servers": [server]})
    await project.open_run("job", agents=["agent-1", "me"], budget={"max_calls": 9})
    calls = [await project.call("pay", {"amount": amount}, run="job") for amount in (500, 1.5)]
    calls.append(await project.call("local", run="job", token=everyone))
    for _ in range(5):
        looping = await project.call("find", run="job")
    hook = await project.post("/v1/webhooks", everyone, {"url": project.upstream.url})
    await project.post("/v1/agents/gone/disable", everyone)
    await project.post("/v1/revocations", everyone, {"sub": "gone"})
    await project.tool("ship", "mutation", labels={"order": "args.order"}, policy=ALWAYS_ASK)
    held = await project.call("ship", {"order": "order_1"}, run="other")
    granted = await project.decide(held, "approve", grant={"scope": "agent", "seconds": 600})
    erasure = await project.post("/v1/erasures", everyone, {"label": "order:order_0"})
    # Connecting one takes a browser and a provider.
    connection, account = await connect(replica.database_url), f"acct_{project.name}"
    await connection.execute(
        "INSERT INTO accounts (id, project, person, upstream, sealed_tokens) "
        "VALUES ($1, $2, 'me', 'https://api.example.com', '')",
        account,
        project.name,
    )
    await connection.close()
    return {
        "account_id": [account],
        "grant_id": [granted["grant_id"]],
        "erasure_id": [erasure["id"]],
        "name": ["find", "pay", "local"],
        "run_id": ["job"],
        "call_id": [call["call_id"] for call in (*calls[::-1], looping)],
        "escalation_id": [escalation["id"] for escalation in await project.escalations()],
        "webhook_id": [hook["id"]],
        "sub": ["agent-1"],
        "program": ["claude-code", "codex", "gemini-cli"],
    }


def aimed_at(url, body):
    """The gateway would look up and dial whatever a tool or a webhook names."""
    if isinstance(body, list):
        return [aimed_at(url, item) for item in body]
    if not isinstance(body, dict):
        return body
    return {
        key: url if key in ("url", "token_url") and isinstance(value, str) else aimed_at(url, value)
        for key, value in body.items()
    }


@pytest.mark.parametrize("name", OPERATIONS)
async def test_every_answer_fits_the_document(schema, project, everyone, real, name):
    path, method = OPERATIONS[name]
    operation, codes = schema[path][method], []
    real |= {"name": ["spare"]} if path.startswith("/v1/servers") else {}
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    # A request changes what the next one meets, so a failure cannot be shrunk.
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(cases, st.integers(0, 4))
    def exercise(case, choice):
        case.body = aimed_at(project.upstream.url, case.body)
        for parameter in (case.path_parameters or ()) if choice < 4 else ():
            case.path_parameters[parameter] = real[parameter][choice % len(real[parameter])]
        headers = {"Authorization": f"Bearer {everyone}"}
        codes.append(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

    # In a thread, so that the upstream can answer meanwhile.
    await asyncio.to_thread(exercise)

    assert set(codes) - {401, 403, 404}, "no request got as far as the route's own work"
