"""The company's identity provider's own tokens, at the API and at /mcp."""

import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.gateway import Gateway, eventually
from tests.support.project import Project
from tests.support.upstream import Upstream, reply

PUBLIC = "https://tiergate.example.com"
KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
}
RULES = [
    {"when": {"groups": ["oncall", "sre"]}, "roles": ["approver"], "project": "oidc"},
    {"when": {"/realm/roles": "owner"}, "roles": ["admin"], "project": "oidc"},
    {
        "when": {"client_id": "support-bot", "scope": "tools:call"},
        "roles": ["agent"],
        "project": "oidc",
        "tiers": ["read-only"],
        "tools": ["crm_*"],
    },
]
BOT = {"client_id": "support-bot", "scope": "openid tools:call"}


def publish(provider, *algorithms):
    keys = [
        jwt.get_algorithm_by_name(name).to_jwk(KEYS[name].public_key(), as_dict=True)
        | {"kid": name}
        for name in algorithms
    ]
    provider.script("/jwks", reply(json={"keys": keys}))


@pytest.fixture(scope="module")
async def provider():
    async with Upstream() as provider:
        # With a trailing slash, which the setting leaves out.
        found = {"issuer": f"{provider.url}/", "jwks_uri": f"{provider.url}/jwks"}
        provider.script("/.well-known/openid-configuration", reply(json=found))
        publish(provider, "RS256")
        yield provider


@pytest.fixture(scope="module")
async def replica(gateway, provider):
    settings = {"oidc_issuer": provider.url, "oidc_rules": json.dumps(RULES), "public_url": PUBLIC}
    async with Gateway(gateway.database_url, **settings) as replica:
        yield replica


@pytest.fixture
def project(http, replica, upstream):
    return Project(http, [replica], upstream, name="oidc")


@pytest.fixture
def issue(provider):
    def issue(algorithm="RS256", key=None, **claims):
        usual = {
            "iss": f"{provider.url}/",
            "aud": PUBLIC,
            "sub": "user-1",
            "exp": time.time() + 600,
        }
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, key or KEYS[algorithm], algorithm, headers={"kid": algorithm})

    return issue


async def test_rules_give_roles_and_reach(project, issue):
    for name, tier in (("crm_find", "read_only"), ("crm_edit", "mutation"), ("hr", "read_only")):
        await project.tool(name, tier)
    bot, both = issue(**BOT), issue(groups=["sre"], realm={"roles": ["owner"]})

    calls = [await project.call(name, token=bot) for name in ("crm_find", "crm_edit", "hr")]

    assert [call["status"] for call in calls] == ["ok", "forbidden", "forbidden"]
    assert (await project.get("/v1/policy", both)).code == 200
    assert (await project.post("/v1/escalations/none/approve", both)).code == 404
    assert (await project.get("/v1/policy", issue(groups="oncall"))).code == 403


@pytest.mark.parametrize("claims", [{}, {"groups": "oncall-trainees"}, BOT | {"scope": "tools"}])
async def test_no_matching_rule_is_forbidden(project, issue, claims):
    assert (await project.get("/v1/tools", issue(**claims))).code == 403
    assert (await project.call("crm_find", token=issue(**claims)))["status"] == "forbidden"


@pytest.mark.parametrize(
    "flaw",
    [
        {"aud": "another-service"},
        {"aud": None},
        {"iss": "https://elsewhere.example.com"},
        {"exp": 1},
        {"exp": None},
        {"sub": None},
        {"key": rsa.generate_private_key(65537, 2048)},
        {"algorithm": "HS256", "key": "a guess at a shared secret, long enough"},
    ],
)
async def test_a_flawed_token_is_unauthenticated(project, issue, flaw):
    assert (await project.get("/v1/escalations", issue(groups="oncall", **flaw))).code == 401


async def test_a_subject_can_be_revoked(project, issue):
    token = issue(sub="leaver", groups="oncall", iat=int(time.time()) - 1)
    assert (await project.get("/v1/escalations", token)).code == 200

    await project.post("/v1/revocations", project.admin, {"sub": "leaver"})

    assert (await project.get("/v1/escalations", token)).code == 401


async def test_one_token_can_be_revoked_even_without_an_id(project, issue):
    leaked, other = (issue(groups="oncall", device=device) for device in ("lost", "kept"))

    assert (await project.post("/v1/revocations", project.admin, {"token": leaked})).code == 201

    assert (await project.get("/v1/escalations", leaked)).code == 401
    assert (await project.get("/v1/escalations", other)).code == 200
    assert (await project.post("/v1/revocations", project.admin, {"token": issue()})).code == 422


async def test_a_refused_mcp_client_finds_the_provider(project, provider, issue):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {}}
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    refused = await project.post("/mcp", None, ping, headers=headers)
    path = "/.well-known/oauth-protected-resource/mcp"
    metadata = await project.request("GET", path, None)

    challenge = f'Bearer resource_metadata="{PUBLIC}{path}", scope="tools:call"'
    assert refused.headers["WWW-Authenticate"] == challenge
    assert metadata["authorization_servers"] == [f"{provider.url}/"]
    assert metadata["scopes_supported"] == ["tools:call"]
    token = issue(aud=metadata["resource"], **BOT)
    listed = await project.post("/mcp", token, ping, headers=headers)
    assert "tools" in listed.get("result", ()), listed


async def test_a_new_key_is_picked_up_and_the_old_one_dropped(project, provider, issue):
    assert (await project.get("/v1/tools", issue("ES256", **BOT))).code == 401
    publish(provider, "ES256")

    async def accepted():
        return (await project.get("/v1/tools", issue("ES256", **BOT))).code == 200

    await eventually(accepted)
    assert (await project.get("/v1/tools", issue("RS256", **BOT))).code == 401
