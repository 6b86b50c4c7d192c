"""The commands in a text for bash, and whether they all only read.

tree-sitter's grammar ends some words, comments and here-documents where bash does not, which can
hide a command. So words are read here, and tree-sitter checks the outline that they form.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from policies.expressions.shell_programs import Varying, harmless_variable, inspect

MAX_LENGTH = 50_000
# Words, operators, quotes and expansions, counted again in each command that wraps them.
MAX_PIECES = 2_000
MAX_COMMANDS = 200
MAX_DEPTH = 16

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*+)?")
_REDIRECTION = re.compile(r"(\d*+|\{\w+\})(<<<|<<-?|&>>?|[<>]&|>[>|]|<>|[<>](?!\())")
_OPERATOR = re.compile(r";;&?|;&|&&|\|[|&]?|\([ \t]*\)|[;&()\n]|\Z")
_KEYWORD = re.compile(r"if|then|elif|else|fi|while|until|do|done|esac|[{}!]")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
_BARE = re.compile(r"[^ \t\n;&|()<>'\"\\$`]+")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|[abfnrtv\\\"])")
# Other forms assign, or evaluate a variable's value, which may itself hold a command.
_PLAIN_EXPANSION = re.compile(r"#?(\w+(\[[\d@*]\])?|[@*?#])((:?[-+?]|[#%/^,]).*|(:\d+){1,2})?\}")
_NOT_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")
_UNREADABLE = "The command cannot be parsed for sure."


def shell_kind(text: str) -> str:
    """`read` only if every part is known to be. Else `write`."""
    try:
        return "read" if _read(text).only_reads else "write"
    except ValueError:
        return "write"


def shell_commands(text: str) -> list[list[str]]:
    """Each command's words, the program's folder left off. A wrapper comes before what it runs.

    A word that is only known at run time stays as it was written. If it names the program, or
    the text cannot be parsed, this raises ValueError.
    """
    return _read(text).commands


@dataclass
class _Found:
    commands: list[list[str]] = field(default_factory=list)
    only_reads: bool = True
    pieces: int = 0
    length: int = 0

    def spend(self, pieces: int, depth: int, length: int = 0) -> None:
        self.pieces += pieces
        self.length += length
        if self.pieces > MAX_PIECES or depth > MAX_DEPTH or self.length > 2 * MAX_LENGTH:
            raise ValueError("The command has too many parts, or is nested too deeply.")

    def add(self, words: list[str], depth: int) -> None:
        self.spend(len(words), depth)
        if len(self.commands) == MAX_COMMANDS:
            raise ValueError("There are too many commands.")
        if isinstance(words[0], Varying):
            raise ValueError("A program's name is only known at run time.")
        _require(not words[0].startswith("-"))
        folder, slash, name = words[0].rpartition("/")
        self.commands.append([name, *(str(w) for w in words[1:] if w or type(w) is str)])
        reads, wrapped = inspect(name, words[1:])
        self.only_reads &= reads and (not slash or folder in ("/bin", "/usr/bin", "/usr/local/bin"))
        for inner in wrapped:
            if isinstance(inner, str):
                _Reader(inner, self, depth + 1).script()
            elif inner:
                _require(not _KEYWORD.fullmatch(inner[0]) and not _ASSIGNMENT.match(inner[0]))
                self.add(inner, depth + 1)


def _read(text: str) -> _Found:
    if len(text) > MAX_LENGTH:
        raise ValueError("The command is too long.")
    # Bash joins continued lines first, which could make a `$(` or a `((` of two halves.
    _require(not re.search(r"\x00|[$(]\\\n", text))
    found = _Found()
    _Reader(text, found, 0).script()
    return found


def _require(condition: object) -> None:
    if not condition:
        raise ValueError(_UNREADABLE)


@cache
def _bash() -> Any:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def _check_grammar(outline: list[str]) -> None:
    from tree_sitter import Parser

    _require(not Parser(_bash()).parse(f"{' '.join(outline)}\n".encode()).root_node.has_error)


class _Reader:
    def __init__(self, text: str, found: _Found, depth: int) -> None:
        found.spend(1, depth, len(text))
        self.text, self.at, self.found, self.depth = text, 0, found, depth

    def take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if match := re.compile(pattern).match(self.text, self.at):
            self.at = match.end()
        return match

    def script(self, *, closed: bool = False) -> None:
        """Reads to the end of the text or, if it is `closed`, to the bracket that ends it."""
        outline: list[str] = []
        words: list[str] = []
        documents: list[tuple[str, bool, bool]] = []
        # `syntax` is empty while the words are a command's. Else it is `for`, `case`, `pattern`,
        # `function` or `[[`. Only a word `at_start` can be a keyword.
        syntax, at_start, brackets = "", True, 0
        while True:
            self.found.spend(1, self.depth)
            self.take(_BLANKS)
            if (at_start or syntax == "for") and self.take(r"\(\("):
                self.arithmetic()
                outline.append("((;;))" if syntax else "w")
                syntax, at_start = "", True
            elif redirection := self.take(_REDIRECTION):
                self.redirection(redirection[1], redirection[2], documents)
                outline.append("w >w" if outline[-1:] in ([], [";"], ["\n"]) else ">w")
                at_start = False
            elif syntax == "[[" and (inside := self.take(r"&&|\|\||[()|]")):
                self.found.only_reads &= inside[0] == "&&"  # To `sh`, these end a command.
                words.append(inside[0])
            elif match := self.take(_OPERATOR):
                operator = match[0]
                _require(syntax != "[[")
                if operator[1:].endswith(")"):  # It defines a function.
                    self.found.only_reads = False
                elif words and not syntax:
                    self.found.add(words, self.depth)
                if syntax != "pattern":
                    brackets += (operator == "(") - (operator == ")")
                if not operator or brackets < 0:
                    _require(closed == bool(operator) and not documents)
                    return _check_grammar(outline)
                while operator == "\n" and documents:
                    self.document(*documents.pop(0))
                in_pattern = syntax == "pattern" and operator != ")"
                syntax = "pattern" if in_pattern or operator[:2] in (";;", ";&") else ""
                words, at_start = [], not (in_pattern and operator != "\n")
                outline.append(operator)
            else:
                word, written = self.word()
                keyword = written if at_start and (syntax != "pattern" or written == "esac") else ""
                outline.append("w")
                _require(keyword != "coproc")
                if keyword == "time" and not self.take(r"(?=[ \t]+-)"):
                    outline.pop()
                elif _KEYWORD.fullmatch(keyword) or (syntax, written, len(words)) == (
                    "for",
                    "do",
                    1,
                ):
                    outline[-1] = {"!": "", "do": "; do" if syntax else "do"}.get(written, written)
                    syntax, words, at_start = "", [], True
                elif keyword in ("for", "select", "case", "function"):
                    syntax = outline[-1] = "for" if keyword == "select" else keyword
                    at_start = False
                elif syntax == "function":
                    self.found.only_reads, syntax, at_start = False, "", True
                elif syntax in ("for", "case") and written == "in" and len(words) == 1:
                    outline[-1] = "in"
                    words.append(word)
                    if syntax == "case":
                        syntax, words, at_start = "pattern", [], True
                elif not words and not syntax and _ASSIGNMENT.match(written):
                    self.found.only_reads &= harmless_variable(word)
                    at_start = False
                else:
                    self.found.only_reads &= (
                        bool(words) or syntax != "for" or harmless_variable(word)
                    )
                    words.append(word)
                    if keyword == "[[" or (syntax, written) == ("[[", "]]"):
                        syntax = keyword
                    at_start = False

    def redirection(self, source: str, sign: str, documents: list[tuple[str, bool, bool]]) -> None:
        self.take(_BLANKS)
        target, written = self.word()
        # Bash ends `>&-` at the dash, so what follows is a word of the command.
        _require(not (sign.endswith("&") and re.match("-.", written)))
        if sign in ("<<", "<<-"):
            _require("$" not in written and "`" not in written)
            documents.append((target, written == target, sign == "<<-"))
        if sign in ("<", "<<", "<<-", "<<<"):
            # Opened on any other descriptor, a file could be written as /dev/stdout.
            harmless = source in ("", "0") and not target.startswith(("/dev/tcp", "/dev/udp"))
        elif sign == ">&":
            harmless = source in ("", "1", "2") and target in ("1", "2", "-", "/dev/null")
        else:
            harmless = source in ("", "1", "2") and target in _NOT_FILES
        # To `sh`, `&>` ends the command, and a word after the target starts another.
        if sign[0] == "&" and not self.take(r"(?=[ \t]*(?:[;&|)\n]|\Z))"):
            harmless = False
        self.found.only_reads &= harmless

    def document(self, last_line: str, expands: bool, indented: bool) -> None:
        lines: list[str] = []
        pattern = re.compile(r"(?s)((?:[^\\\n]|\\.)*+)(\n|\Z)" if expands else r"(.*)(\n|\Z)")
        while match := self.take(pattern):
            line = match[1].replace("\\\n", "") if expands else match[1]
            line = line.lstrip("\t") if indented else line
            if line == last_line:
                if expands:
                    _Reader("\n".join(lines), self.found, self.depth + 1).quoted(r"\Z", "")
                return
            # Inside `$(`, bash also ends the document at a line such as `EOF)`.
            _require(match[2] and not (line.startswith(last_line) and ")" in line))
            lines.append(line)
        raise ValueError(_UNREADABLE)

    def word(self) -> tuple[str, str]:
        """The next word with its quotes and escapes resolved, and as it was written."""
        start, value, bare, varies, splits = self.at, "", "", False, False
        while True:
            if match := self.take(_BARE):
                value, bare = value + match[0], bare + match[0]
            elif match := self.take(r"(?s)'([^']*)'|\\\n|\\(.)"):
                value += match[1] or match[2] or ""
            elif match := self.take(r"(?s)\$'((?:[^'\\]|\\[^'])*+)'"):
                _require("\\" not in _ESCAPE.sub("", match[1]))
                value += _ESCAPE.sub(lambda m: m[0].encode().decode("unicode_escape"), match[1])
                _require("\0" not in value and not re.search(r"\\[4-7]", match[1]))
            elif self.take(r'\$?"'):
                text, expanded = self.quoted('"', '"')
                value, varies = value + text, varies or expanded
                splits |= expanded and bool(re.search(r"\$@|\$\{[^}$]*@", text))
            elif text := self.expansion(r"\$\(|[<>]\("):
                value, varies, splits = value + text, True, splits or text[0] in "$`"
            elif self.take(r"\$(?!')"):
                value += "$"
            else:
                break
            self.found.spend(1, self.depth)
        _require(self.at > start and not self.take(r"['\\$]"))
        written = self.text[start : self.at].replace("\\\n", "")
        has = set(bare).issuperset
        globs = has("*") or has("?") or has("[]") or has("{,}") or (has("{}") and ".." in bare)
        if varies or globs:
            option = splits or value[0] in "-$`*?[{"
            return Varying(value, option=option, many=splits or globs, splits=splits), written
        return value, written

    def quoted(self, end: str, special: str) -> tuple[str, bool]:
        """Reads up to `end`, as between double quotes. Also says if anything was expanded."""
        value, expanded = "", False
        while not self.take(end):
            self.found.spend(1, self.depth)
            if text := self.expansion(r"\$\("):
                value, expanded = value + text, True
            elif match := self.take(rf"\\\n|\\([$`\\{special}])|([^$`\\{special}]+|[$\\])"):
                value += match[1] or match[2] or ""
            else:
                raise ValueError(_UNREADABLE)
        return value, expanded

    def expansion(self, substitution: str) -> str:
        """Reads a variable or a substitution, if one comes next, and gives it as written."""
        start = self.at
        self.depth += 1
        _require(not self.take(r"\$\[|\$\{[\s|]"))
        if self.take(r"\$\(\("):
            self.arithmetic()
        elif self.take(substitution):
            self.script(closed=True)
        elif match := self.take(r'(?s)`((?:[^`\\]|\\[^"\n])*+)`'):
            _Reader(re.sub(r"\\([$`\\])", r"\1", match[1]), self.found, self.depth).script()
        elif self.take(r"\$\{"):
            inside, _ = self.quoted(r"\}", "}")
            # Quotes may hide the closing brace, and how they do so varies.
            _require(not re.search(r"['\n]|[<>]\(", inside) and inside.count('"') % 2 == 0)
            _require('\\"' not in inside)
            self.found.only_reads &= bool(_PLAIN_EXPANSION.fullmatch(inside + "}"))
        else:
            self.take(r"\$(?:[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-])")
        self.depth -= 1
        return self.text[start : self.at]

    def arithmetic(self) -> None:
        start, brackets = self.at, 0
        while brackets or not self.take(r"\)\)"):
            self.found.spend(1, self.depth)
            if not self.expansion(r"\$\("):
                piece = self.take(r"[^()$`'\"\\]+|[()]")
                brackets += {"(": 1, ")": -1}.get(piece[0], 0) if piece else 0
                _require(piece and brackets >= 0)
        # A variable's value is evaluated in turn, and may hold a command.
        self.found.only_reads &= not re.search(r"[^\d\s()+*/%-]", self.text[start : self.at])
