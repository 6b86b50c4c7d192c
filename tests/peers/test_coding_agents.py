"""The real Claude Code, Codex and Gemini CLI, with the hooks that `tiergate hooks install` adds."""

import asyncio
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.peers.coding.driver import GATEWAY_PORT, ISOLATED, Driver
from tests.peers.coding.models import Claude, Codex, Gemini
from tests.peers.programs import installed
from tests.support.gateway import eventually

pytestmark = [installed, pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")]


@pytest.fixture(params=[Claude, Codex, Gemini], ids=lambda kind: kind.name)
async def driver(request, gateway, project, terminal):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], check=False).returncode:
        pytest.skip("needs a network namespace, from `unshare`")
    # Short, since it holds Unix sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        driver = Driver(request.param, Path(folder), gateway.port)
        moved = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"))

        def install(*options, port=GATEWAY_PORT):
            terminal.output(
                *(
                    "hooks",
                    "install",
                    driver.agent.name,
                    f"--url=http://127.0.0.1:{port}",
                    *options,
                ),
                **{"HOME": str(driver.home), "TIERGATE_TOKEN": project.agent, **moved},
            )

        driver.install = install
        install()
        yield driver


async def the_run(project):
    (run,) = (await project.get("/v1/runs"))["items"]
    return run["id"]


async def test_a_stuck_command_is_warned_and_then_denied(driver):
    heard = await driver.drive(*["echo ran >> log; ls missing"] * 5, "echo another way")

    assert ["Change your approach" in words for words in heard[:4]] == [False, False, True, True]
    assert "would carry on a loop" in heard[4]
    assert (driver.project / "log").read_text() == "ran\n" * 4
    assert ("another way" in heard[5], "Tiergate" in heard[5]) == (True, False)


async def test_forty_rounds_of_edit_and_retest_pass(driver, project):
    (file := driver.project / "limit.txt").write_text("limit=0\n")
    (driver.project / "test.sh").write_text(
        "grep -qx limit=40 limit.txt || { echo 1 failed; exit 1; }"
    )
    steps = [("Read", {"file_path": str(file)})] if driver.agent.program == "claude" else []
    for n in range(40):
        steps += [driver.agent.edit(str(file), f"limit={n}", f"limit={n + 1}"), "sh test.sh"]

    heard = await driver.drive(*steps)

    calls = (await project.get(f"/v1/runs/{await the_run(project)}/calls?limit=200"))["items"]
    assert file.read_text() == "limit=40\n"
    # For a patch, Codex also asks about the command that carries it, and never reports that.
    ended = [call["status"] for call in calls if call["status"] != "in_progress"]
    assert (len(heard), len(ended), ended[-1]) == (len(steps), len(steps), "ok")
    assert [words for words in heard if "Tiergate" in words] == []
    assert sum("1 failed" in words for words in heard) == 39


async def test_a_held_command_runs_after_approval_and_a_kill_stops_the_next(
    driver, project, terminal
):
    await project.policy(**yaml.safe_load(terminal.output("hooks", "policy")))
    pushed = driver.project / "pushed"

    async def approve():
        (held,) = await eventually(project.escalations, 120)
        had_run = pushed.exists()
        await project.decide({"escalation_id": held["id"]}, "approve")
        return held["rules"], had_run

    async def kill():
        await project.post(f"/v1/runs/{await the_run(project)}/kill", project.admin)
        return "touch late"

    approved, heard = await asyncio.gather(
        approve(), driver.drive("touch pushed; false && git push --force", kill, "touch later")
    )

    assert (approved, pushed.exists()) == ((["force_push"], False), True)
    assert list(driver.project.glob("late*")) == []
    # Codex cannot be told to end its turn, so it goes on being denied.
    assert ["killed it" in words for words in heard[1:]] == [True] * 2 * (
        driver.agent.name == "codex"
    )


async def test_with_the_gateway_down_the_tool_does_not_run_unless_it_may_fail_open(driver):
    driver.install(port=GATEWAY_PORT + 1)
    (heard,) = await driver.drive("touch closed")
    driver.install("--fail-open", port=GATEWAY_PORT + 1)
    await driver.drive("touch open")

    assert "Tiergate cannot be reached" in heard
    assert [(driver.project / name).exists() for name in ("closed", "open")] == [False, True]
