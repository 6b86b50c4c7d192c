"""A command is `read` only if bash changes nothing by running it, and none hides in another."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.expressions.shell import (
    MAX_COMMANDS,
    MAX_DEPTH,
    MAX_LENGTH,
    MAX_PIECES,
    shell_commands,
    shell_kind,
)
from tests.expressions.commands import READS, SETUP, WRITES


def bash(command, folder):
    environment = {"PATH": os.defpath, "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    for who in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{who}_NAME": "a", f"GIT_{who}_EMAIL": "a@example.com"}
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
    )


def snapshot(folder):
    """`git status` refreshes the times in git's index, so that counts by what it lists."""
    files = {
        path: (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
        if path != folder / ".git/index"
    }
    return files, bash("git ls-files --stage", folder).stdout


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    for program in ("bash", "git", "awk"):
        if not shutil.which(program, path=os.defpath):
            pytest.skip(f"{program} is not installed")
    folder = tmp_path_factory.mktemp("template")
    bash(SETUP, folder).check_returncode()
    shutil.rmtree(folder / ".git/hooks", ignore_errors=True)
    return folder


@pytest.fixture
def scratch(template, tmp_path):
    return shutil.copytree(template, tmp_path / "scratch")


@pytest.mark.parametrize("command", READS)
def test_looking_around_is_a_read_and_changes_nothing(command, scratch):
    assert shell_kind(command) == "read"
    before = snapshot(scratch)
    bash(command, scratch).check_returncode()
    assert snapshot(scratch) == before


@pytest.mark.parametrize("command", WRITES)
def test_what_changes_something_is_a_write(command, scratch):
    assert shell_kind(command) == "write"
    before = snapshot(scratch)
    bash(command, scratch)
    assert snapshot(scratch) != before


# The commands from here on are only classified, never run.


@pytest.mark.parametrize(
    "command",
    [
        *("rg -n --pretty 'a|b' src -g '*.py'", "rg --files | head", "rg --glob=*.py a", "fd a"),
        *("jq -r '.a[] | .b' a.json", "tree -L 2", "file a", "xxd a", "python3 --version", ""),
    ],
)
def test_so_are_the_usual_tools_that_debian_lacks(command):
    assert shell_kind(command) == "read"


@pytest.mark.parametrize(
    "command",
    [
        *("rm -rf /", "sudo ls", "date -s 12:00", "date --se=12:00", "date 01011200", "hostname a"),
        *("rg --pre ./a b", "rg --pre=./a b", "rg a *", "fd -Hx rm", "tree -o a", "xxd a b"),
        *("LD_PRELOAD=a.so ls", "http_proxy=a ls", "nohup ls", "time -o a ls", "python a.py"),
        *("cat < /dev/tcp/example.test/80", "git push", "ls\0", "ls\r", "ls 'a", "ls |"),
    ],
)
def test_what_is_not_known_to_read_is_a_write(command):
    assert shell_kind(command) == "write"


def test_commands_come_as_words_with_quotes_resolved():
    text = """A=1 git commit -m "a \\"b\\"" '' c\\ d 2>&1 | /usr/bin/tee "$log" && sudo -u me ls"""
    assert shell_commands(text) == [
        ["git", "commit", "-m", 'a "b"', "", "c d"],
        ["tee", "$log"],
        ["sudo", "-u", "me", "ls"],
        ["ls"],
    ]


@pytest.mark.parametrize("text", ["", "# rm a", "a=1", "> a"])
def test_a_text_may_hold_no_command(text):
    assert shell_commands(text) == []


def test_a_here_document_is_data():
    text = "git commit -m \"$(cat <<'EOF'\nDon't rm a (yet)\nEOF\n)\""
    assert [words[0] for words in shell_commands(text)] == ["cat", "git"]


@pytest.mark.parametrize(
    "text",
    [
        *("/bin/rm a", "r''m a", "\\rm a", '"rm" a', "$'\\x72m' a", "r\\\nm a", "FOO=1 rm a"),
        *("ls\n\\rm a", "ls | rm a", "(rm a)", "{ rm a; }", "! rm a", ">b rm 2>&1 a", "x=$(rm a)"),
        *("echo `rm a`", 'echo "${b:-$(rm a)}"', "cat <(rm a)", "cat <<E\n$(rm a)\nE"),
        *("while b; do rm a; done", "for ((i=0; i<2; i++)); do rm a; done", "f() { rm a; }"),
        *("case b in (c) ls;; d) rm a;; esac", "[[ b =~ (c|d) ]] || rm a", "echo $((1 + $(rm a)))"),
        *("bash -lc 'rm a'", "zsh -c \"sh -c 'rm a'\"", "eval rm a", "trap 'rm a' EXIT"),
        *("env -i B=1 rm a", "sudo -u me B=1 rm a", "xargs -n1 rm a", "time rm a", "time -p rm a"),
        *("time { rm a; }", "timeout -s KILL 5 rm a", "nohup nice -5 rm a &", "command rm a"),
        *("exec rm a", "find . -exec ls {} + -execdir rm a \\;", "watch -n1 'rm a'"),
        *("case b in\n  c)\n    rm a\n    ;;\nesac", "if b\nthen\n  rm a\nfi > c", "b && >c rm a"),
    ],
)
def test_a_command_is_found_however_it_is_written(text):
    assert ["rm", "a"] in shell_commands(text)


@pytest.mark.parametrize(
    "text",
    [
        *("$CMD a", '"$(which rm)" a', "r? a", "{rm,a}", "sudo $CMD", 'bash -c "ls $a"', "eval $a"),
        *("echo rm a | sh", "bash <(echo rm a)", "env -S 'rm a'", "xargs env", "timeout $a ls"),
        *(
            "xargs -I{} sh -c '{}'",
            "find . -exec {} \\;",
            "sudo -s",
            ">&-rm a",
            "bash -oc pipefail 'rm a'",
        ),
        *(
            "ls 'a",
            'ls "a',
            "ls $(a",
            "ls `a",
            "ls )",
            "ls &&",
            "if a; then b",
            "cat <<E\na",
            "a\0",
        ),
    ],
)
def test_what_cannot_be_told_fails(text):
    with pytest.raises(ValueError, match=r"run time|parsed"):
        shell_commands(text)


@pytest.mark.parametrize(
    ("make", "within", "past"),
    [
        (lambda n: "ls".ljust(n), MAX_LENGTH, MAX_LENGTH + 1),
        (lambda n: "ls" + " a" * n, MAX_PIECES // 4, MAX_PIECES),
        (lambda n: "ls;" * n, MAX_COMMANDS, MAX_COMMANDS + 1),
        (lambda n: "echo $(" * n + "ls" + ")" * n, MAX_DEPTH, MAX_DEPTH + 1),
        (lambda n: "env " * n + "ls", MAX_DEPTH, MAX_DEPTH + 1),
    ],
)
def test_a_text_past_a_limit_is_a_write_and_has_no_commands(make, within, past):
    assert (shell_kind(make(within)), shell_kind(make(past))) == ("read", "write")
    with pytest.raises(ValueError, match="too"):
        shell_commands(make(past))


@given(st.lists(st.sampled_from(" ".join(READS + WRITES).split(" ")), max_size=8))
def test_any_text_gets_a_kind_and_no_empty_command(words):
    assert shell_kind(" ".join(words)) in ("read", "write")
    with suppress(ValueError):
        assert all(shell_commands(" ".join(words)))
