"""Unmodified agent frameworks use the real filesystem and git servers through the gateway.

Each runs its own loop in a process of its own, and this file plays its model. They are slow to
start and to wait, so all play at once, and the tests read what each was shown.
"""

import asyncio
import json
import re
import subprocess
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import pytest

from tests.mcp.wire import STATELESS, Wire
from tests.peers import programs
from tests.support.gateway import Gateway
from tests.support.project import Project

pytestmark = programs.installed

_HERE = Path(__file__).parent / "agents"
AGENTS = {
    "openai-agents": [programs.PYTHON, _HERE / "with_openai_agents.py"],
    "pydantic-ai": [programs.PYTHON, _HERE / "with_pydantic_ai.py"],
    "langchain": [programs.PYTHON, _HERE / "with_langchain.py"],
    "typescript-sdk": [programs.NODE, _HERE / "with_typescript_sdk.cjs"],
}
# As the filesystem server declares it.
FILE_OUTPUT = {
    "type": "object",
    "properties": {"content": {"type": "string"}},
    "required": ["content"],
    "additionalProperties": False,
}


def git(repo, *arguments):
    environment = {"PATH": programs.ENVIRONMENT["PATH"]}
    return subprocess.check_output(["git", "-C", repo, *arguments], text=True, env=environment)


def envelope_in(shown):
    """pydantic-ai shows an error's text as a string inside JSON of its own."""
    outer = json.loads(shown[re.search(r'\{"(status|error)"', shown).start() :])
    return json.loads(outer["error"]) if "error" in outer else outer


class Player:
    """One framework, with a repository of its own."""

    def __init__(self, name, process, repo, project, url):
        self.name, self.repo, self.project = name, repo, project
        self._process, self._url = process, url

    async def _tell(self, message):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        line = await asyncio.wait_for(self._process.stdout.readline(), 90)
        assert line, f"{self.name} stopped; its standard error says why"
        return json.loads(line)

    @asynccontextmanager
    async def task(self, title):
        run_id = f"{self.name}-{title}"
        headers = {"Authorization": f"Bearer {self.project.agent}", "X-Run-Id": run_id}
        await self._tell({"url": self._url, "headers": headers})
        yield
        self._process.stdin.write(b"null\n")

    async def call(self, tool, **arguments):
        """What the model's input then holds."""
        return await self._tell([tool, arguments])

    async def play(self):
        notes, repo = str(self.repo / "notes.txt"), str(self.repo)
        seen = SimpleNamespace(repo=self.repo, commits=[], loop=[], held=[])

        async with self.task("commits"):
            for draft in ("first", "second"):
                seen.commits += [
                    await self.call("write_file", path=notes, content=draft),
                    await self.call("git_add", repo_path=repo, files=["notes.txt"]),
                    await self.call("git_commit", repo_path=repo, message="Save"),
                ]

        async with self.task("loop"):
            while len(seen.loop) < 20 and "loop_detected" not in "".join(seen.loop):
                seen.loop.append(await self.call("read_text_file", path=notes))

        async with self.task("held"):
            move = {"source": notes, "destination": f"{repo}/moved.txt"}
            # Two of the gateway's waits outlast the client's timeout.
            for _ in range(2):
                seen.held.append(await self.call("move_file", **move))
            seen.moved_early = (self.repo / "moved.txt").exists()
            await self.project.decide(envelope_in(seen.held[0]), "approve")
            seen.held.append(await self.call("move_file", **move))
        return seen


def manifest(root):
    files = {"kind": "mcp", "command": [*map(str, programs.FILESYSTEM_SERVER), str(root)]}
    files = {"upstream": files, "output_schema": FILE_OUTPUT}
    repos = {"upstream": {"kind": "mcp", "command": list(map(str, programs.GIT_SERVER))}}

    def tool(name, tier, where, **types):
        properties = {name: {"type": kind} for name, kind in types.items()}
        return {"name": name, "tier": tier, "input_schema": {"properties": properties}, **where}

    return {
        "tools": [
            tool("read_text_file", "read_only", files, path="string"),
            tool("write_file", "mutation", files, path="string", content="string"),
            tool("move_file", "admin", files, source="string", destination="string"),
            tool("git_status", "read_only", repos, repo_path="string"),
            tool("git_add", "mutation", repos, repo_path="string", files="array"),
            tool("git_commit", "mutation", repos, repo_path="string", message="string"),
        ]
    }


@pytest.fixture(scope="module")
async def plays(gateway, tmp_path_factory):
    root = tmp_path_factory.mktemp("repos")
    environment = programs.ENVIRONMENT | {"NODE_PATH": str(programs.PEERS / "node_modules")}
    processes = {}
    for name, command in AGENTS.items():
        git(root, "init", "--quiet", "--initial-branch=main", name)
        processes[name] = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, env=environment, cwd=root
        )
    config = tmp_path_factory.mktemp("config") / "tools.json"
    config.write_text(json.dumps(manifest(root)))
    try:
        async with aiohttp.ClientSession() as http:
            replicas = []
            project = Project(http, replicas, None)
            arguments = ("--config", config, "--project", project.name)
            async with Gateway(gateway.database_url, *arguments) as own:
                replicas.append(own)
                await warm_up(project, root / name)
                players = [
                    Player(name, process, root / name, project, f"{own.url}/mcp")
                    for name, process in processes.items()
                ]
                played = await asyncio.gather(*(p.play() for p in players), return_exceptions=True)
                return dict(zip(AGENTS, played, strict=True))
    finally:
        for process in processes.values():
            if process.returncode is None:
                process.kill()
            await process.wait()


async def warm_up(project, repo):
    """On a busy machine, starting the SDK and the servers could use up a client's 5 s."""
    wire = Wire(project, STATELESS)
    await asyncio.gather(
        wire.call("git_status", {"repo_path": str(repo)}),
        wire.call("read_text_file", {"path": str(repo / ".git/HEAD")}),
    )


@pytest.fixture(params=AGENTS)
def seen(request, plays):
    if isinstance(played := plays[request.param], Exception):
        raise played
    return played


def test_writing_adding_and_committing_twice_makes_two_commits(seen):
    assert git(seen.repo, "log", "--format=%s") == "Save\nSave\n"
    assert git(seen.repo, "show", "HEAD~:notes.txt") == "first"
    assert git(seen.repo, "show", "HEAD:notes.txt") == "second"
    assert git(seen.repo, "rev-parse", "HEAD").strip() in seen.commits[-1]


def test_a_loop_is_stopped_and_the_model_is_told_what_to_do(seen):
    stop = envelope_in(seen.loop[-1])

    assert "second" in seen.loop[0]
    assert (stop["status"], stop["terminate"]) == ("loop_detected", True)
    assert stop["next_action"]


def test_a_held_call_is_approved_and_collected_despite_a_short_timeout(seen):
    *waits, outcome = seen.held

    assert [envelope_in(shown)["status"] for shown in waits] == ["pending_approval"] * 2
    assert not seen.moved_early
    assert "Successfully moved" in outcome
    assert (seen.repo / "moved.txt").read_text() == "second"
