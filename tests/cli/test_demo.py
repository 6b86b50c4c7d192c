"""The demo, and the commands that it prints, as a newcomer would use them."""

import re
import shutil
import subprocess

import pytest


@pytest.fixture(scope="module")
def demo(terminal):
    """What it printed. It is still up."""
    with terminal.demo() as printed:
        yield printed
    with terminal.serve():
        assert not [t for t in terminal.json("tools", "list")["items"] if t["owner"] == "demo"]


def scene(demo, title):
    """The statuses under a heading, and all of its text."""
    text = next(part for part in demo.split("\n\n") if title in part.partition("\n")[0])
    return re.findall(r"-> (\w+)", text), text


def test_the_scripted_agent_runs_into_the_guards(demo):
    assert scene(demo, "Every failure")[0] == ["ok", "not_found", "invalid_arguments"]
    assert scene(demo, "A large payment")[0] == ["pending_approval", "limit_exceeded"]
    statuses, text = scene(demo, "timed out")
    assert statuses == ["outcome_unknown", "pending_approval"]
    assert "reached the shop: 1" in text


def test_a_reworded_refund_and_mail_to_the_outside_are_held(demo):
    statuses, text = scene(demo, "A reworded refund")
    assert (statuses, "reached the shop: 1" in text) == (["ok", "pending_approval"], True)
    statuses, text = scene(demo, "A rule on an argument")
    assert (statuses, "outside_mail" in text) == (["ok", "pending_approval"], True)


def test_loops_are_stopped_and_a_poll_is_not(demo):
    statuses, text = scene(demo, "A poll")
    assert (statuses, "(8 times)" in text) == (["ok"], True)
    statuses, text = scene(demo, "A read loop")
    assert statuses == ["ok", "ok", "loop_detected"]
    assert "Change your approach" in " ".join(text.split())
    statuses, text = scene(demo, "A payment loop")
    assert statuses == ["ok", "duplicate", "pending_approval"]
    assert "reached the shop: 1" in text


def test_the_runs_that_it_points_at_show_what_repeated(demo, terminal):
    commands = re.findall(r"tiergate (runs show \S+)", demo)

    read, payment = (terminal.output(*command.split()) for command in commands)

    assert "customer7@example.com" in read
    assert ("is paused" in payment, "pending_approval" in payment) == (True, True)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_printed_commands_work_when_pasted(demo, terminal):
    commands = demo[demo.index("export URL") : demo.index("Then approve")]

    pasted = subprocess.run(
        ["bash", "-ec", commands], env=terminal.environ(), capture_output=True, text=True
    )

    assert pasted.returncode == 0, pasted.stderr
    assert re.findall(r'"status":"(\w+)"', pasted.stdout) == ["ok", "duplicate", "pending_approval"]
    assert pasted.stdout.count('"path": "/pay"') == 1
    held = re.findall(r'"escalation_id":"(\w+)"', pasted.stdout)[-1]
    assert terminal.json("escalations", "approve", held)["outcome"]["status"] == "ok"


def test_it_stays_off_a_database_that_was_configured(terminal):
    line = terminal.error("demo", "--port", 0, TIERGATE_DATABASE_URL="postgres:///real")
    assert "Unset TIERGATE_DATABASE_URL" in line
