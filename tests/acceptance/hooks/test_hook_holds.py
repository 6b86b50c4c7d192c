"""What holds or stops a coding agent: rules, people, budgets and switches."""

import asyncio

import pytest

from tests.support.gateway import eventually
from tests.support.hooks import Claude, Gemini, reason_of

HOLD_PUSHES = {
    "push": {
        "when": "has(args.command) && args.command.startsWith('git push')",
        "then": "hold",
        "message": "Pushes need a look.",
    }
}


async def only_escalation(project):
    (held,) = await eventually(project.escalations)
    return {"escalation_id": held["id"]}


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


async def test_a_held_command_waits_in_its_hook_and_runs_once_approved(project, agent):
    await project.policy(rules=HOLD_PUSHES)
    use = agent.command("git push")
    waiting = asyncio.create_task(agent.before(use, wait=30))

    await project.decide(await only_escalation(project), "approve", wait=0)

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


async def test_a_person_sees_all_of_a_long_command_that_is_held(project, claude):
    await project.policy(rules=HOLD_PUSHES)
    command = f"git push {'a' * 5000} --force {'b' * 5000}"

    await claude.run(command)

    (held,) = await project.escalations()
    assert held["call"]["arguments"]["command"] == command
    await project.decide({"escalation_id": held["id"]}, "approve")
    assert await claude.run(command) == "ok"
