"""Which of a coding agent's repeats are loops, and which are honest work."""

import pytest

from tests.support.hooks import Claude, Codex, reason_of, warning_of

STUCK = ["ok", "ok", "warned", "warned", "denied"]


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


async def test_edits_that_claude_code_itself_rejects_are_a_loop(claude):
    said = "<tool_use_error>String to replace not found in file.</tool_use_error>"
    answers = []
    for _ in range(14):
        listed = claude.editing("absent", "two") | {"tool_response": said}
        answers.append(await claude.post("PostToolBatch", tool_calls=[listed, "what?"]))

    assert [bool(warning_of(answer)) for answer in answers] == [False] * 2 + [True] * 12
    assert [answer.get("continue") for answer in answers] == [None] * 13 + [False]


async def test_a_patch_that_codex_keeps_failing_in_silence_is_a_loop(project):
    codex = Codex(project)

    answers = [await codex.before(codex.editing("absent", "two")) for _ in range(5)]

    assert [bool(warning_of(answer)) for answer in answers] == [False] * 3 + [True, False]
    assert "carry on a loop" in reason_of(answers[-1])


async def test_another_agent_cannot_clear_a_sessions_history(project, claude):
    stranger = Claude(project, project.token("agent-2", "agent"), claude.session)
    verdicts = []
    for _ in range(5):
        verdicts.append(await claude.run("cat log", "nothing"))
        await stranger.prompt()

    assert verdicts == STUCK
