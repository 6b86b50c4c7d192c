"""Calling an upstream under each person's own account."""

import asyncio

import pytest
from yarl import URL

from gateway.database.connection import connect
from tests.support.scripted_oauth import ScriptedProvider
from tests.support.upstream import reply


@pytest.fixture
async def provider(project, upstream):
    """The tools `read` and `write` are at an API that names it."""
    async with ScriptedProvider() as provider:
        described = {"resource": upstream.url, "authorization_servers": [provider.url]}
        upstream.script("/.well-known/oauth-protected-resource", reply(json=described))
        for name, tier in (("read", "read_only"), ("write", "mutation")):
            await project.tool(name, tier, upstream={"oauth": {"grant": "user"}})
        yield provider


@pytest.fixture
def call(project):
    def call_for(person, tool="read", arguments=None, **options):
        token = project.token("agent-1", "agent", on_behalf_of=person)
        return project.call(tool, arguments, token=token, **options)

    return call_for


@pytest.fixture
def follow(project, provider, visit, call):
    """`await follow(person)` is where their link leads them in the end."""

    async def follow_link(person, tool="read"):
        link = URL((await call(person, tool, run=f"link-of-{person}"))["connect_url"])
        visitor, provider.signed_in = await visit(project.token(person, "user")), person
        offer = await visitor.get(link.path_qs.removeprefix("/console"))
        assert offer.code == 200, offer.text
        page = await visitor.get(f"/accounts/begin?service={link.query['service']}")
        page.visitor = visitor
        return page

    return follow_link


async def test_each_persons_calls_go_under_their_own_account(
    project, provider, upstream, call, follow, gateway
):
    refused = await call("ana", "write", key="k")
    assert (refused["status"], refused["executed"]) == ("upstream_auth", "no")
    assert "is connected" in (await follow("ana")).text
    assert (await call("ben"))["status"] == "upstream_auth"
    await follow("ben")

    answers = [
        await call("ana", "write", key="k"),
        await call("ben", "write"),
        await call(None, "write", {"n": 1}),
    ]

    assert [provider.owner_of(seen) for seen in upstream.seen("/write")] == ["ana", "ben"]
    assert (answers[2]["status"], answers[2]["connect_url"]) == ("upstream_auth", None)
    assert len(provider.seen("/register")) == 1
    assert {form["resource"] for form in provider.forms("authorization_code")} == {upstream.url}
    database = await connect(gateway.database_url)
    rows = await database.fetch("SELECT a::text FROM accounts a WHERE project = $1", project.name)
    await database.close()
    assert len(rows) == 2
    assert not [
        token for token in (*provider.owners, *provider.refresh_tokens) if token in str(rows)
    ]


async def test_a_link_works_only_for_its_person_signed_in(project, provider, visit, call):
    path = URL((await call("ana"))["connect_url"]).path_qs.removeprefix("/console")
    others = [
        project.token("ben", "admin", aliases=("ana",)),
        project.token("ben", "user", on_behalf_of="ana"),
    ]

    assert (await (await visit()).get(path)).url.path == "/console/sign-in"
    assert [(await (await visit(token)).get(path)).code for token in others] == [403, 403]
    agent = project.token("ana", "agent", on_behalf_of="ana")
    assert (await (await visit()).post("/sign-in", {"token": agent})).code == 403


async def test_a_user_sees_nothing_of_the_project(project, visit):
    visitor = await visit(project.token("ana", "user"))

    assert (await visitor.get()).url.path == "/console/accounts"
    pages = ("/runs", "/calls", "/overview", "/tools", "/audit", "/grants", "/stop/run?name=a")
    assert {(await visitor.get(page)).code for page in pages} == {403}


@pytest.mark.parametrize(
    "changes", [{"state": "another"}, {"iss": "http://127.0.0.1:9"}, {"code": "wrong"}]
)
async def test_a_callback_that_is_not_this_ones_connects_nothing(provider, call, follow, changes):
    provider.callback_changes = changes

    assert "Nothing was connected" in (await follow("ana")).text
    assert (await call("ana"))["status"] == "upstream_auth"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"code_challenge_methods_supported": None}, "PKCE"),
        ({"issuer": "https://other.example.com"}, "calls itself"),
        ({"authorization_endpoint": "javascript:alert(1)"}, "needs an https address"),
        ({"registration_endpoint": None}, "oauth.client_id"),
    ],
)
async def test_a_provider_that_is_not_sound_is_named(provider, follow, changes, cause):
    provider.describe(**changes)

    assert cause in (await follow("ana")).text
    assert provider.seen("/authorize") == []


async def test_an_upstream_cannot_have_tokens_made_for_another(provider, upstream, follow):
    described = {"resource": "https://bank.example.com", "authorization_servers": [provider.url]}
    upstream.script("/.well-known/oauth-protected-resource", reply(json=described))

    assert "another resource" in (await follow("ana")).text


async def test_a_registered_client_needs_no_discovery(project, provider, upstream, call, follow):
    urls = {"authorization_url": f"{provider.url}/authorize", "token_url": f"{provider.url}/token"}
    oauth = {
        "grant": "user",
        "client_id": "ours",
        "client_secret": "s3cret-value",
        "scope": "a b",
        **urls,
    }
    tool = await project.tool("read", "read_only", upstream={"oauth": oauth})

    await follow("ana")

    assert (await call("ana"))["status"] == "ok"
    assert [seen.path for seen in provider.requests] == ["/authorize", "/token"]
    assert provider.seen("/authorize")[0].query["scope"] == "a b"
    assert provider.seen("/token")[0].headers["Authorization"].startswith("Basic ")
    assert "s3cret" not in tool.text


async def test_racing_calls_on_two_replicas_refresh_once(provider, upstream, call, follow, clock):
    await follow("ana")

    for rounds in (1, 2):
        await clock.advance(600)
        answers = await asyncio.gather(*(call("ana", run=f"run-{rounds}-{n}") for n in range(20)))

        assert {answer["status"] for answer in answers} == {"ok"}
        assert len(provider.forms("refresh_token")) == rounds
    assert len({seen.headers["Authorization"] for seen in upstream.seen("/read")}) == 2


async def test_a_withdrawn_token_is_renewed_and_a_withdrawn_grant_asks_anew(
    provider, upstream, call, follow
):
    await follow("ana")
    upstream.script("/write", reply(401), reply(json={}), reply(401))
    assert (await call("ana", "write", {"n": 1}))["status"] == "ok"

    provider.refresh_tokens.clear()
    refused = await call("ana", "write", {"n": 2}, key="k")
    upstream.script("/write", reply(json={}))
    await follow("ana")

    assert (refused["status"], bool(refused["connect_url"])) == ("upstream_auth", True)
    assert (await call("ana", "write", {"n": 2}, key="k"))["status"] == "ok"


async def test_a_provider_that_is_down_costs_no_account(provider, call, follow, clock):
    await follow("ana")
    await clock.advance(600)
    provider.script("/token", reply(503), provider.token)

    assert (await call("ana"))["status"] == "ok"


async def test_a_token_never_follows_its_tool_elsewhere(project, provider, call, follow):
    await follow("ana")

    await project.tool(
        "read", "read_only", upstream={"url": f"{provider.url}/x", "oauth": {"grant": "user"}}
    )

    assert ((await call("ana"))["status"], provider.seen("/x")) == ("upstream_auth", [])


async def test_a_person_or_an_admin_disconnects_an_account(project, provider, call, follow):
    ana, _ = await follow("ana"), await follow("ben")
    ids = {each["person"]: each["id"] for each in (await project.get("/v1/accounts"))["items"]}

    assert (await ana.visitor.post(f"/accounts/{ids['ben']}/disconnect")).code == 404
    assert "Disconnected" in (await ana.visitor.post(f"/accounts/{ids['ana']}/disconnect")).text
    assert [(await call(person))["status"] for person in ids if person == "ana"] == [
        "upstream_auth"
    ]
    assert (await call("ben"))["status"] == "ok"
    assert (
        await project.request("DELETE", f"/v1/accounts/{ids['ben']}", project.admin)
    ).code == 204
    assert ((await call("ben"))["status"], len(provider.seen("/revoke"))) == ("upstream_auth", 2)


async def test_a_lookup_that_needs_an_account_gives_the_link(project, provider, call):
    await project.tool("act", "mutation", lookups={"thing": {"tool": "read", "arguments": {}}})

    assert "/accounts/connect" in (await call("ana", "act"))["connect_url"]
