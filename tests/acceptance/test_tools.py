"""Registering tools, and keeping their credentials secret."""

import asyncio
from decimal import Decimal

import pytest

from gateway.auth.tokens import Tokens
from policies.access.principals import Principal, Role
from tests.support.gateway import SECRET_KEY, Gateway
from tests.support.upstream import Upstream

SECRET = "sk-live-0123456789abcdef"
HEADERS = {"Authorization": f"Bearer {SECRET}"}
LOCAL = {"tier": "read_only", "upstream": {"kind": "local"}}
SCHEMA = {"type": "object", "required": ["q"], "properties": {"q": {"type": "string"}}}
NEW_KEY = "a-newer-key-for-tests-that-is-long-enough"


async def put(project, name, definition, **options):
    return await project.request("PUT", f"/v1/tools/{name}", project.admin, definition, **options)


async def dump(connection):
    tables = await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = await connection.fetch(
        " UNION ALL ".join(f"SELECT t::text FROM {n} t" for (n,) in tables)
    )
    return "".join(row for (row,) in rows)


def http_tool(**upstream):
    return {"tier": "read_only", "upstream": {"url": "http://127.0.0.1/x", **upstream}}


async def test_a_tool_gets_a_new_version_only_when_it_changes(project):
    answers = [
        await put(project, "look", definition)
        for definition in (LOCAL, LOCAL, {**LOCAL, "description": "Look."})
    ]

    assert [(a.code, a["version"]) for a in answers] == [(201, 1), (200, 1), (200, 2)]
    versions = (await project.get("/v1/tools/look/versions"))["items"]
    assert [(v["version"], v["definition"]["description"]) for v in versions] == [
        (2, "Look."),
        (1, ""),
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {"const": None}), ({"const": None}, {}), ({"enum": [1]}, {"enum": [True]})],
)
async def test_the_smallest_change_to_a_schema_is_stored(project, before, after):
    await put(project, "look", {**LOCAL, "input_schema": {"properties": {"q": before}}})

    answer = await put(project, "look", {**LOCAL, "input_schema": {"properties": {"q": after}}})

    assert answer["version"] == 2
    assert answer["input_schema"] == {"properties": {"q": after}}


async def test_edits_at_once_each_get_a_version_of_their_own(project):
    answers = await asyncio.gather(
        *(put(project, "look", {**LOCAL, "description": str(n)}) for n in range(8))
    )

    assert sorted(answer.code for answer in answers) == [200] * 7 + [201]
    assert (await project.get("/v1/tools/look"))["version"] == 8


async def test_every_field_of_a_definition_is_read_back_exactly(project):
    fields = {
        "description": "Refund a charge. \x00 ☃",
        "input_schema": {"properties": {"amount": {"minimum": Decimal("0.10"), "maximum": 10**30}}},
        "cost_usd": Decimal("0.002"),
        "spend": {"amount": "/amount", "approve_above": Decimal("99.90"), "max_per_day": 10000},
        "idempotent": True,
        "polling": True,
        "errors": [{"when": {"pointer": "/code", "equals": "Refused"}, "executed": "no"}],
        "redact": ["/card_number"],
        "policy": {"timeout_seconds": Decimal("2.5")},
    }
    await project.tool("refund", "financial", **fields)

    tool = await project.get("/v1/tools/refund")

    assert {name: tool[name] for name in fields} == fields
    assert tool["upstream"]["method"] == "POST"


@pytest.mark.parametrize("tier", ["read-only", "READ_ONLY", "Read-Only"])
async def test_a_tier_is_read_as_people_write_it(project, tier):
    assert (await project.tool("look", tier))["tier"] == "read_only"


async def test_a_removed_tool_is_gone_and_its_versions_are_never_reused(project):
    await project.tool("look", "read_only")

    removed = await project.request("DELETE", "/v1/tools/look", project.admin)

    assert removed.code == 204
    assert (await project.get("/v1/tools/look")).code == 404
    assert (await project.call("look"))["status"] == "unknown_tool"
    assert (await project.request("DELETE", "/v1/tools/look", project.admin)).code == 404
    again = await project.tool("look", "read_only")
    assert (again.code, again["version"]) == (201, 2)


@pytest.mark.parametrize("name", ["a.b", "a%20b", "x" * 65, "caf%C3%A9", "a%00", "a%0Ab"])
async def test_a_name_outside_the_pattern_is_refused(project, name):
    answer = await put(project, name, LOCAL)

    assert answer.code == 422
    assert (await project.get("/v1/tools"))["items"] == []


BROKEN = [
    ({"upstream": {"kind": "local"}}, ["tier"]),
    ({"tier": "read_only"}, ["upstream"]),
    ({**LOCAL, "tier": "dangerous"}, ["dangerous", "financial"]),
    ({**LOCAL, "descripton": "x"}, ["descripton"]),
    ({**LOCAL, "disabled": True}, ["disabled"]),
    ({**LOCAL, "rules": {"max_calls_per_run": 1}}, ["rules"]),
    ({**LOCAL, "name": "other"}, ["name"]),
    ({**LOCAL, "idempotent": "yes"}, ["idempotent", "bool"]),
    ({**LOCAL, "cost_usd": -1}, ["cost_usd"]),
    ({**LOCAL, "cost_usd": "NaN"}, ["cost_usd"]),
    ({**LOCAL, "upstream": {"kind": "ftp"}}, ["upstream.kind", "ftp", "local"]),
    (http_tool(verb="GET"), ["upstream", "verb"]),
    (http_tool(url="file:///x"), ["upstream", "url"]),
    (http_tool(url="http://{host}/x"), ["upstream", "host"]),
    (http_tool(body="xml"), ["upstream.body", "xml", "form"]),
    (http_tool(headers={"X-Fine": "a", "X-Key": 5}), ["upstream.headers", "X-Key"]),
    (http_tool(headers={"X-Key": f"{SECRET}\n"}), ["upstream", "X-Key"]),
    (http_tool(placement={"q": "cookie"}), ["upstream.placement.q", "cookie", "query"]),
    ({**LOCAL, "spend": {"amount": "/amount", "max": 1}}, ["spend", "max"]),
    ({**LOCAL, "spend": {"amount": "amount"}}, ["spend.amount", "JSON pointer"]),
    ({**LOCAL, "errors": [{"when": {"status": 402}}]}, ["errors[0].when", "status"]),
    ({**LOCAL, "policy": {"timeout": 1}}, ["policy", "timeout"]),
    ({**LOCAL, "policy": {"dedupe": "always"}}, ["policy.dedupe", "consecutive"]),
    ({**LOCAL, "input_schema": {"type": "array"}}, ["input_schema.type"]),
    ({**LOCAL, "input_schema": {"required": "q"}}, ["input_schema.required"]),
    ({**LOCAL, "input_schema": {"properties": {"q": {"type": "text"}}}}, ["properties.q.type"]),
    ({**LOCAL, "input_schema": {"properties": {"q": {"pattern": "("}}}}, ["properties.q"]),
    ({**LOCAL, "input_schema": {"$ref": "#/$defs/gone"}}, ["input_schema", "gone"]),
    ([], ["object"]),
]


@pytest.mark.parametrize(("definition", "named"), BROKEN, ids=[" ".join(n) for _, n in BROKEN])
async def test_a_broken_definition_is_refused_by_name_and_place(project, definition, named):
    before = await put(project, "look", LOCAL)

    answer = await put(project, "look", definition)

    assert answer.code == 422
    assert [word for word in named if word not in answer["detail"]] == [], answer
    assert SECRET not in answer.text
    assert await project.get("/v1/tools/look") == before


@pytest.mark.parametrize(
    ("body", "code"),
    [(b'{"tier": ', 400), (b"\xff", 400), (b'{"description": "\\ud800"}', 400), (b"[" * 9999, 413)],
    ids=["cut short", "not UTF-8", "lone surrogate", "too deep"],
)
async def test_an_unreadable_definition_is_refused(project, body, code):
    assert (await put(project, "look", body)).code == code


async def test_a_schema_cannot_make_the_gateway_fetch_a_url(project, upstream):
    answer = await put(project, "look", {**LOCAL, "input_schema": {"$ref": f"{upstream.url}/s"}})

    assert answer.code == 422
    assert upstream.requests == []


async def test_tools_are_listed_as_each_vendor_wants_them(project):
    await project.tool("look", "read_only", description="Look.", input_schema=SCHEMA)

    openai = await project.get("/v1/tools?format=openai", project.agent)
    anthropic = await project.get("/v1/tools?format=anthropic", project.agent)

    named = {"name": "look", "description": "Look."}
    assert openai["items"] == [{"type": "function", "function": {**named, "parameters": SCHEMA}}]
    assert anthropic["items"] == [{**named, "input_schema": SCHEMA}]
    unknown = await project.get("/v1/tools?format=other", project.agent)
    assert unknown.code == 400
    assert "format" in unknown["detail"]


async def test_a_model_is_offered_only_what_its_token_can_call(project):
    for name, tier in {"look": "read_only", "pay": "financial", "off": "read_only"}.items():
        await project.tool(name, tier)
    await project.post("/v1/tools/off/disable", project.admin)

    listed = await project.get("/v1/tools?format=anthropic", project.token("me", "agent", "admin"))

    assert [tool["name"] for tool in listed["items"]] == ["look"]


async def test_an_agent_is_not_told_where_a_tool_lives(project, upstream):
    await project.tool("look", "read_only")

    for path in ("/v1/tools", "/v1/tools/look"):
        answer = await project.get(path, project.agent)
        assert "look" in answer.text
        assert upstream.url not in answer.text


async def test_a_change_holds_on_the_other_replica(project, upstream, replicas):
    one, other = replicas
    await put(project, "look", http_tool(url=f"{upstream.url}/old"), via=one)
    await project.call("look", {"n": 1}, via=other)

    await put(project, "look", http_tool(url=f"{upstream.url}/new"), via=one)
    await project.call("look", {"n": 2}, via=other)

    assert [request.path for request in upstream.requests] == ["/old", "/new"]


@pytest.mark.parametrize(
    ("switch", "terminate"),
    [("/v1/tools/look", False), ("/v1/agents/agent-1", True), ("/v1/project", True)],
)
async def test_a_kill_switch_holds_from_the_very_next_call(project, replicas, switch, terminate):
    one, other = replicas
    await project.tool("look", "read_only")
    await project.call("look", via=other)

    await project.post(f"{switch}/disable", project.admin, {"reason": "It leaks"}, via=one)
    refused = await project.call("look", {"n": 1}, via=other)
    await project.post(f"{switch}/enable", project.admin, via=one)

    assert (refused.code, refused["status"], refused["terminate"]) == (403, "disabled", terminate)
    assert "It leaks" in refused["message"]
    assert (await project.call("look", {"n": 2}, via=other))["status"] == "ok"


@pytest.mark.parametrize(
    ("sub", "path"),
    [
        ("spiffe://prod/bot", "/v1/agents/spiffe%3A%2F%2Fprod%2Fbot/disable"),
        ("spiffe://prod/bot", "/v1/agents/spiffe://prod/bot/disable"),
        ("50% bot ☃", "/v1/agents/50%25%20bot%20%E2%98%83/disable"),
        ("bot", "//v1/agents/bot/disable"),
        ("bot", "/v1/agents/bot/disable/"),
    ],
)
async def test_an_agent_is_disabled_however_its_path_is_spelt(project, sub, path):
    await project.tool("look", "read_only")

    await project.post(path, project.admin)

    assert (await project.call("look", token=project.token(sub, "agent")))["status"] == "disabled"
    assert (await project.call("look", run="other"))["status"] == "ok"


async def test_registering_a_tool_anew_does_not_lift_its_quarantine(project):
    await project.tool("look", "read_only")
    await project.post("/v1/tools/look/disable", project.admin)

    await project.request("DELETE", "/v1/tools/look", project.admin)
    await project.tool("look", "read_only")

    assert (await project.call("look"))["status"] == "disabled"


async def test_a_header_value_reaches_the_upstream_and_nowhere_else(
    project, upstream, replicas, clock
):
    renewed = {"Authorization": f"Bearer {SECRET}-2"}
    shown = [
        await project.tool("look", "read_only", upstream={"headers": HEADERS}),
        await project.tool("look", "read_only", upstream={"headers": renewed}),
        await project.call("look"),
    ]
    for path in ("tools", "tools/look", "tools/look/versions", "audit", "runs/run-1/calls"):
        shown.append(await project.get(f"/v1/{path}"))
    stored = await dump(clock.connection)

    assert shown[1]["version"] == 2
    assert upstream.requests[0].headers["Authorization"] == renewed["Authorization"]
    assert project.name in stored
    for text in [stored, *(a.text for a in shown), *(replica.log for replica in replicas)]:
        assert SECRET not in text


async def test_a_fetched_tool_can_be_sent_back_and_keeps_its_credentials(project, upstream):
    await project.tool("look", "read_only", upstream={"headers": HEADERS})
    fetched = await project.get("/v1/tools/look")

    same = await put(project, "look", dict(fetched))
    edited = await put(project, "look", {**fetched, "description": "Look."})
    await project.call("look")

    assert (same["version"], edited["version"]) == (1, 2)
    assert upstream.requests[0].headers["Authorization"] == HEADERS["Authorization"]


async def test_a_header_value_is_never_carried_to_another_origin(project):
    fetched = await project.tool("look", "read_only", upstream={"headers": HEADERS})
    async with Upstream() as elsewhere:
        moved = {**fetched["upstream"], "url": f"{elsewhere.url}/look"}

        masked = await put(project, "look", {**fetched, "upstream": moved})
        copied = await put(project, "copy", http_tool(**fetched["upstream"]))
        await put(project, "look", http_tool(url=moved["url"]))
        await project.call("look")

    assert (masked.code, copied.code) == (422, 422)
    assert "upstream.headers.Authorization" in masked["detail"]
    assert "Authorization" not in elsewhere.requests[0].headers


async def test_the_api_fills_in_no_variable(project, upstream):
    await project.tool("look", "read_only", upstream={"headers": {"X-Key": "${PATH}"}})

    await project.call("look")

    assert upstream.requests[0].headers["X-Key"] == "${PATH}"


async def test_a_key_can_be_rotated_out(project, upstream, gateway):
    fetched = await project.tool("moved", "read_only", upstream={"headers": HEADERS})
    await project.tool("left", "read_only", upstream={"headers": HEADERS})
    agent = Principal(sub="agent-1", roles=frozenset({Role.AGENT}), project=project.name)
    new_token = Tokens([NEW_KEY]).issue(agent, 3600)

    async with (
        Gateway(gateway.database_url, secret_key=f"{NEW_KEY},{SECRET_KEY}") as both,
        Gateway(gateway.database_url, secret_key=NEW_KEY) as new_only,
    ):
        during = [await project.call("left", token=t, via=both) for t in (project.agent, new_token)]
        await put(project, "moved", dict(fetched), via=both)
        old_token = await project.call("moved", via=new_only)
        moved = await project.call("moved", token=new_token, via=new_only)
        left = await project.call("left", {"n": 1}, token=new_token, via=new_only)

    assert [answer["status"] for answer in (*during, moved)] == ["ok"] * 3
    assert [r.headers["Authorization"] for r in upstream.requests] == [f"Bearer {SECRET}"] * 3
    assert old_token["status"] == "unauthenticated"
    assert (left["executed"], left["retryable"]) == ("no", False)


async def test_an_operator_can_deny_a_host_by_its_resolved_address(project, upstream, gateway):
    await project.tool("earlier", "read_only")
    by_name = http_tool(url=upstream.url.replace("127.0.0.1", "localhost"))

    async with Gateway(gateway.database_url, upstream_deny="127.0.0.0/8,::1") as strict:
        refused = await put(project, "direct", http_tool(url=upstream.url), via=strict)
        await put(project, "named", by_name, via=strict)
        calls = [await project.call(name, via=strict) for name in ("earlier", "named")]

    assert refused.code == 422
    assert refused["detail"].startswith("upstream.url: ")
    assert [(call["executed"], call["retryable"]) for call in calls] == [("no", False)] * 2
    assert all("deny list" in call["message"] for call in calls)
    assert upstream.requests == []
