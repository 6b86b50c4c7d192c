"""Reading coding agents' events: their tools, their tokens, their faults and what is stored."""

import json

import pytest

from tests.support.hooks import Gemini, reason_of


async def test_a_session_is_a_coding_run_and_a_command_gets_its_tier_by_what_it_does(agent):
    assert await agent.prompt() == {}
    assert [await agent.run("ls -la", "app.py"), await agent.run("make", "built")] == ["ok", "ok"]
    assert await agent.edit("a", "b") == [{}, {}]

    calls = await agent.calls()
    assert (await agent.the_run())["profile"] == "coding"
    assert [(call["tool"], call["tier"], call["status"]) for call in calls] == [
        (agent.shell_tool, "read_only", "ok"),
        (agent.shell_tool, "mutation", "ok"),
        (agent.edit_tool, "mutation", "ok"),
    ]
    assert "WHOLE FILE" not in str(calls)


async def test_a_registered_local_tool_wins_and_any_other_does_not(project):
    gemini = Gemini(project)
    await project.tool("write_file", "communication", upstream={"kind": "local"})
    await project.tool("read_file", "admin")
    read, write = (gemini.use(name, {"file_path": "a"}) for name in ("read_file", "write_file"))

    for use in (read, write):
        assert [await gemini.before(use), await gemini.after(use, {"llmContent": "a"})] == [{}, {}]

    assert "already succeeded" in reason_of(await gemini.before(write))
    assert [call["tier"] for call in await gemini.calls()][:2] == ["read_only", "communication"]
    assert project.upstream.requests == []


@pytest.mark.parametrize(
    ("name", "tier"),
    [
        ("mcp__github__get_issue", "read_only"),
        ("mcp_github_list_issues", "read_only"),
        ("mcp__github__create_issue", "mutation"),
        ("multi_agent_v1wait_agent", "read_only"),
        (f"mcp__{'a.long/name' * 9}__search_code", "read_only"),
        ("FromALaterVersion", "mutation"),
    ],
)
async def test_any_other_tool_gets_a_tier_by_its_name(claude, name, tier):
    assert await claude.before(claude.use(name, {"q": 1})) == {}
    assert [call["tier"] for call in await claude.calls()] == [tier]


@pytest.mark.parametrize(
    ("name", "query", "counted"),
    [
        ("mcp__tiergate__look-up", "", 0),
        ("mcp_tiergate_look_up", "", 0),
        ("mcp__our_tools__look-up", "?mcp=our_tools", 0),
        ("mcp__another__look-up", "", 1),
        ("mcp__tiergate__not_ours", "", 1),
    ],
)
async def test_a_tool_behind_our_own_mcp_is_counted_there(project, claude, name, query, counted):
    await project.tool("look-up", "read_only")
    use = claude.use(name, {})

    answers = [await claude.before(use, query=query), await claude.after(use, "a", query=query)]

    assert (answers, len(await claude.calls())) == ([{}, {}], counted)
    await project.post(f"/v1/runs/{claude.session}/kill", project.admin)
    assert reason_of(await claude.before(claude.use(name, {}), query=query))


async def test_a_batch_counts_nothing_twice_and_ends_what_the_user_refused(claude):
    ran, refused = claude.command("ls"), claude.command("rm a")
    await claude.before(ran)
    await claude.before(refused)
    await claude.printed(ran, "a")

    listed = [ran | {"tool_response": "a"}, refused | {"tool_response": "It needs approval."}]
    for _ in range(2):
        assert await claude.post("PostToolBatch", tool_calls=listed) == {}

    assert [call["status"] for call in await claude.calls()] == ["ok", "outcome_unknown"]


async def test_a_hook_that_is_installed_twice_counts_once(claude):
    use = claude.command("make")

    assert [await claude.before(use), await claude.before(use)] == [{}, {}]
    assert len(await claude.calls()) == 1


async def test_only_a_part_of_a_file_is_stored_and_rules_see_all_of_it(project, claude):
    rule = {
        "when": "tool.name == 'Write' && args.content.contains('PRIVATE KEY')",
        "then": "refuse",
    }
    await project.policy(rules={"keys": rule})
    lines = "a line of the file\n" * 10_000
    write = claude.use("Write", {"file_path": "a", "content": f"{lines}PRIVATE KEY{lines}"})
    read = claude.use("Read", {"file_path": "b"})

    assert "keys" in reason_of(await claude.before(write))
    await claude.before(read)
    await claude.after(read, {"file": {"content": f"{lines * 10}MIDDLE{lines * 10}"}})

    stored = json.dumps(await claude.calls(), default=str)
    assert (len(stored) < 10_000, "MIDDLE" in stored, "not kept" in stored) == (True, False, True)


async def test_a_token_that_will_not_do_is_a_denial(project, agent):
    await agent.run("ls")
    revoked = project.token("gone", "agent")
    await project.post("/v1/revocations", project.admin, {"sub": "gone"})
    causes = {
        "nonsense": "unauthenticated",
        revoked: "unauthenticated",
        project.approver: "role agent",
        project.token("agent-2", "agent"): "belongs to another agent",
        project.token("agent-1", "agent", tiers=["read_only"]): "mutation tier",
    }

    for agent.token, cause in causes.items():
        assert cause in reason_of(await agent.before(agent.command("make"), query="?fail=open"))
        assert await agent.prompt() == {}


async def test_events_and_fields_of_a_later_version_are_harmless(agent):
    assert await agent.post("SomethingNew", session_id=7, tool_name=[]) == {}
    assert await agent.run("ls", "a", effort={"level": [1.5]}, transcript_path=None) == "ok"


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"{}", b'{"hook_event_name": 1}', b"[" * 9999])
async def test_what_is_no_event_is_blocked_with_the_cause(project, agent, body):
    answer = await project.post(f"/v1/hooks/{agent.name}", project.agent, body)

    assert (answer.code, "cannot read this hook event" in reason_of(answer)) == (200, True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tool_name": None}, "tool_name"),
        ({"tool_input": "ls"}, "tool_input"),
        ({"session_id": "a/b"}, "session_id"),
        ({"session_id": None}, "session_id"),
        ({"session_id": "implicit:x"}, "implicit"),
    ],
)
async def test_a_malformed_event_gets_a_clear_answer(agent, fields, cause):
    use = agent.command("ls") | fields

    assert cause in reason_of(await agent.before(use))
    assert cause in (await agent.after(use, ""))["systemMessage"]


async def test_odd_text_in_a_command_or_its_output_is_recorded(project, claude):
    use = claude.command("cat \0 \ud83d") | {"session_id": claude.session, "cwd": "/\0"}
    for event in ("PreToolUse", "PostToolUse"):
        body = json.dumps(use | {"hook_event_name": event, "tool_response": "😀 \\ud83d \ud83d"})
        assert await project.post("/v1/hooks/claude-code", project.agent, body.encode()) == {}

    assert [call["result"] for call in await claude.calls()] == ["😀 \\ud83d \ufffd"]


async def test_the_gateway_says_when_events_last_came(project, claude):
    before = await project.get("/v1/hooks/claude-code", project.agent)
    await claude.prompt()

    assert before["last_event_at"] is None
    assert (await project.get("/v1/hooks/claude-code", project.agent))["last_event_at"]
    assert (await project.get("/v1/hooks/codex", project.agent))["last_event_at"] is None
    assert (await project.post("/v1/hooks/cursor", project.agent, {})).code == 404


async def test_an_exported_session_replays_as_it_went(project, claude, terminal, tmp_path):
    for n in range(6):
        await claude.run("cat notes", "text", agent_id=f"sub{n}")
    for _ in range(5):
        await claude.run("npm test", "3 failing", failed=True)
    file = tmp_path / "session.jsonl"
    file.write_text((await project.get(f"/v1/runs/{claude.session}/export")).text)

    replayed = json.loads(terminal.run("replay", file, "--json").stdout)

    assert replayed["loop_stop"] == 10
    assert (await project.get("/v1/suggestions")).code == 200
