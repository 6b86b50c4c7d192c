"""Six published documents, through a real gateway, to a loopback server that checks each request.

The documents are not in the repository. Put them in ../shared/openapi to run these.
"""

import json
import re
from pathlib import Path

import pytest
from aiohttp import web
from openapi_core import Config, OpenAPI
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from openapi_core.exceptions import OpenAPIError
from ruamel.yaml import YAML
from werkzeug.test import EnvironBuilder

from tests.importers.conftest import AnyVariable
from tool_registry.manifest_file import read_manifest

FOLDER = Path(__file__).parents[3] / "shared" / "openapi"
ID = "3be6453c-03eb-4357-ae5a-984a0e574a54"
ACCOUNT = {"AccountSid": "AC" + "0" * 32}
MONEY = {"amount": {"currency": "EUR", "value": 5}, "merchantAccount": "m", "reference": "r"}
NESTED = {"must": [{"should": [{"key": "city", "match": {"value": "Oslo"}}]}], "must_not": None}
# Each document's count of operations, and a sample of them: the tier, and a call's arguments.
DOCUMENTS = {
    "petstore-3.0.yaml": (
        19,
        {
            "addPet": ("mutation", {"name": "Rex", "photoUrls": [], "tags": [{"id": 1}]}),
            "findPetsByTags": ("read_only", {"tags": ["a b", "c"]}),
            "uploadFile": ("mutation", {"petId": 1, "body": "AP8="}),
            "createUsersWithListInput": ("admin", {"body": [{"username": "u"}]}),
        },
    ),
    "museum-3.1.yaml": (
        8,
        {
            "getMuseumHours": ("read_only", {"startDate": "2030-01-02", "limit": 3}),
            "updateSpecialEvent": ("mutation", {"eventId": ID, "price": 1.5}),
            "buyMuseumTickets": (
                "financial",
                {"ticketType": "general", "ticketDate": "2030-01-02"},
            ),
        },
    ),
    "slack-web-2.0.json": (
        174,
        {
            "auth_revoke": ("admin", {"test": True}),
            "chat_postMessage": ("communication", {"channel": "C1", "text": "a&b=ü"}),
            "views_publish": ("communication", {"user_id": "U1", "view": "{}"}),
            "admin_emoji_remove": ("admin", {"name": "x"}),
        },
    ),
    "twilio-api-v2010-3.0.json": (
        197,
        {
            "CreateMessage": (
                "communication",
                {**ACCOUNT, "To": "+1555", "MediaUrl": ["a:b", "c:d"]},
            ),
            "ListMessage": ("read_only", {**ACCOUNT, "DateSent_before": "2030-01-02T00:00:00Z"}),
            "CreateIncomingPhoneNumberLocal": ("financial", {**ACCOUNT, "PhoneNumber": "+1555"}),
            "DeleteKey": ("admin", {**ACCOUNT, "Sid": "SK" + "0" * 32}),
        },
    ),
    "adyen-checkout-v71-3.1.json": (
        28,
        {
            "post-payments": (
                "financial",
                {**MONEY, "returnUrl": "a:b", "paymentMethod": {"type": "scheme"}},
            ),
            "post-payments-paymentPspReference-refunds": (
                "financial",
                {**MONEY, "paymentPspReference": "p"},
            ),
            "get-storedPaymentMethods": ("read_only", {"shopperReference": "s"}),
        },
    ),
    "qdrant-3.0.json": (
        69,
        {
            "query_points": (
                "read_only",
                {"collection_name": "c", "query": [0.5], "filter": NESTED},
            ),
            "upsert_points": (
                "mutation",
                {
                    "collection_name": "c",
                    "wait": True,
                    "body": {"points": [{"id": 1, "vector": [0.5]}]},
                },
            ),
            "recover_from_uploaded_snapshot": (
                "admin",
                {"collection_name": "c", "snapshot": "AP8="},
            ),
            "delete_collection": ("admin", {"collection_name": "c", "timeout": 5}),
        },
    ),
}


def as_version_3(document):
    """openapi-core reads no Swagger 2.0. This covers plain parameters and forms."""
    for operation in (op for item in document["paths"].values() for op in item.values()):
        listed = operation.get("parameters", [])
        form = [p for p in listed if p["in"] == "formData"]
        others = [p for p in listed if p["in"] != "formData"]
        operation["parameters"] = [{**p, "schema": {"type": p["type"]}} for p in others]
        if form:
            schema = {
                "type": "object",
                "properties": {p["name"]: {"type": p["type"]} for p in form},
                "required": [p["name"] for p in form if p.get("required")],
            }
            content = {"application/x-www-form-urlencoded": {"schema": schema}}
            operation["requestBody"] = {"required": True, "content": content}
    components = {"securitySchemes": document["securityDefinitions"]}
    return {"openapi": "3.0.3", "paths": document["paths"], "components": components}


def checker(path, upstream):
    """Says what is wrong with a request by the document, if anything."""
    load = json.loads if path.suffix == ".json" else YAML(typ="safe").load
    document = load(path.read_text(encoding="utf-8"))
    document = as_version_3(document) if "swagger" in document else document
    for holder in (document, *document["paths"].values()):
        holder["servers"] = [{"url": upstream.url}]
    api = OpenAPI.from_dict(document, config=Config(spec_validator_cls=None))

    def fault(method, target, headers, body):
        environ = EnvironBuilder(target, upstream.url, method=method, headers=headers, data=body)
        try:
            api.validate_request(WerkzeugOpenAPIRequest(environ.get_request()))
        except OpenAPIError as error:
            return f"{error}: {error.__cause__}"
        return None

    return fault


@pytest.mark.filterwarnings("ignore:Unsupported scheme type")
@pytest.mark.parametrize("file", DOCUMENTS)
async def test_every_operation_imports_and_the_document_accepts_a_sample(
    importer, project, upstream, file
):
    if not (FOLDER / file).exists():
        pytest.skip(f"{file} is not in ../shared/openapi")
    count, samples = DOCUMENTS[file]
    imported = importer("openapi", FOLDER / file, "--base-url", upstream.url)
    manifest = read_manifest(imported.path, AnyVariable())
    tools = {tool["name"]: tool for tool in manifest["tools"]}
    # Before anything is applied: no call may leave this machine, not even for a token.
    for tool in tools.values():
        assert tool["upstream"]["url"].startswith(f"{upstream.url}/")
        assert "oauth" not in tool["upstream"]
        assert re.fullmatch(r"[\w-]{1,46}", tool["name"])
    applied = await project.post("/v1/manifests", project.admin, manifest)
    assert [change["action"] for change in applied["changes"]] == ["created"] * count

    fault = checker(FOLDER / file, upstream)

    async def check(_):
        sent = upstream.requests[-1]
        found = fault(sent.method, sent.target, list(sent.headers.items()), sent.body)
        return web.json_response(
            {"message": found} if found else {"valid": True}, status=400 if found else 200
        )

    for name, (tier, arguments) in samples.items():
        assert tools[name]["tier"] == tier
        upstream.script(
            tools[name]["upstream"]["url"].removeprefix(upstream.url).format(**arguments), check
        )
        envelope = await project.call(name, arguments)
        if tier in ("financial", "admin"):
            envelope = (await project.decide(envelope, "approve"))["outcome"]
        assert (envelope["status"], envelope["result"]) == ("ok", {"valid": True}), (name, envelope)

    # The checker can refuse: a sample again, with its body spoilt.
    sent = next(request for request in upstream.requests if request.body)
    assert fault(sent.method, sent.target, list(sent.headers.items()), b"[1]")
