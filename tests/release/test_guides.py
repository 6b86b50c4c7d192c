"""The commands of the README and the guides work as printed, on the demo that they start from."""

import re
import shutil
import subprocess

import pytest

from tests.support.docs import ROOT, blocks

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
GUIDES = ("register-tools", "connect-an-agent", "clear-escalations", "write-refund-rules")
_BETWEEN = "-- next block --"


@pytest.fixture(scope="module")
def paste(terminal, tmp_path_factory):
    """Runs shell blocks in one shell, after the demo's `export` lines. Gives what each printed."""

    def run(commands):
        exports = re.findall(r"^export .*", printed, re.MULTILINE)
        script = "\n".join([*exports, *(f"{each}echo {_BETWEEN}" for each in commands)])
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            env=terminal.environ(),
            cwd=tmp_path_factory.mktemp("guide"),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.split(_BETWEEN)

    with terminal.demo() as printed:
        yield run


def shows(expected, printed):
    """Spacing aside. `...` stands for anything."""
    parts = "".join(expected.split()).split("...")
    return re.search(".*".join(map(re.escape, parts)), "".join(printed.split()))


@pytest.mark.parametrize("page", ["README.md", *(f"docs/guides/{name}.md" for name in GUIDES)])
def test_each_command_succeeds_and_prints_what_the_page_shows(paste, page):
    commands, expected = [], {}
    for language, text in blocks(ROOT / page):
        if language != "sh" and commands:
            expected[len(commands) - 1] = text
        elif language == "sh" and not text.startswith("make "):
            commands.append(text)

    printed = paste(commands)

    assert expected
    for index, text in expected.items():
        assert shows(text, printed[index]), f"{commands[index]}\nprinted:\n{printed[index]}"
