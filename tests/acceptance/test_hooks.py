"""Coding agents' calls, through the events that their hooks post."""

import asyncio
import json

import pytest

from tests.support.gateway import eventually
from tests.support.hooks import AGENTS, Claude, Codex, Gemini, reason_of, warning_of

HOLD_PUSHES = {
    "push": {
        "when": "has(args.command) && args.command.startsWith('git push')",
        "then": "hold",
        "message": "Pushes need a look.",
    }
}
STUCK = ["ok", "ok", "warned", "warned", "denied"]


@pytest.fixture(params=AGENTS, ids=lambda kind: kind.name)
def agent(request, project):
    return request.param(project)


@pytest.fixture
def claude(project):
    return Claude(project)


async def only_escalation(project):
    (held,) = await eventually(project.escalations)
    return {"escalation_id": held["id"]}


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


@pytest.mark.parametrize(("command", "failed"), [("npm test", True), ("cat log", False)])
async def test_a_stuck_command_is_warned_and_then_denied(agent, command, failed):
    verdicts = [await agent.run(command, "3 failing", failed=failed) for _ in range(5)]

    assert verdicts == STUCK
    assert "carry on a loop" in reason_of(agent.last)
    assert "continue" not in agent.last, "The model would never read the reason."
    assert await agent.run("git log", "a commit") == "ok"


async def test_an_agent_that_ignores_denials_has_its_turn_ended_and_pages_nobody(project, agent):
    for _ in range(4 + 10):
        await agent.run("npm test", "3 failing", failed=True)

    assert reason_of(agent.last)
    assert agent.last.get("continue") is (None if agent.name == "codex" else False)
    assert await project.escalations() == []


async def test_forty_rounds_of_edit_and_retest_pass(agent):
    for n in range(40):
        assert await agent.edit(f"limit = {n}", f"limit = {n + 1}") == [{}, {}]
        assert await agent.run("pytest -q", "1 failed, 7 passed", failed=True) == "ok"


async def test_many_checks_may_pass_again_after_each_edit(agent):
    checks = ["ruff check", "ruff format", "mypy", "npm run lint", "tsc", "npm test", "pytest"]
    for n in range(3):
        await agent.edit(f"{n}", f"{n + 1}")
        assert [await agent.run(check, f"{check} is content") for check in checks] == ["ok"] * 7

    await agent.edit("a", "b")
    assert [await agent.run("mypy", "mypy is content") for _ in range(5)] == STUCK


async def test_edits_that_go_round_are_denied_and_pause_nothing(project, agent):
    answers = []
    for old, new in [("a", "b"), ("b", "a")] * 4:
        answers += await agent.edit(old, new)
        await agent.run("pytest", f"1 failed: test_{new}", failed=True)
        if any(map(reason_of, answers := [*answers, agent.last])):
            break

    assert any("carry on a loop" in (reason_of(answer) or "") for answer in answers)
    assert ((await agent.the_run())["state"], await project.escalations()) == ("active", [])


async def test_searches_that_find_nothing_are_no_failures(agent):
    names = ["old_name", "OldClass", "legacy", "deprecated_flag", "FIXME"]

    for name in names:
        await agent.run(f"grep -rn {name} src", failed=True)

    assert [call["status"] for call in await agent.calls()] == ["ok"] * 5


async def test_a_stuck_test_run_is_seen_through_its_noise(agent):
    output = "tmp_path = /tmp/pytest-of-u/pytest-{}/test_a0\nE assert 1 == 2\n1 failed in 0.2s"

    assert [await agent.run("pytest", output.format(n), failed=True) for n in range(5)] == STUCK


@pytest.mark.parametrize("commands", [["sleep 60 && gh pr checks"], ["sleep 60", "gh pr checks"]])
async def test_an_agent_may_wait_an_hour_for_a_build(claude, clock, commands):
    claude.token, verdicts = claude.project.token("agent-1", "agent", ttl=10**6), []
    for _ in range(16):
        for command in commands:
            verdict = await claude.run(command, "" if command == "sleep 60" else "build pending")
        verdicts.append(verdict)
        await clock.advance(290)

    assert (verdicts[:12], verdicts[-1]) == (["ok"] * 12, "denied")


async def test_a_denial_binds_its_task_and_is_put_to_a_person_anew_in_another(project, claude):
    await project.policy(rules=HOLD_PUSHES)
    await claude.run("git push")
    await project.decide(await only_escalation(project), "deny", reason="Not yet")
    for _ in range(2):
        await claude.run("git push")
        assert "Not yet" in reason_of(claude.last)

    await claude.prompt()

    for session in (claude, Claude(project)):
        assert await session.run("git push") == "denied"
        assert "same thing" not in reason_of(session.last)
    assert len(await project.escalations()) == 2


async def test_the_same_command_in_other_folders_is_no_loop(agent):
    for n in range(6):
        assert await agent.run("git pull", f"Updated {n}.", cwd=f"/src/repo{n}") == "ok"


async def test_a_command_that_changes_folder_is_still_seen_to_repeat(claude):
    answers = []
    for _ in range(5):
        use = claude.command("cd sub && make")
        answers.append(await claude.before(use))
        await claude.printed(use, "no rule", failed=True, cwd="/home/user/project/sub")

    assert [bool(reason_of(answer)) for answer in answers] == [False] * 4 + [True]


async def test_a_held_command_waits_in_its_hook_and_runs_once_approved(project, agent):
    await project.policy(rules=HOLD_PUSHES)
    use = agent.command("git push")
    waiting = asyncio.create_task(agent.before(use, wait=30))

    await project.decide(await only_escalation(project), "approve")

    assert await waiting == {}
    await agent.printed(use, "pushed")
    assert [call["status"] for call in await agent.calls()] == ["ok"]
    assert await agent.run("git push") == "denied", "One approval is for one run of it."


async def test_a_command_that_is_still_held_is_denied_and_may_be_sent_again(project, agent):
    await project.policy(rules=HOLD_PUSHES)

    assert [await agent.run("git push"), await agent.run("git push")] == ["denied", "denied"]
    assert "Pushes need a look" in reason_of(agent.last)
    assert "same call again later" in reason_of(agent.last)
    await project.decide(await only_escalation(project), "approve")

    assert await agent.run("git push", "pushed") == "ok"
    assert [call["status"] for call in await agent.calls()] == ["ok"]


async def test_an_approval_is_for_its_own_session_and_folder(project, claude):
    await project.policy(rules=HOLD_PUSHES)
    await claude.run("git push")
    await project.decide(await only_escalation(project), "approve")

    elsewhere = [await Claude(project).run("git push"), await claude.run("git push", cwd="/other")]

    assert elsewhere == ["denied", "denied"]
    assert await claude.run("git push") == "ok"


async def test_rules_see_the_folder_that_a_command_names(project):
    outside = "!path_within(call.cwd, run.folder)"
    await project.policy(rules={"outside": {"when": outside, "then": "refuse"}})
    gemini = Gemini(project)

    uses = (
        gemini.use("run_shell_command", {"command": "make", "dir_path": at})
        for at in ("/etc", "src", "..")
    )

    assert [bool(reason_of(await gemini.before(use))) for use in uses] == [True, False, True]


async def test_a_persons_denial_reaches_the_model(project, agent):
    await project.policy(rules=HOLD_PUSHES)
    waiting = asyncio.create_task(agent.before(agent.command("git push"), wait=30))

    await project.decide(await only_escalation(project), "deny", reason="Not on a Friday")

    assert "Not on a Friday" in reason_of(await waiting)


async def test_a_killed_session_stays_denied_and_is_ended_where_it_can_be(project, agent):
    await agent.run("ls")
    await project.post(f"/v1/runs/{agent.session}/kill", project.admin, {"reason": "Enough"})
    await agent.prompt()

    for _ in range(2):
        assert await agent.run("pwd") == "denied"
        assert "Enough" in reason_of(agent.last)
    stop = set() if agent.name == "codex" else {"continue", "stopReason"}
    denial = {"decision", "reason"} if agent.name == "gemini-cli" else {"hookSpecificOutput"}
    assert agent.last.keys() == denial | stop


async def test_a_built_in_tool_can_be_quarantined(project, claude):
    assert (await project.post("/v1/tools/Bash/disable", project.admin)).code < 300

    assert await claude.run("ls") == "denied"
    assert await claude.edit("a", "b") == [{}, {}]
    assert (await project.post("/v1/tools/Bash/enable", project.admin)).code < 300
    assert await claude.run("ls") == "ok"


@pytest.mark.parametrize("tier", [None, "communication", "financial"])
async def test_a_call_that_is_never_reported_blocks_nothing(project, agent, clock, tier):
    if tier:
        own = {"upstream": {"kind": "local"}, "policy": {"approval": "never", "require_key": True}}
        await project.tool("send", tier, **own)
    first, second, third = (agent.use("send", {"to": "a"}) for _ in range(3))

    assert [await agent.before(first), await agent.before(second)] == [{}, {}]
    await clock.advance(1000)
    for call in await agent.calls():
        await project.becomes(call["call_id"], "outcome_unknown")

    assert await agent.before(third) == {}
    assert await project.escalations() == []


async def test_a_report_that_comes_late_is_recorded(project, claude, clock):
    use = claude.command("make all")
    await claude.before(use)
    await clock.advance(1000)
    (call,) = await claude.calls()
    await project.becomes(call["call_id"], "outcome_unknown")

    await claude.printed(use, "built")

    assert [(c["status"], c["result"]) for c in await claude.calls()] == [("ok", "built")]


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


@pytest.mark.parametrize("kind", [Claude, Codex])
async def test_sub_agents_have_their_own_loop_history_and_share_the_budget(project, kind):
    await project.policy(profiles={"coding": {"max_calls": 40}})
    agent = kind(project)

    apart = [await agent.run("cat notes", "text", agent_id=f"sub{n}") for n in range(6)]
    stuck = []
    for n in range(5):
        stuck.append(await agent.run("cat notes", "text", agent_id="stuck"))
        await agent.edit(f"{n}", f"{n + 1}")
    for n in range(30):
        await agent.run(f"cat {n}", f"file {n}", agent_id=f"reader{n}")

    assert (apart, stuck) == (["ok"] * 6, STUCK)
    assert "budget of 40 calls" in reason_of(agent.last)


async def test_a_persons_prompt_is_a_new_task(agent):
    for _ in range(5):
        await agent.run("cat log", "nothing")

    await agent.prompt("Look again, please.")

    assert [await agent.run("cat log", "nothing") for _ in range(5)] == STUCK


@pytest.mark.parametrize(
    "automatic",
    [
        {"words": "<task-notification>\n<task-id>b1</task-id>\n</task-notification>"},
        {"agent_id": "a"},
    ],
)
async def test_an_automatic_prompt_is_not(claude, automatic):
    verdicts = []
    for _ in range(5):
        await claude.prompt(**automatic)
        verdicts.append(await claude.run("cat log", "nothing"))

    assert verdicts == STUCK


async def test_a_session_is_resumed_days_later_with_a_fresh_budget(project, claude, clock):
    await project.policy(profiles={"coding": {"max_calls": 5}})
    verdicts = [await claude.run(f"cat {n}", f"file {n}") for n in range(6)]
    await claude.post("SessionEnd", reason="other")

    await claude.prompt()
    assert verdicts == ["ok", "ok", "ok", "warned", "warned", "denied"]
    assert await claude.run("cat more") == "denied"
    await clock.advance(3 * 86400)
    claude.token = project.token("agent-1", "agent", ttl=10**7)
    await claude.prompt()

    assert await claude.run("cat more", "more") in ("ok", "warned")


async def test_a_tiers_limit_that_stops_a_session_is_shown_and_can_be_raised(project, claude):
    await project.policy(profiles={"coding": {"tiers": {"mutation": {"max_calls_per_run": 1}}}})
    await claude.edit("a", "b")
    assert "may make 1 calls" in reason_of(await claude.before(claude.editing("b", "c")))
    assert "may make 1 calls" in str((await claude.the_run())["used_up"])

    more = {"tiers": {"mutation": {"max_calls_per_run": 1}}}
    await project.post(f"/v1/runs/{claude.session}/extend", project.approver, more)

    assert await claude.edit("b", "c") == [{}, {}]


async def test_edits_that_claude_code_itself_rejects_are_a_loop(claude):
    said = "<tool_use_error>String to replace not found in file.</tool_use_error>"
    answers = []
    for _ in range(14):
        listed = claude.editing("absent", "two") | {"tool_response": said}
        answers.append(await claude.post("PostToolBatch", tool_calls=[listed, "what?"]))

    assert [bool(warning_of(answer)) for answer in answers] == [False] * 2 + [True] * 12
    assert [answer.get("continue") for answer in answers] == [None] * 13 + [False]


async def test_a_batch_counts_nothing_twice_and_ends_what_the_user_refused(claude):
    ran, refused = claude.command("ls"), claude.command("rm a")
    await claude.before(ran)
    await claude.before(refused)
    await claude.printed(ran, "a")

    listed = [ran | {"tool_response": "a"}, refused | {"tool_response": "It needs approval."}]
    for _ in range(2):
        assert await claude.post("PostToolBatch", tool_calls=listed) == {}

    assert [call["status"] for call in await claude.calls()] == ["ok", "outcome_unknown"]


async def test_a_patch_that_codex_keeps_failing_in_silence_is_a_loop(project):
    codex = Codex(project)

    answers = [await codex.before(codex.editing("absent", "two")) for _ in range(5)]

    assert [bool(warning_of(answer)) for answer in answers] == [False] * 3 + [True, False]
    assert "carry on a loop" in reason_of(answers[-1])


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


async def test_a_person_sees_all_of_a_long_command_that_is_held(project, claude):
    await project.policy(rules=HOLD_PUSHES)
    command = f"git push {'a' * 5000} --force {'b' * 5000}"

    await claude.run(command)

    (held,) = await project.escalations()
    assert held["call"]["arguments"]["command"] == command
    await project.decide({"escalation_id": held["id"]}, "approve")
    assert await claude.run(command) == "ok"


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


async def test_another_agent_cannot_clear_a_sessions_history(project, claude):
    stranger = Claude(project, project.token("agent-2", "agent"), claude.session)
    verdicts = []
    for _ in range(5):
        verdicts.append(await claude.run("cat log", "nothing"))
        await stranger.prompt()

    assert verdicts == STUCK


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
