"""`tiergate hooks`, and the commands that it installs."""

import asyncio
import json
import os
import shutil
import stat
import subprocess
from functools import partial

import pytest

from tests.support.gateway import free_port
from tests.support.hooks import reason_of

FILES = {
    "claude-code": (".claude/settings.json", "PreToolUse", "PostToolUse"),
    "codex": (".codex/hooks.json", "PreToolUse", "PostToolUse"),
    "gemini-cli": (".gemini/settings.json", "BeforeTool", "AfterTool"),
}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./check é"}]}
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


class Home:
    def __init__(self, terminal, folder, agent="claude-code"):
        self.folder, self.agent = folder, agent
        name, self.before, self.after = FILES[agent]
        self.file = folder / name
        self.file.parent.mkdir(parents=True)
        moved = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"))
        self.output, self.error = (
            partial(self._run, method, HOME=str(folder), **moved)
            for method in (terminal.output, terminal.error)
        )

    def _run(self, method, command, *options, **variables):
        return method("hooks", command, self.agent, *options, **variables)

    @property
    def settings(self):
        return json.loads(self.file.read_text())

    @property
    def tokens(self):
        return list(self.folder.glob(".config/tiergate/hooks/*"))

    def fire(self, event):
        """As the agent would."""
        (hook,) = self.settings["hooks"][event][-1]["hooks"]
        use = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": ""}
        return subprocess.run(
            ["sh", "-c", hook["command"]],
            input=json.dumps({"hook_event_name": event, "session_id": "s", **use}),
            env={"HOME": str(self.folder), "PATH": os.environ["PATH"]},
            capture_output=True,
            text=True,
            check=False,
        )


@pytest.fixture(params=FILES)
def any_home(request, terminal, tmp_path):
    return Home(terminal, tmp_path / "it's my $home", request.param)


@pytest.fixture
def home(terminal, tmp_path):
    return Home(terminal, tmp_path)


def test_installing_loses_nothing_can_be_repeated_and_is_undone(any_home):
    home = any_home
    theirs = {"model": "x", "hooks": {home.before: [THEIRS], "Stop": [], "enabled": True}}
    home.file.write_text(json.dumps(theirs))

    home.output("install")
    once = (home.file.read_bytes(), home.tokens[0].read_bytes())
    home.output("install")

    assert (home.file.read_bytes(), home.tokens[0].read_bytes()) == once
    assert home.settings["hooks"][home.before][0] == THEIRS
    assert len(home.settings["hooks"][home.before]) == 2
    home.output("uninstall")
    assert (home.settings, home.tokens) == (theirs, [])


def test_the_token_is_only_in_a_private_file(any_home, project):
    printed = any_home.output("install", TIERGATE_TOKEN=project.agent)

    (file,) = any_home.tokens
    assert (project.agent in file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (True, 0o600)
    assert project.agent not in printed + any_home.file.read_text()


def test_installing_anew_replaces_ours_even_inside_their_group(home):
    home.output("install", "--url", "http://localhost:1")
    settings = home.settings
    settings["hooks"]["PreToolUse"][0]["hooks"] += THEIRS["hooks"]
    home.file.write_text(json.dumps(settings))

    home.output("install", "--url", "http://localhost:2/", "--fail-open")

    theirs, ours = home.settings["hooks"]["PreToolUse"]
    assert theirs["hooks"] == THEIRS["hooks"]
    assert "localhost:2/v1/hooks/claude-code?fail=open" in str(ours)
    assert "localhost:1" not in home.file.read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", ['{\r\n\t"name": "é \\ud83d"\r\n}\r\n', "", "\n"])
def test_a_file_as_people_save_it_is_read(home, text, encoding):
    home.file.write_bytes(text.encode(encoding))

    home.output("install")

    assert home.settings.keys() - {"name"} == {"hooks"}
    assert home.settings.get("name") == ("é \ud83d" if text.strip() else None)


@pytest.mark.parametrize("command", ["install", "uninstall", "status"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"a": 1,}', "line 1"),
        (b'{\n// mine\n"a": 1}', "line 2"),
        (b'{"a": 1, "a": 2}', "twice"),
        (b"[]", "object"),
        (b'{"hooks": {"PreToolUse": {}}}', "hooks.PreToolUse"),
        (b'{"a": "\xe9"}', "utf-8"),
        ("{}".encode("utf-16"), "utf-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_alone(home, command, text, cause):
    home.file.write_bytes(text)

    error = home.error(command)

    assert (str(home.file) in error, cause in error) == (True, True), error
    assert (home.file.read_bytes(), home.tokens) == (text, [])


def test_a_linked_file_stays_linked_and_keeps_its_permissions(home):
    real = home.folder / "dotfiles.json"
    real.write_text("{}")
    real.chmod(0o640)
    home.file.symlink_to(real)

    home.output("install")

    assert (home.file.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert "curl" in real.read_text()


def test_a_projects_hooks_are_apart_from_your_own(home):
    (project := home.folder / "code").mkdir()
    home.output("install")

    home.output("install", "--project-dir", project)
    home.output("uninstall")

    assert [path.name for path in project.rglob("*")] == [".claude", "settings.json"]
    assert len(home.tokens) == 1
    assert "Not installed" in home.error("status")


def test_installing_again_keeps_the_name_of_our_mcp_server(home):
    home.output("install", "--mcp-server", "our tools")

    home.output("install", "--fail-open")

    assert "?fail=open&mcp=our+tools" in home.file.read_text()


def test_settings_that_turn_hooks_off_are_pointed_out(home):
    home.file.write_text('{"disableAllHooks": true}')

    assert "disableAllHooks" in home.output("install")
    assert "disableAllHooks" in home.error("status")


def test_a_copy_of_a_project_does_not_take_the_token_with_it(home, project, gateway):
    (first := home.folder / "first").mkdir()
    home.output(
        "install", "--project-dir", first, "--url", gateway.url, TIERGATE_TOKEN=project.agent
    )
    copy = shutil.copytree(first, home.folder / "copy")

    assert "No event has arrived" in home.output("status", "--project-dir", copy)
    assert str(home.tokens[0]) in home.output("uninstall", "--project-dir", copy)
    assert "No event has arrived" in home.output("status", "--project-dir", first)


def test_a_wrong_url_or_token_is_refused(home, project):
    assert "--url must look like" in home.error("install", "--url", "tiergate.example.com")
    assert "--url must look like" in home.error("install", "--url", "http://a/$(id)")
    assert "TIERGATE_URL must look like" in home.error("install", TIERGATE_URL="http://a/$HOME")
    assert "Set TIERGATE_TOKEN" in home.error("install", "--url", "https://tiergate.example.com")
    assert "lacks the role agent" in home.error("install", TIERGATE_TOKEN=project.admin)
    assert not home.file.exists()


@needs_curl
def test_status_shows_whether_events_arrive(any_home, project, gateway):
    any_home.output("install", "--url", gateway.url, TIERGATE_TOKEN=project.agent)
    assert "No event has arrived" in any_home.output("status")

    fired = any_home.fire(any_home.before)

    assert (fired.returncode, fired.stdout) == (0, "{}")
    assert "Events arrive" in any_home.output("status")


@needs_curl
def test_a_token_that_the_gateway_refuses_blocks_the_tool_and_shows_in_status(home, gateway):
    home.output("install", "--url", gateway.url)

    assert "unauthenticated" in reason_of(json.loads(home.fire(home.before).stdout))
    assert "token" in home.error("status")


@needs_curl
@pytest.mark.parametrize(("options", "code"), [((), 2), (("--fail-open",), 0)])
def test_with_the_gateway_down_a_tool_is_blocked_unless_it_may_fail_open(any_home, options, code):
    any_home.output("install", "--url", f"http://127.0.0.1:{free_port()}", *options)

    before, after = any_home.fire(any_home.before), any_home.fire(any_home.after)

    assert (before.returncode, after.returncode) == (code, 0)
    assert ("cannot be reached" in before.stderr) is bool(code)


@needs_curl
async def test_a_redirect_is_no_answer(home):
    async def redirect(reader, writer):
        await reader.readuntil(b"}")
        writer.write(b"HTTP/1.1 308 Moved\r\nLocation: /x\r\nContent-Length: 2\r\n\r\n{}")
        writer.close()

    async with await asyncio.start_server(redirect, "127.0.0.1") as server:
        home.output("install", "--url", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        fired = await asyncio.to_thread(home.fire, home.before)

    assert (fired.returncode, "redirects" in fired.stderr) == (2, True)
