"""What `tools/list` shows, and to whom."""

from decimal import Decimal

from gateway.mcp.listing import PAGE_SIZE
from tests.mcp.wire import STATELESS


async def test_a_caller_sees_the_remote_tools_that_it_may_call(mcp, project):
    for name in ("crm_search", "crm_broken", "wiki_search"):
        await project.tool(name, "read_only")
    await project.tool("crm_refund", "financial")
    await project.tool("crm_shell", "compute", upstream={"kind": "local"})
    await project.post("/v1/tools/crm_broken/disable", project.admin)
    narrow = project.token("agent-2", "agent", tools=["crm_*"])

    assert list(await mcp.tools()) == ["crm_refund", "crm_search", "wiki_search"]
    assert list(await mcp.tools(token=narrow)) == ["crm_search"]


async def test_a_list_is_cached_briefly_and_only_for_its_caller(stateless):
    listed = (await stateless.send("tools/list"))["result"]

    assert (listed["cacheScope"], listed["ttlMs"]) == ("private", 2000)


async def test_annotations_follow_the_tier_and_idempotence(stateless, project):
    await project.tool("read", "read_only")
    await project.tool("shell", "compute")
    await project.tool("put", "mutation", idempotent=True)
    hints = ("readOnlyHint", "destructiveHint", "idempotentHint")

    tools = await stateless.tools()

    assert {name: [tool["annotations"][h] for h in hints] for name, tool in tools.items()} == {
        "read": [True, False, True],
        "shell": [False, True, False],
        "put": [False, True, True],
    }


async def test_pages_cover_every_tool_once_whichever_replica_answers(stateless, project):
    names = [f"{'aB_'[n % 3]}-{n}" for n in range(PAGE_SIZE + 3)]
    upstream = {"url": project.upstream.url}
    tools = [{"name": name, "tier": "read_only", "upstream": upstream} for name in names]
    await project.post("/v1/manifests", project.admin, {"tools": tools})

    first = (await stateless.send("tools/list"))["result"]
    last = (await stateless.send("tools/list", {"cursor": first["nextCursor"]}))["result"]

    assert [tool["name"] for tool in first["tools"] + last["tools"]] == sorted(names)
    assert "nextCursor" not in last


async def test_a_made_up_cursor_is_invalid(mcp):
    for cursor in ("é", "AAAA", "!"):
        assert (await mcp.send("tools/list", {"cursor": cursor}))["error"]["code"] == -32602


async def test_a_schema_is_shown_in_a_form_that_clients_take(mcp, project):
    amount = {"type": "number", "minimum": Decimal("0.5"), "default": None}
    schema = {"properties": {"amount": amount, "any": True}}
    await project.tool("pay", "mutation", input_schema=schema)

    assert (await mcp.tools())["pay"]["inputSchema"] == {
        "type": "object",
        "properties": {"amount": amount, "any": {}},
    }


async def test_an_output_schema_is_shown_only_where_a_client_can_use_it(mcp, project):
    schemas = {
        "object": {"type": "object", "required": ["id"]},
        "array": {"type": "array"},
        "broken": {"type": "object", "properties": 5},
    }
    for name, schema in schemas.items():
        await project.tool(name, "read_only", output_schema=schema)

    shown = {name: tool.get("outputSchema") for name, tool in (await mcp.tools()).items()}

    array = schemas["array"] if mcp.revision == STATELESS else None
    assert list(shown["object"].pop("properties")) == ["tiergate_notice"]
    assert shown == {"object": schemas["object"], "array": array, "broken": None}
