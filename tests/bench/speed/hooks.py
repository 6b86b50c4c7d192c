"""The time that a coding agent's hooks add to a tool call, against a `local` call's."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from gateway.hooks.programs import PROGRAMS
from tests.bench.speed.load import Connection
from tests.bench.speed.report import at_most, table

_PLENTY = dict.fromkeys(("max_calls_per_run", "max_calls_per_minute", "max_calls_per_day"), 10**9)


def _work():
    """A command and its output, new each time so that it is no loop."""
    name = secrets.token_hex(6)
    lines = (f"tests/test_{name}.py::test_case_{n} PASSED" for n in range(20))
    return {"command": f"pytest -v tests/test_{name}.py"}, "\n".join(lines)


def _events(agent):
    arguments, output = _work()
    use = {"tool_name": "Bash", "tool_input": arguments, "tool_use_id": secrets.token_hex(8)}
    if agent == "gemini-cli":
        use = {"tool_name": "run_shell_command", "tool_input": arguments}
        return {"BeforeTool": use, "AfterTool": use | {"tool_response": {"llmContent": output}}}
    said = use | {"tool_response": output}
    if agent == "codex":
        return {"PreToolUse": use, "PostToolUse": said}
    after = use | {"tool_response": {"stdout": output, "stderr": ""}}
    return {"PreToolUse": use, "PostToolUse": after, "PostToolBatch": {"tool_calls": [said]}}


async def _local(post):
    arguments, output = _work()
    asked = await post("/v1/tools/shell/calls", {"arguments": arguments, "run_id": "local"})
    told = await post(f"/v1/calls/{asked['call_id']}/result", {"result": output})
    assert (asked["status"], told["status"]) == ("proceed", "ok"), told


async def _hooked(agent, post):
    for name, fields in _events(agent).items():
        event = {"hook_event_name": name, "session_id": agent, "cwd": "/project", **fields}
        answer = await post(f"/v1/hooks/{agent}", event)
        assert answer == {}, answer


async def _installed_commands(url, token, home):
    """By route and event. Any other route gets a command just like a hook's."""
    commands = {}
    for agent, program in PROGRAMS.items():
        install = [sys.executable, "-m", "gateway", "hooks", "install", agent, "--url", url]
        variables = {"HOME": home, "TIERGATE_TOKEN": token}
        await asyncio.to_thread(subprocess.check_output, install, env=variables)
        settings = json.loads(Path(home, program.folder, program.file).read_bytes())
        for event, (group,) in settings["hooks"].items():
            commands[f"/v1/hooks/{agent}", event] = group["hooks"][0]["command"]
    return commands


async def added_time(field, plan):
    gateway, home = await field.tiergate(), field.enter_context(tempfile.TemporaryDirectory())
    project = await field.project(gateway)
    await project.policy(tiers={"mutation": _PLENTY}, profiles={"coding": {"max_calls": 10**9}})
    await project.tool("shell", "mutation", upstream={"kind": "local"})
    commands = await _installed_commands(gateway.url, project.agent, home)
    loop = asyncio.get_running_loop()
    _, connection = await loop.create_connection(Connection, "127.0.0.1", gateway.port)

    async def kept_alive(path, body):
        bearer = {"Authorization": f"Bearer {project.agent}"}
        return json.loads((await connection.send("POST", path, bearer, body))[1])

    async def by_curl(path, body):
        alike = commands["/v1/hooks/codex", "PreToolUse"].replace("/v1/hooks/codex", path)
        command = commands.get((path, body.get("hook_event_name")), alike)
        variables = {"HOME": home, "PATH": os.environ["PATH"]}
        shell, text = ["sh", "-c", command], json.dumps(body).encode()
        return json.loads(
            await asyncio.to_thread(subprocess.check_output, shell, input=text, env=variables)
        )

    calls = {"A local call": _local} | {
        program.title: lambda post, agent=agent: _hooked(agent, post)
        for agent, program in PROGRAMS.items()
    }
    times = {(name, post): [] for name in calls for post in (kept_alive, by_curl)}
    for _ in range(30 * plan.rounds):
        for (name, post), own in times.items():
            began = time.perf_counter()
            await calls[name](post)
            own.append(1000 * (time.perf_counter() - began))
    connection.transport.close()

    rows = [
        (name, *(median(times[name, post]) for post in (kept_alive, by_curl))) for name in calls
    ]
    table("Median ms for one call's requests", ("", "Kept alive", "By curl, as installed"), rows)
    (_, local, local_by_curl), *agents = rows
    for name, alive, curl in agents:
        yield at_most(f"{name}, over a local call, kept alive", alive / local, 1.5)
        yield at_most(f"{name}, over a local call, both by curl", curl / local_by_curl, 1.5)
        yield at_most(f"{name} by curl, over a local call kept alive", curl / local, 1.5)
