"""Tokens shaped as Okta, Entra and Keycloak document theirs, and several issuers at once."""

import json
import time
from pathlib import Path

import aiohttp
import jwt
import pytest
from playwright.async_api import expect
from yarl import URL

from tests.acceptance.test_oidc import KEYS, publish
from tests.console.conftest import Visitor, press
from tests.peers import programs
from tests.support.gateway import Gateway, free_port
from tests.support.project import Project
from tests.support.upstream import Upstream, reply

CLIENT = "console-client"
RULES = [
    {"when": {"groups": "oncall"}, "roles": ["approver"], "project": "sso"},
    {"when": {"/realm_access/roles": "oncall"}, "roles": ["approver"], "project": "sso"},
    {"when": {"roles": "Approver"}, "roles": ["approver"], "project": "sso"},
    {"when": {"scp": "tools.call"}, "roles": ["agent"], "project": "sso", "tiers": ["admin"]},
]


def signed(issuer, algorithm="RS256", **claims):
    claims = {"iss": issuer.url, "aud": CLIENT, "exp": time.time() + 600, **claims}
    return jwt.encode(claims, KEYS[algorithm], algorithm, headers={"kid": algorithm})


def describe(issuer, algorithm):
    paths = {"jwks_uri": "jwks", "token_endpoint": "token", "userinfo_endpoint": "userinfo"}
    found = {name: f"{issuer.url}/{path}" for name, path in paths.items()}
    found |= {"issuer": issuer.url, "authorization_endpoint": f"{issuer.url}/authorize"}
    issuer.script("/.well-known/openid-configuration", reply(json=found))
    publish(issuer, algorithm)
    return issuer


@pytest.fixture(scope="module")
async def main(authority):
    async with Upstream(tls=authority.server_context()) as issuer:
        yield describe(issuer, "RS256")


@pytest.fixture(scope="module")
async def other():
    async with Upstream() as issuer:
        yield describe(issuer, "ES256")


@pytest.fixture(scope="module")
async def replica(gateway, main, other, proxy, authority):
    rule = {"when": {"kind": "pod"}, "roles": ["agent"], "project": "sso", "tiers": ["admin"]}
    pods = {"name": "pods", "issuer": other.url, "audiences": ["tiergate"], "rules": [rule]}
    replica = Gateway(
        gateway.database_url,
        proxy=proxy.url,
        ca_file=authority.file,
        oidc_issuer=main.url,
        oidc_client_id=CLIENT,
        oidc_audience=CLIENT,
        oidc_rules=json.dumps(RULES),
        oidc_advertised_scopes=f"api://{CLIENT}/tools.call",
        oidc_other_issuers=json.dumps([pods]),
    )
    replica.settings["public_url"] = replica.url
    async with replica:
        yield replica


@pytest.fixture
async def project(http, replica, upstream):
    project = Project(http, [replica], upstream, name="sso")
    await project.tool("restart", "admin")
    return project


@pytest.fixture
async def sign_in(replica, main):
    """Gives a visitor, and the page that they came to."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:

        async def sign_in(id_token, access_token=None, userinfo=None):
            visitor = Visitor(session, replica.url)
            sent = await visitor.get("/sign-in/provider", allow_redirects=False)
            asked = URL(sent.headers["location"]).query
            tokens = {"id_token": signed(main, nonce=asked["nonce"], **id_token)}
            tokens["access_token"] = signed(main, **access_token) if access_token else "opaque"
            main.script("/token", reply(json=tokens))
            main.script("/userinfo", reply(json=userinfo) if userinfo else reply(401))
            return visitor, await visitor.get(f"/sign-in/callback?code=c&state={asked['state']}")

        yield sign_in


OKTA = {"id_token": {"sub": "00u1"}, "userinfo": {"sub": "00u1", "groups": ["oncall"]}}
KEYCLOAK = {
    "id_token": {"sub": "f3a1", "typ": "ID"},
    "access_token": {"sub": "f3a1", "aud": "account", "realm_access": {"roles": ["oncall"]}},
}
ENTRA = {"id_token": {"sub": "for-the-console", "oid": "9b2e", "roles": ["Approver"]}}


@pytest.mark.parametrize(
    ("person", "own_agent"),
    [
        pytest.param(OKTA, {"sub": "login@example.com", "uid": "00u1"}, id="okta"),
        pytest.param(KEYCLOAK, {"sub": "f3a1"}, id="keycloak"),
        pytest.param(ENTRA, {"sub": "for-the-api", "oid": "9b2e"}, id="entra"),
    ],
)
async def test_a_person_signs_in_and_cannot_approve_their_own_call(
    project, main, proxy, sign_in, person, own_agent
):
    tokens = signed(main, scp="tools.call", **own_agent), signed(main, scp="tools.call", sub="bot")
    run = own_agent["sub"].partition("@")[0]
    held = [await project.call("restart", {"for": run}, token=t, run=None) for t in tokens]

    visitor, page = await sign_in(**person)
    votes = [await visitor.post(f"/escalations/{h['escalation_id']}/approve") for h in held]

    assert (page.code, [vote.code for vote in votes]) == (200, [403, 200])
    assert proxy.carried(main.url)


async def test_claims_about_someone_else_give_no_role(sign_in):
    others = {"sub": "00u2", "groups": ["oncall"]}

    _, page = await sign_in({"sub": "00u1"}, access_token=others, userinfo=others)

    assert page.code == 403


@pytest.mark.parametrize(
    ("claims", "code"),
    [({"nonce": "n"}, 401), ({"typ": "ID"}, 401), ({"nonce": "n", "scp": "any"}, 200), ({}, 200)],
)
async def test_an_id_token_is_no_access_token(project, main, claims, code):
    token = signed(main, sub="someone", roles=["Approver"], **claims)

    assert (await project.get("/v1/escalations", token)).code == code


async def test_clients_are_told_the_full_scope(project):
    about = await project.request("GET", "/.well-known/oauth-protected-resource/mcp", None)

    assert about["scopes_supported"] == [f"api://{CLIENT}/tools.call"]


async def test_no_subject_or_rule_of_one_issuer_passes_for_the_others(project, main, other):
    def pod(**claims):
        return signed(other, "ES256", aud="tiergate", sub="worker", **claims)

    call = await project.call("restart", token=pod(kind="pod"), run=None)
    path = f"/v1/calls/{call['call_id']}"
    tokens = [
        pod(kind="pod"),
        signed(main, sub="worker", scp="tools.call"),
        signed(main, sub="pods:worker", scp="tools.call"),
        pod(groups="oncall"),
        signed(main, "ES256", sub="worker", groups="oncall"),
    ]

    assert [(await project.get(path, token)).code for token in tokens] == [200, 404, 401, 403, 401]
    assert (await project.get("/v1/calls?agent=pods:worker"))["items"]


@programs.installed
async def test_roles_come_from_a_real_providers_userinfo(gateway, browser):
    port, script = free_port(), Path(__file__).with_name("sign_in_provider.mjs")
    replica = Gateway(
        gateway.database_url,
        oidc_issuer=f"http://127.0.0.1:{port}",
        oidc_client_id="console",
        oidc_client_secret="a-secret",
        oidc_rules=json.dumps(RULES),
    )
    replica.settings["public_url"] = replica.url
    provider = (programs.NODE, script, programs.PEERS, str(port), replica.url)
    async with programs.running(*provider, port=port), replica:
        page = await browser.new_page()
        await page.goto(f"{replica.url}/console/sign-in/provider")
        await page.locator("[name=login]").fill("on-call-1")
        await page.locator("[name=password]").fill("any")
        await press(page, "Sign-in")
        await press(page, "Continue")

        await expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        assert "on-call-1" in await page.content()
