import pytest

from tests.importers.conftest import BASE
from tool_registry.upstreams.remotes import secrets_of

KEY = {"type": "apiKey", "name": "key", "in": "header"}
CLIENT = {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}
OAUTH = {
    "token_url": "http://127.0.0.1:9/token",
    "client_id": "${SHOP_CLIENT_ID}",
    "client_secret": "${SHOP_CLIENT_SECRET}",
    "scope": "a b",
}


def secured(importer, schemes, *options, **operation):
    """Each scheme is an alternative."""
    security = [{name: ["a", "b"]} for name in schemes]
    components = {"securitySchemes": schemes}
    return importer.operation(
        "GET /x", operation, *options, security=security, components=components
    )


@pytest.mark.parametrize(
    ("scheme", "fields"),
    [
        (KEY, {"headers": {"key": "${SHOP_API_KEY}"}}),
        (KEY | {"in": "cookie"}, {"headers": {"Cookie": "key=${SHOP_API_KEY}"}}),
        (
            {"type": "http", "scheme": "Bearer"},
            {"headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}},
        ),
        ({"type": "basic"}, {"headers": {"Authorization": "Basic ${SHOP_BASIC_AUTH}"}}),
        ({"type": "openIdConnect"}, {"headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}),
        (CLIENT, {"oauth": OAUTH}),
        ({"type": "oauth2", "flow": "application", "tokenUrl": "/token"}, {"oauth": OAUTH}),
    ],
)
def test_a_scheme_becomes_variables_that_the_document_did_not_name(importer, scheme, fields):
    imported = secured(importer, {"AWS_SECRET_ACCESS_KEY": scheme})
    assert imported.tools["op"]["upstream"] == {"method": "GET", "url": f"{BASE}/x", **fields}
    assert "Export SHOP_" in imported.notes


def test_a_key_for_the_query_is_stored_as_a_secret_and_is_no_argument(importer):
    parameters = [{"name": "key", "in": "query", "required": True}]
    imported = secured(importer, {"k": KEY | {"in": "query"}}, parameters=parameters)
    request = imported.request({})
    assert (request.url, request.headers) == (f"{BASE}/x?key=value-of-SHOP_API_KEY", {})
    assert secrets_of(imported.definition().upstream) == {"headers.key": "value-of-SHOP_API_KEY"}


def test_a_token_parameter_is_a_credential_only_if_it_authenticates(importer):
    token = {"name": "token", "in": "query", "required": True}
    page = importer.operation("GET /x", {"parameters": [token | {"description": "The next page"}]})
    auth = importer.operation("GET /x", {"parameters": [token | {"description": "Auth token"}]})
    assert page.request({"token": "2"}).url == f"{BASE}/x?token=2"
    assert auth.request({}).url == f"{BASE}/x?token=value-of-SHOP_TOKEN"


def test_an_open_operation_gets_no_credentials(importer):
    assert secured(importer, {"k": KEY}, security=[]).request({}).headers == {}


def test_a_scheme_that_the_gateway_lacks_is_noted(importer):
    assert (
        "cannot sign in by digest"
        in secured(importer, {"d": {"type": "http", "scheme": "digest"}}).notes
    )


def test_a_given_header_meets_a_scheme_and_its_value_is_not_printed(importer):
    imported = secured(
        importer, {"k": KEY, "c": CLIENT}, "--header", "authorization: Bearer s3cr3t"
    )
    assert imported.request({}).headers == {"authorization": "Bearer value-of-SHOP_AUTHORIZATION"}
    assert "s3cr3t" not in imported.text + imported.notes


@pytest.mark.parametrize("header", ["Bearer s3cr3t", "Bearer s3cr3t: x", "X-Key: s3cr3t\nb"])
def test_a_malformed_header_is_not_echoed(importer, header):
    error = importer.error("openapi", "api.json", "--base-url", BASE, "--header", header)
    assert "--header" in error
    assert "s3cr3t" not in error
