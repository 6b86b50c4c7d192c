"""Tokens, roles, and the walls between agents and between projects."""

import re
import time
from base64 import urlsafe_b64encode

import jwt
import pytest

from tests.support.gateway import SECRET_KEY, eventually
from tests.support.project import SPEND, Project
from tool_registry.credentials import derive_key

SIGNING_KEY = derive_key(SECRET_KEY, "tokens")
ROLES = {"agent", "host", "approver", "admin"}
OVERSEERS = ROLES - {"agent"}
# Who gets past each route's guard. A route that is not listed is for admins alone.
ALLOWED = {
    "GET /v1/tools": ROLES,
    "GET /v1/tools/{}": ROLES,
    "POST /v1/tools/{}/calls": {"agent"},
    "GET /v1/calls": ROLES,
    "GET /v1/calls/{}": ROLES,
    "POST /v1/calls/{}/result": {"agent"},
    "POST /v1/calls/{}/withdraw": {"agent"},
    "GET /v1/hooks/{}": {"agent"},
    "GET /v1/grants": {"approver", "admin"},
    "DELETE /v1/grants/{}": {"approver", "admin"},
    "GET /v1/runs": ROLES,
    "GET /v1/runs/{}": ROLES,
    "GET /v1/runs/{}/calls": ROLES,
    "PUT /v1/runs/{}": {"host"},
    "POST /v1/runs/{}/tokens": {"host"},
    "POST /v1/runs/{}/close": {"agent", "host"},
    "POST /v1/runs/{}/kill": OVERSEERS,
    "POST /v1/runs/{}/usage": {"host"},
    "POST /v1/runs/{}/extend": OVERSEERS,
    "GET /v1/runs/{}/export": OVERSEERS,
    "GET /v1/accounts": {*OVERSEERS, "user"},
    "DELETE /v1/accounts/{}": {*OVERSEERS, "user"},
    "GET /v1/suggestions": {"admin"},
    "GET /v1/agents": {"approver", "admin"},
    "GET /v1/escalations": {"approver", "admin"},
    "GET /v1/escalations/{}": {"approver", "admin"},
    "POST /v1/escalations/{}/approve": {"approver"},
    "POST /v1/escalations/{}/deny": {"approver"},
    "POST /v1/escalations/{}/retry": {"approver"},
    "POST /v1/escalations/{}/resolve": {"approver"},
}


def signed(project, key=SIGNING_KEY, algorithm="HS256", **changes):
    """A token with these claims changed. None leaves one out."""
    now = time.time()
    claims = {"sub": "bot", "roles": ["agent"], "project": project.name, "aud": "tiergate"}
    claims |= {"jti": "id", "iat": now, "exp": now + 600, **changes}
    return jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm)


async def routes(project):
    """Each route of the API as its name in `ALLOWED`, its method, and a path that reaches it."""
    paths = (await project.get("/openapi.json"))["paths"]
    # It refuses with a 200, in a coding agent's own words. hooks/ tests its guard.
    del paths["/v1/hooks/{program}"]["post"]
    return [
        (f"{method} {re.sub('{.*?}', '{}', path)}", method, re.sub("{.*?}", "x", path))
        for path in paths
        if path.startswith("/v1/")
        for method in map(str.upper, paths[path])
    ]


async def run_token(project, run="run-1", host=None, **asked):
    return await project.post(f"/v1/runs/{run}/tokens", host or project.host, asked)


async def usable(project, token):
    return [tool["name"] for tool in (await project.get("/v1/tools", token))["items"]]


async def test_a_token_needs_only_the_documented_claims(project):
    assert (await project.get("/v1/tools", signed(project))).code == 200


@pytest.mark.filterwarnings("ignore:The HMAC key")
@pytest.mark.parametrize(
    "flaw",
    [
        {"key": b"another key, of thirty-two bytes"},
        {"key": SECRET_KEY},
        {"key": None, "algorithm": "none"},
        {"algorithm": "HS512"},
        {"aud": "another-service"},
        {"aud": None},
        {"exp": 1},
        {"exp": None},
        {"exp": "99999999999"},
        {"sub": None},
        {"sub": "a\x00"},
        {"roles": ["root"]},
        {"roles": "admin"},
        {"tiers": ["everything"]},
    ],
    ids=str,
)
async def test_a_flawed_token_is_refused(project, flaw):
    token = signed(project, **flaw)

    listing, call = await project.get("/v1/tools", token), await project.call("x", token=token)

    assert (listing.code, call.code, call["status"]) == (401, 401, "unauthenticated")
    assert listing.headers["WWW-Authenticate"] == call.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize(
    "header",
    [
        *("Bearer", "Bearer a.b.c", "Bearer é", "Basic YTpi"),
        pytest.param(f"Bearer {urlsafe_b64encode(b'[' * 5001).decode()}.e30.e30", id="nested"),
    ],
)
async def test_what_is_not_a_token_is_refused(project, header):
    answer = await project.request("GET", "/v1/tools", None, headers={"Authorization": header})

    assert answer.code == 401


async def test_a_token_in_use_stops_working_when_it_expires(project, gateway):
    token = project.token("bot", "agent", ttl=1.5)

    async def refusal():
        return (await project.get("/v1/tools", token, via=gateway)).get("detail")

    assert "expired" in await eventually(refusal)


async def test_every_route_wants_a_token(project):
    codes = {n: (await project.request(m, path, None)).code for n, m, path in await routes(project)}

    assert set(codes) >= set(ALLOWED)
    assert codes == dict.fromkeys(codes, 401)


@pytest.mark.parametrize("role", [*sorted(ROLES), "user", None])
async def test_a_role_passes_only_the_guards_of_its_own_routes(project, role):
    token = project.token("someone", *filter(None, [role]))
    passed, expected = set(), set()

    for name, method, path in await routes(project):
        answer = await project.request(method, path, token, None if method == "GET" else {})
        assert answer.code < 500, name
        if answer.code != 403:
            passed.add(name)
        if role in ALLOWED.get(name, {"admin"}):
            expected.add(name)

    assert passed == expected


async def test_a_revoked_token_is_refused_on_every_route_and_replica(project, replicas):
    token, sibling = project.token("me", *ROLES), project.token("me", *ROLES)
    for replica in replicas:
        await project.call("x", token=token, via=replica)

    revoked = await project.post("/v1/revocations", project.admin, {"token": token})

    assert revoked.code == 201
    for replica in replicas:
        assert (await project.call("x", token=token, via=replica))["status"] == "unauthenticated"
    for name, method, path in await routes(project):
        assert (await project.request(method, path, token, {})).code == 401, name
    assert (await project.get("/v1/tools", sibling)).code == 200
    assert token not in (await project.get("/v1/audit")).text


async def test_revoking_a_subject_spares_the_tokens_that_it_gets_later(project):
    await project.post("/v1/revocations", project.admin, {"sub": "agent-1"})

    assert (await project.get("/v1/tools", project.agent)).code == 401
    assert (await project.get("/v1/tools", project.token("agent-1", "agent"))).code == 200
    listed = (await project.get("/v1/revocations"))["items"]
    assert [(r["value"], r["revoked_by"]) for r in listed] == [("agent-1", "admin-1")]


@pytest.mark.parametrize("body", [{}, {"sub": "a", "jti": "b"}, {"token": "x"}, {"sub": "\x00"}])
async def test_a_revocation_must_name_one_thing(project, body):
    assert (await project.post("/v1/revocations", project.admin, body)).code == 422


@pytest.mark.parametrize(
    ("reach", "expected"),
    [
        ({}, ["crm_read", "crm_write", "mail"]),
        ({"tiers": ["financial"]}, ["pay"]),
        ({"tiers": []}, []),
        ({"tools": []}, []),
        ({"tools": ["crm_*", "pay"]}, ["crm_read", "crm_write"]),
        ({"tools": ["CRM_*", "crm"]}, []),
        ({"tiers": ["read_only"], "tools": ["crm_*"]}, ["crm_read"]),
    ],
    ids=str,
)
async def test_an_agent_lists_and_calls_only_its_tiers_and_tools(project, reach, expected):
    tiers = {"crm_read": "read_only", "crm_write": "mutation", "mail": "communication"}
    tiers |= {"pay": "financial", "wipe": "admin"}
    tools = [{"name": n, "tier": t, "upstream": {"kind": "local"}} for n, t in tiers.items()]
    await project.post("/v1/manifests", project.admin, {"tools": tools})
    token = project.token("bot", "agent", **reach)

    statuses = {name: (await project.call(name, token=token))["status"] for name in tiers}

    assert await usable(project, token) == expected
    assert [name for name in tiers if statuses[name] != "forbidden"] == expected
    assert (await project.get("/v1/tools/wipe", token)).code == 404
    assert "wipe" not in (await project.call("wip", token=token))["next_action"]


async def test_the_agents_token_never_goes_upstream(project, upstream):
    await project.tool("look", "read_only")

    await project.call("look")

    assert not any(project.agent in value for value in upstream.requests[0].headers.values())


async def test_a_run_bound_token_is_an_agent_of_that_run_alone(project):
    await project.tool("look", "read_only")
    await project.open_run("run-1")
    await project.open_run("run-2")
    token, other = [(await run_token(project, run))["token"] for run in ("run-1", "run-2")]
    elsewhere = await project.call("look", token=other)

    call = await project.call("look", run="run-2", token=token)

    assert (call["status"], call["run_id"], elsewhere["run_id"]) == ("ok", "run-1", "run-2")
    assert (await project.get("/v1/runs/run-1/calls", token))["items"][0]["agent"] == "host-1"
    assert [run["id"] for run in (await project.get("/v1/runs", token))["items"]] == ["run-1"]
    for path in ("/v1/runs/run-2", "/v1/runs/run-2/calls", f"/v1/calls/{elsewhere['call_id']}"):
        assert (await project.get(path, token)).code == 404
    assert (await project.post("/v1/runs/run-2/close", token)).code == 404
    assert (await run_token(project, host=token)).code == 403


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, ["crm_read", "crm_write"]),
        ({"tiers": ["read-only"]}, ["crm_read"]),
        ({"tools": ["crm_w*"]}, ["crm_write"]),
        ({"tools": []}, []),
        ({"tiers": ["financial"]}, None),
        ({"tools": ["*"]}, None),
        ({"tools": ["other"]}, None),
        ({"tools": ["[co]*"]}, None),
        ({"on_behalf_of": "bob"}, None),
    ],
    ids=str,
)
async def test_a_run_bound_token_has_at_most_its_hosts_reach(project, asked, expected):
    tiers = {"crm_read": "read_only", "crm_write": "mutation", "crm_pay": "financial"}
    for name, tier in {**tiers, "other": "read_only"}.items():
        await project.tool(name, tier)
    await project.open_run()
    host = project.token("host-1", "host", tools=["crm_*"], on_behalf_of="alice")

    issued = await run_token(project, host=host, **asked)

    if expected is None:
        assert issued.code == 403
    else:
        assert await usable(project, issued["token"]) == expected


async def test_a_run_bound_token_does_not_outlive_its_hosts(project):
    await project.open_run()

    token = (await run_token(project, ttl_seconds=10**7))["token"]

    child, parent = (
        jwt.decode(t, options={"verify_signature": False}) for t in (token, project.host)
    )
    assert child["exp"] == parent["exp"]


@pytest.mark.parametrize("by", ["token", "sub"])
async def test_a_run_bound_token_is_revoked_with_its_hosts(project, by):
    await project.open_run()
    token = (await run_token(project))["token"]

    value = {"token": project.host, "sub": "host-1"}[by]
    await project.post("/v1/revocations", project.admin, {by: value})

    assert (await project.call("x", token=token))["status"] == "unauthenticated"


async def test_an_agent_reaches_nothing_of_another_agents(project):
    await project.tool("edit", "mutation", upstream={"kind": "local"})
    call = f"/v1/calls/{(await project.call('edit', key='k'))['call_id']}"
    other = project.token("agent-2", "agent")

    for path in (call, "/v1/runs/run-1", "/v1/runs/run-1/calls"):
        assert (await project.get(path, project.agent)).code == 200
        assert (await project.get(path, other)).code == 404
    assert (await project.post(f"{call}/result", other, {"result": 1})).code == 404
    assert (await project.post("/v1/runs/run-1/close", other)).code == 404
    assert (await project.get("/v1/runs?agent=agent-1", other))["items"] == []
    assert (await project.call("edit", key="k", run="own", token=other))["status"] == "proceed"


@pytest.fixture
def neighbour(http, replicas, upstream):
    return Project(http, replicas, upstream)


async def test_to_another_project_everything_is_missing(project, neighbour):
    await project.tool("pay", "financial", spend=SPEND)
    held = await project.call("pay", {"amount": 500})
    await project.post("/v1/agents/someone/disable", project.admin)
    await project.post("/v1/revocations", project.admin, {"sub": "someone"})
    ours = {"tools": "pay", "runs": "run-1", "calls": held["call_id"]}
    ours["escalations"] = held["escalation_id"]
    bodies = {"deny": {"reason": "no"}, "resolve": {"executed": True}, "result": {"result": 1}}
    token = neighbour.token("agent-1", *ROLES, tiers=["financial"])

    for name, method, path in await routes(project):
        _, _, kind, *rest = path.split("/")
        if kind in ours and rest and method != "PUT":
            path = "/".join(["/v1", kind, ours[kind], *rest[1:]])
            body = {"run_id": "own"} if name == "POST /v1/tools/{}/calls" else bodies.get(rest[-1])
            assert (await neighbour.request(method, path, token, body)).code == 404, name

    for kind in ("tools", "escalations", "audit", "revocations", "switches"):
        assert (await neighbour.get(f"/v1/{kind}", token))["items"] == []
    assert "run-1" not in (await neighbour.get("/v1/runs", token)).text
    assert len(await project.escalations()) == 1


async def test_projects_share_no_key_run_policy_switch_or_revocation(project, neighbour, upstream):
    for each in (project, neighbour):
        await each.tool("pay", "financial", spend=SPEND)
    await neighbour.call("pay", {"amount": 5}, key="k")
    await neighbour.policy(tiers={"financial": {"max_calls_per_run": 0}})
    for path in ("tools/pay/disable", "agents/agent-1/disable", "project/disable"):
        await neighbour.post(f"/v1/{path}", neighbour.admin)
    await neighbour.post("/v1/runs/run-1/kill", neighbour.admin)
    await neighbour.post("/v1/revocations", neighbour.admin, {"sub": "agent-1"})
    await neighbour.post("/v1/revocations", neighbour.admin, {"token": project.agent})

    answer = await project.call("pay", {"amount": 5}, key="k")

    assert (answer["status"], answer["replayed"]) == ("ok", False)
    assert len(upstream.requests) == 2


async def test_whoever_may_not_approve_a_loop_cannot_lift_its_pause_either(project):
    await project.tool("mail", "communication")
    agent = project.token("agent-1", "agent", on_behalf_of="alice")
    for _ in range(3):
        await project.call("mail", token=agent)
    deputy = project.token("deputy", "approver", on_behalf_of="alice")

    states = [
        (await project.post("/v1/runs/run-1/extend", token))["state"]
        for token in (deputy, project.approver)
    ]

    assert states == ["paused", "active"]
