"""Where paths lead, as far as their text tells. No link is followed."""

import posixpath
import re
from itertools import takewhile

from policies.expressions.shell import shell_commands

# In place of a path that only running the command would tell.
UNKNOWN = "?"
# The shell fills these in only when it runs. `.*` may match `..`.
_VARIES = re.compile(r"^~|[$`{]|(^|/)\.[*?\[]")
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rR]|--r")
# After these, a `cd` may have been left behind in a subshell, or never have run.
_FORKS = re.compile(r"[(`|]|\b(\w*sh|if|case)\s")
_MOST_FOLDERS = 16


def path_within(path: str, folder: str) -> bool:
    """Whether an absolute path is surely `folder`, or inside it."""
    if not (path.startswith("/") and folder.startswith("/")) or _VARIES.search(path):
        return False
    return f"{posixpath.normpath(path)}/".startswith(f"{posixpath.normpath(folder).rstrip('/')}/")


def shell_deletes(text: str, cwd: str) -> list[str]:
    """The absolute paths that `rm -r` or `find` would delete, with each `cd` followed."""
    commands, folders, forks = shell_commands(text), {cwd}, _FORKS.search(text)
    is_fed = any(command[0] == "xargs" for command in commands)
    deleted: set[str] = set()
    found: set[str] = set()
    for program, *words in commands:
        operands = [word for word in words if not word.startswith("-")]
        if program in ("cd", "pushd", "popd"):
            reached = _resolved(operands[-1:] or ["~"], folders)
            folders = reached | folders if forks else reached
            folders = folders if len(folders) <= _MOST_FOLDERS else {UNKNOWN}
        elif program == "find":
            found = _resolved([f"{start}/*" for start in _starts_of_find(words)], folders)
            deleted |= found if "-delete" in words else set()
        elif program == "rm":
            named = [operand for operand in operands if operand != "{}"]
            is_recursive = any(map(_RECURSIVE.match, words))
            deleted |= _resolved(named, folders) if is_recursive else set()
            if is_fed or named != operands:
                deleted |= found or ({UNKNOWN} if is_recursive else set())
    return sorted(deleted)


def _starts_of_find(words: list[str]) -> list[str]:
    words = [word for word in words if word not in ("-H", "-L", "-P")]
    return list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]


def _resolved(paths: list[str], folders: set[str]) -> set[str]:
    joined = (
        UNKNOWN if _VARIES.search(path) else posixpath.join(folder, path)
        for path in paths
        for folder in folders
    )
    return {posixpath.normpath(path) if path.startswith("/") else UNKNOWN for path in joined}
