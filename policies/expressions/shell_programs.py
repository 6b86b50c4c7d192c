"""Which programs only read, with which arguments, and which run other commands."""

import re
from collections.abc import Callable, Sequence
from getopt import GetoptError, getopt
from itertools import pairwise
from typing import Self

Check = Callable[[list[str]], bool]
# Each is a command's words, or a text for a shell.
Wrapped = Sequence[list[str] | str]


class Varying(str):
    """A word that is only known at run time. It may turn out to be an `option`, to be `many`
    words, as a glob does, or to be any words at all, as an unquoted variable that `splits`."""

    option: bool
    many: bool
    splits: bool

    def __new__(cls, text: str, *, option: bool, many: bool = False, splits: bool = False) -> Self:
        word = super().__new__(cls, text)
        word.option, word.many, word.splits = option, many, splits
        return word


def harmless_variable(assignment: str) -> bool:
    """Programs obey variables in capitals, such as PATH, so few of those may be set."""
    pattern = (
        r"(?s)(?!\w*_proxy|path\b)([a-z_][a-z0-9_]*|LC_[A-Z]+|LANG|TZ|IFS|TERM|COLUMNS|NO_COLOR|"
        r"GIT_OPTIONAL_LOCKS|FILES?|DIR)(\+?=.*)?|(GIT_)?PAGER=(cat)?"
    )
    return bool(re.fullmatch(pattern, assignment))


def inspect(name: str, args: list[str]) -> tuple[bool, Wrapped]:
    """Whether the program itself only reads, and what it runs. Raises if that cannot be told."""
    if name == "find":
        return _find(args)
    if name not in _WRAPPERS:
        return name in _READERS and _READERS[name](args), []
    short, long, skipped, harmless = _WRAPPERS[name]
    options, rest = _parse(args, short, long)
    given = dict(options)
    reads = harmless is not None and all(option in harmless.split() for option in given)
    if any(map(_many, rest[:skipped])):
        raise ValueError(_UNKNOWN)
    rest = rest[skipped:]
    if name in _SHELLS:
        return _shell(reads, options, rest)
    if name in ("eval", "watch", "trap"):
        return reads, [_script(rest[:1] if name == "trap" else rest)]
    if name == "command" and given.keys() & {"-v", "-V"}:
        return True, []
    while name in ("env", "sudo") and rest and re.match(r"\w+=", rest[0]) and not _many(rest[0]):
        reads &= harmless_variable(rest.pop(0))
    if name == "xargs" and rest:
        mark = given.get("-I")
        if isinstance(mark, Varying):
            raise ValueError(_UNKNOWN)
        rest = _filled(rest, mark, option=True) if mark else rest
        rest.append(Varying("", option=True, many=True, splits=True))
    if name in ("sudo", "doas") and not rest and given.keys() & {"-s", "-i"}:
        raise ValueError(_UNKNOWN)
    return reads, [rest]


def _many(word: str) -> bool:
    return isinstance(word, Varying) and word.many


def _loose(word: str) -> bool:
    """Whether it might turn out to be any option. `--since="$day"` can only be that one."""
    if not isinstance(word, Varying):
        return False
    return word.splits or (word.option and not re.match(r"--[\w-]+=", word))


def _parse(args: list[str], short: str, long: str) -> tuple[list[tuple[str, str]], list[str]]:
    try:
        options, rest = getopt(args, short, long.split())
    except GetoptError:
        raise ValueError(_UNKNOWN) from None
    taken = args[: len(args) - len(rest)]
    if any(isinstance(word, Varying) and (word.many or word.startswith("-")) for word in taken):
        raise ValueError(_UNKNOWN)
    return options, list(rest)


def _script(words: list[str]) -> str:
    if any(isinstance(word, Varying) for word in words):
        raise ValueError(_UNKNOWN)
    return " ".join(words)


def _shell(reads: bool, options: list[tuple[str, str]], rest: list[str]) -> tuple[bool, Wrapped]:
    given = dict(options)
    if "--version" in given:
        return reads, []
    odd = any(name == "-o" and value not in _SETTINGS for name, value in options)
    # With no script, the commands come from its input.
    if odd or not rest or "-s" in given or rest[0].startswith(("+", "-", "/dev/", "/proc/")):
        raise ValueError(_UNKNOWN)
    script = _script(rest[:1])
    return (reads, [script]) if "-c" in given else (False, [])


def _filled(words: list[str], mark: str, *, option: bool, many: bool = False) -> list[str]:
    """The words, once xargs or find has put what it read in place of the mark."""

    def fill(word: str) -> str:
        anything = word.startswith("-") or (option and word.startswith(mark)) or _loose(word)
        return Varying(word, option=anything, many=many or _many(word), splits=anything)

    return [fill(word) if mark in word else word for word in words]


def _find(args: list[str]) -> tuple[bool, Wrapped]:
    commands: list[list[str]] = []
    reads, is_value = True, False
    for at, word in enumerate(args):
        # One unknown word is safe as the value of a test, as in `-name "$name"`.
        reads &= not re.match("-(delete|fprint|fls|ok|files0)", word)
        reads &= not _loose(word) or (is_value and not _many(word) and not commands)
        is_value = not is_value and bool(re.fullmatch(_FIND_VALUED, word))
        if re.fullmatch("-(exec|ok)(dir)?", word):
            pairs = enumerate(pairwise(args[at:]), at + 1)
            end = next((n for n, pair in pairs if pair[1] == ";" or pair == ("{}", "+")), None)
            if end is None or len(commands) == 20:
                raise ValueError(_UNKNOWN)
            commands.append(_filled(args[at + 1 : end], "{}", option=False, many=args[end] == "+"))
    return reads, commands


def _unless(refused: str) -> Check:
    """Any arguments but these options, whether abbreviated or bundled with others."""

    def is_refused(word: str) -> bool:
        name = word.partition("=")[0]
        if word.startswith("--"):
            return name != "--" and any(each.startswith(name) for each in refused.split())
        return word.startswith("-") and any(f"-{letter}" in refused.split() for letter in set(word))

    def check(args: list[str]) -> bool:
        # `--` ends the options, unless it is the value of the one before.
        ends = (n for n, (a, b) in enumerate(pairwise(["", *args])) if b == "--" and a[:1] != "-")
        end = next(ends, len(args))
        return not any(map(_loose, args[: end + 1])) and not any(map(is_refused, args))

    return check


def _only(short: str, long: str = "", operands: Check = lambda words: True) -> Check:
    """Only these options, written as for getopt, and then operands that pass the check."""

    def check(args: list[str]) -> bool:
        try:
            _, rest = _parse(args, short, long)
        except ValueError:
            return False
        return not any(_loose(word) or re.match("-.", word) for word in rest) and operands(rest)

    return check


def _like(pattern: str) -> Check:
    """Fixed words that match the pattern when each has a space after it."""
    return lambda words: (
        not any(isinstance(word, Varying) for word in words)
        and bool(re.fullmatch(pattern, "".join(f"{word.replace(' ', '_')} " for word in words)))
    )


def _at_most_one(words: list[str]) -> bool:
    return len(words) <= 1 and not any(map(_many, words))


def _sed(args: list[str]) -> bool:
    options = ("nErsuze:", "quiet silent regexp-extended null-data separate")
    if not _only(*options)(args):
        return False
    given, rest = _parse(args, *options)
    scripts = [value for name, value in given if name == "-e"] or rest[:1]
    return all(type(script) is str and re.fullmatch(_SED_SCRIPT, script) for script in scripts)


def _awk(words: list[str]) -> bool:
    if not words or isinstance(words[0], Varying):
        return False
    # A quote in a regular expression or a comment opens no string, so then strings stay in.
    code = words[0] if re.search("[/#]", words[0]) else re.sub(r'"(\\.|[^"\\])*+"?', "", words[0])
    printed = code.partition("print")[2].replace("||", "")
    return not re.search(r"system|getline|extension|@|\\\s*\n", code) and not set(printed) & set(
        ">|"
    )


def _test(args: list[str]) -> bool:
    """`-v NAME` evaluates an index in the name, and that may hold a command."""
    return not any(_many(word) and _loose(word) for word in args) and not any(
        (a == "-v" or _loose(a)) and (isinstance(b, Varying) or "[" in b) for a, b in pairwise(args)
    )


def _double_test(args: list[str]) -> bool:
    """Here the sides of a numeric comparison are evaluated too."""
    sides = [
        side
        for at, word in enumerate(args)
        if re.fullmatch("-(eq|ne|[lg][te])", word)
        for side in args[max(at - 1, 0) : at + 2 : 2]
    ]
    return "-v" not in args and all(re.fullmatch(r"\d+|\$[?#]", side) for side in sides)


def _git(args: list[str]) -> bool:
    try:
        _, rest = _parse(args, "C:P", "no-pager no-optional-locks git-dir= work-tree= version")
    except ValueError:
        return False
    return not rest or (type(rest[0]) is str and rest[0] in _GIT and _GIT[rest[0]](rest[1:]))


def _listing(short: str) -> Check:
    """`git branch` and `git tag` make what they are given, unless it is a pattern to list."""
    long = "list all remotes verbose show-current no-color sort= format= points-at="
    long += " contains= no-contains= merged= no-merged="

    def check(args: list[str]) -> bool:
        args = (
            [*args, "HEAD"]
            if args[-1:] in (["--merged"], ["--no-merged"], ["--contains"])
            else args
        )
        if not _only(short, long)(args):
            return False
        options, names = _parse(args, short, long)
        return not names or any(name in ("-l", "--list") for name, _ in options)

    return check


def _table(rows: dict[str, Check]) -> dict[str, Check]:
    return {name: check for names, check in rows.items() for name in names.split()}


_UNKNOWN = "What the command runs is only known at run time, or follows an unknown option."
_FIND_VALUED = r"-(i?(l?name|path|regex|wholename)|[ac]?newer\w*|printf|samefile|fstype|context)"
_SETTINGS = ("pipefail", "errexit", "nounset", "xtrace")
_SHELL_OPTIONS = ("cefilnsuvxo:", "login noprofile norc version")
_SHELLS = ("bash", "sh", "dash", "zsh", "ksh", "ash")
# Addresses, commands that print or edit the line in hand, and `s` with neither `w` nor `e`.
_SED_PIECE = r"\\.|\[\^?+\]?+(?:\[:\w+:\]|[^\[\]\n])*+\]"
_SED_SCRIPT = (
    rf"(?:[\s\d;,$!~+{{}}=pdqQnNPDgGhHxlI]|/(?:{_SED_PIECE}|[^/\\\[\n])*+/"
    rf"|s([/|#,:@!%])(?:(?!\1)(?:{_SED_PIECE}|[^\\\[\n]))*+\1(?:\\.|(?!\1)[^\\\n])*+\1[gpiI\d]*+)*+"
)
# `printf -v` and `%n` set a variable.
_FORMAT = _like(r"(?s)(?!-v)(?!.*%[^a-zA-Z%]*+[hlLjzt]*+n).*")
_DIFF = _unless("--output --ext-diff")
_GIT = _table(
    {
        "status log diff show blame annotate shortlog whatchanged rev-list diff-tree diff-files "
        "diff-index cherry": _DIFF,
        "rev-parse ls-files ls-tree cat-file merge-base name-rev describe show-ref for-each-ref "
        "show-branch check-ignore check-attr count-objects version": lambda args: True,
        "grep": _unless("-O --open-files-in-pager"),
        "branch": _listing("alrv"),
        "tag": _listing("ln0123456789"),
        "stash": lambda args: _like("(list|show) .*")(args) and _DIFF(args),
        "reflog": lambda args: _like(r"((show|HEAD|-\S+) (\S+ )*)?")(args) and _DIFF(args),
        "remote": _like(r"(-v |--verbose |get-url \S+ )?"),
        "worktree": _like("list (--porcelain )?"),
        "submodule": _like("status "),
        "config": _like(
            r"(--(global|local|system|show-origin|show-scope) )*"
            r"((-l|--list|list) (--show-origin )?|((--)?get(-all|-regexp)? )\w\S* |\w+\.\S+ )"
        ),
    }
)
_READERS = _table(
    {
        # No argument makes these write.
        ": true false echo cd pushd popd pwd ls cat tac head tail wc nl cut tr rev paste join comm "
        "fold fmt expand column grep egrep fgrep diff cmp stat du df basename dirname realpath "
        "readlink which type whoami id groups uname nproc uptime free ps pgrep printenv seq expr "
        "sleep od hexdump strings md5sum sha1sum sha256sum sha512sum shasum cksum zcat jq exit "
        "break continue": lambda args: True,
        "test [": _test,
        "[[": _double_test,
        "printf": lambda args: _FORMAT(args[1:2] if args[:1] == ["--"] else args[:1]),
        "read": _only("rd:", operands=lambda words: all(map(harmless_variable, words))),
        "export": lambda args: all(harmless_variable(word) and not _many(word) for word in args),
        "set": _like(rf"([-+][eux]+ |[-+][eux]*o ({'|'.join(_SETTINGS)}) )*"),
        "rg": _unless("--pre --hostname-bin"),
        "fd fdfind": _unless("-x -X --exec --exec-batch"),
        "sort": _unless("-o --output --compress-program"),
        "tree": _unless("-o -R"),
        "file": _unless("-C --compile"),
        "base64": _unless("-o --output"),
        "uniq": _only("cdDuizf:s:w:", "count repeated unique ignore-case", _at_most_one),
        "xxd": _only("abipruc:g:l:s:", operands=_at_most_one),
        "tee": _only("a", operands=_like("(/dev/(null|stderr) )*")),
        "date": lambda args: _only("uRd:r:", "utc date= rfc-3339=", _like(r"(\+\S* )?"))(
            [word for word in args if not re.fullmatch(r"-I[a-z]*|--iso-8601(=\w+)?", word)]
        ),
        "hostname": _like("(-[fisI] )?"),
        "sed": _sed,
        "awk gawk mawk": _only("F:v:", operands=_awk),
        "git": _git,
        "python python3 node npm ruby gcc make": _like("--version "),
    }
)
# Its short and long options as for getopt, how many operands come before the command, and the
# options with which it adds no effect of its own (None if it always does).
_WRAPPERS: dict[str, tuple[str, str, int, str | None]] = {
    **dict.fromkeys(_SHELLS, (*_SHELL_OPTIONS, 0, None)),
    # The other shells have ways to run a command that are not looked for here.
    **dict.fromkeys(_SHELLS[:3], (*_SHELL_OPTIONS, 0, "-c -e -l -u -x -o --login --version")),
    "env": ("i0u:C:", "ignore-environment unset= chdir=", 0, "-i -0 -u -C"),
    "command": ("pvV", "", 0, "-p"),
    "builtin": ("", "", 0, ""),
    "eval": ("", "", 0, ""),
    "time": ("apvf:o:", "verbose format= output=", 0, "-p -v -f"),
    "timeout": ("vk:s:", "foreground preserve-status kill-after= signal=", 1, "-k -s --signal"),
    "nice": ("0123456789n:", "adjustment=", 0, "-n"),
    "stdbuf": ("i:o:e:", "", 0, "-i -o -e"),
    "xargs": (
        "0oprtxa:d:E:I:L:n:P:s:",
        "null no-run-if-empty max-args= max-procs= delimiter=",
        0,
        "-0 -r -t -a -d -I -L -n -P --null --no-run-if-empty --max-args --max-procs --delimiter",
    ),
    "exec": ("cla:", "", 0, None),
    "trap": ("lp", "", 0, None),
    "nohup": ("", "", 0, None),
    "setsid": ("cfw", "fork wait", 0, None),
    "ionice": ("tc:n:", "", 0, None),
    "flock": ("nsxuw:", "nonblock", 1, None),
    "chroot": ("", "", 1, None),
    "watch": ("dtn:", "interval=", 0, None),
    "busybox": ("", "", 0, None),
    "doas": ("nsu:", "", 0, None),
    "sudo": ("AbEHiknPSsD:g:p:u:", "user= group= preserve-env non-interactive", 0, None),
}
