"""Where a path leads, as far as its text tells. No link is followed."""

import posixpath
import re

# The shell fills these in only when it runs. `.*` may match `..`.
_VARIES = re.compile(r"^~|[$`{]|(^|/)\.[*?\[]")


def path_within(path: str, folder: str, cwd: str) -> bool:
    """Whether it is surely `folder`, or inside it. A relative one starts from `cwd`."""
    if _VARIES.search(path) or not folder.startswith("/"):
        return False
    target, folder = posixpath.normpath(posixpath.join(cwd, path)), posixpath.normpath(folder)
    return f"{target}/".startswith(f"{folder.rstrip('/')}/")
