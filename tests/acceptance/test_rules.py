"""Rules and fixed arguments, through the API and over MCP."""

import pytest

from tests.mcp.wire import STATELESS, Wire, envelope, mcp_tool, text
from tests.support.simulated_project import HELD, schema
from tests.support.upstream import reply, reset

BIG = {"when": "args.n > 10", "then": "hold"}
READS = {"when": "sql_kind(args.sql) == 'read'", "tier": "read_only"}


async def test_a_mistake_names_the_tool_the_field_and_the_place(project, upstream):
    rules = {"r": {"when": "tool.teir == 'admin'", "then": "hold"}}
    tool = {"tier": "mutation", "upstream": {"url": upstream.url}, "rules": rules}

    put = await project.request("PUT", "/v1/tools/act", project.admin, tool)
    patched = await project.request("PATCH", "/v1/policy", project.admin, {"rules": rules})

    assert (put.code, patched.code) == (422, 422)
    assert "act: rules.r.when: line 1, column 5" in put.text
    assert "rules.r.when: line 1, column 5" in patched.text


async def test_what_is_fetched_can_be_sent_back_unchanged(project):
    limit = {"per": ["user"], "max_amount": {"USD": 5}, "seconds": 60}
    saved = await project.tool(
        "act",
        "mutation",
        input_schema=schema(user="string", amount="number", source="string"),
        spend={"amount": "/amount", "currency": "USD", "approve_above": {"USD": 1}},
        labels={"user": "args.user"},
        rules={"big": BIG, "dedupe": {"when": "false", "tier": "admin"}},
        limits={"cap": limit},
        set={"/source": "'web'"},
    )
    await project.policy(rules={"all": BIG}, limits={"cap": limit})
    tool, policy = await project.get("/v1/tools/act"), await project.get("/v1/policy")

    assert "`args.n` is not in the tool's schema" in saved["warnings"][0]
    assert await project.request("PUT", "/v1/tools/act", project.admin, dict(tool)) == tool
    again = await project.policy(**policy)
    assert (again["rules"], again["limits"]) == (policy["rules"], policy["limits"])
    assert (await project.policy(rules={"all": None})).get("rules", {}) == {}


@pytest.mark.parametrize(("then", "status"), [("refuse", "forbidden"), ("hold", HELD)])
async def test_an_approval_lifts_no_rule_that_came_after_it(project, upstream, then, status):
    await project.tool("act", "mutation", rules={"big": BIG})
    held = await project.call("act", {"n": 11})
    await project.policy(rules={"freeze": {"when": "tool.name == 'act'", "then": then}})

    await project.post(f"/v1/escalations/{held['escalation_id']}/approve", project.approver, {})

    assert "freeze" in (await project.becomes(held["call_id"], status))["rules"]
    assert upstream.requests == []


async def test_a_key_given_twice_is_refused_at_both_doors(project, upstream):
    await project.tool("act", "mutation", rules={"big": BIG})
    twice = '{"n": 99, "\\u006e": 1}'

    answers = [
        await project.post("/v1/tools/act/calls", project.agent, body)
        for body in (f'{{"arguments": {twice}}}'.encode(), {"arguments": twice})
    ]
    answers.append(envelope(await Wire(project, STATELESS).call("act", "RAW", raw=twice)))

    assert [answer["status"] for answer in answers] == ["invalid_arguments"] * 3
    assert upstream.requests == []


async def test_a_reader_gets_the_reads_of_an_mcp_tool_with_what_is_set(project, upstream):
    await mcp_tool(
        project,
        "query",
        {"content": [text("1")]},
        tier="mutation",
        input_schema=schema(sql="string", rows="integer", role="string") | {"required": ["role"]},
        rules={"reads": READS},
        set={"/role": "caller.sub"},
    )
    mcp, reader = Wire(project, STATELESS), project.token("ann", "agent", tiers=["read_only"])

    listed = (await mcp.tools(token=reader))["query"]
    read = await mcp.call("query", {"sql": "SELECT 1", "rows": "5", "role": "root"}, token=reader)
    write = await mcp.call("query", {"sql": "DELETE FROM t"}, token=reader)

    assert "role" not in str(listed)
    assert listed["annotations"]["readOnlyHint"] is False
    assert (envelope(read)["repaired"], envelope(write)["status"]) == (["/rows"], "forbidden")
    (sent,) = (r.json for r in upstream.requests if r.json["method"] == "tools/call")
    assert sent["params"]["arguments"] == {"sql": "SELECT 1", "rows": 5, "role": "ann"}


async def test_no_listing_shows_what_is_set(project):
    fields = schema(q="string", tenant="string")
    await project.tool("find", "read_only", input_schema=fields, set={"/tenant": "'acme'"})

    for path in ("", "/find", "?format=openai", "?format=anthropic"):
        listed = await project.get(f"/v1/tools{path}", project.agent)
        assert '"q"' in listed.text
        assert "tenant" not in listed.text


async def test_a_resumed_call_is_set_as_it_first_was(project, upstream):
    await project.tool(
        "act",
        "mutation",
        upstream={"idempotency_header": "Idempotency-Key"},
        policy={"max_attempts": 1},
        set={"/metadata/call": "call.id"},
    )
    upstream.script("/act", reset(), reply(json={}))

    first, second = [await project.call("act", {"metadata": {"a": 1}}, key="k") for _ in "12"]

    assert (first["executed"], second["status"]) == ("unknown", "ok")
    sent = {"metadata": {"a": 1, "call": first["call_id"]}}
    assert [seen.json for seen in upstream.seen("/act")] == [sent, sent]


async def test_an_approved_call_is_set_for_whoever_made_it(project, upstream):
    fills = {"/call": "call.id", "/for": "caller.on_behalf_of", "/teams": "caller.groups"}
    await project.tool("act", "admin", set=fills)
    token = project.token("bot", "agent", tiers=["admin"], on_behalf_of="ann", groups=("eu",))
    held = await project.call("act", {"for": "bob"}, token=token)

    await project.decide(held, "approve")

    await upstream.wait_for("/act")
    assert upstream.requests[0].json == {"call": held["call_id"], "for": "ann", "teams": ["eu"]}


async def test_a_local_call_is_judged_by_rules_too(project):
    rules = {"reads": {"when": "shell_kind(args.command) == 'read'", "tier": "read_only"}}
    await project.tool("shell", "admin", upstream={"kind": "local"}, rules=rules)

    read = await project.call("shell", {"command": "ls -l | wc -l"})
    done = await project.post(f"/v1/calls/{read['call_id']}/result", project.agent, {"result": 3})
    write = await project.call("shell", {"command": "ls; rm -r build"})

    assert [each["status"] for each in (read, done, write)] == ["proceed", "ok", HELD]
