"""Compiling and evaluating CEL. No other module knows the library, which loads on first use."""

import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from policies.expressions.addresses import email_domains, url_host
from policies.expressions.inputs import Failed, Input, as_json, parts_of
from policies.expressions.paths import path_within
from policies.expressions.shell import shell_commands, shell_kind
from policies.expressions.sql import sql_kind
from policies.values.errors import Invalid

if TYPE_CHECKING:
    from cel_expr_python import cel

VARIABLES = ("args", "tool", "caller", "call", "lookups", "labels", "money", "run", "result")
MAX_LENGTH = 4000
# The engine's own budget.
MAX_STEPS = 10_000
# Characters that one evaluation may read again in its loops, and may give to our parsers.
MAX_REREAD, MAX_PARSED = 2**24, 2**17
_A_PARSE = 128
ARITHMETIC = frozenset({"_+_", "_-_", "_*_", "_/_", "_%_", "int", "uint", "double"})
_MAKE_LISTS = frozenset({"split", "shell_commands"})

_PLACED = re.compile(r"<input>:(-?\d+):(-?\d+): (.*?)(?: \(in container ''\))?$", re.MULTILINE)
_NO_KEY = re.compile(r'Key not found in map : "(.*)"')
_parsed: ContextVar[int] = ContextVar("parsed")


class Expression:
    def __init__(self, text: str) -> None:
        from policies.expressions.outline import Outline

        if len(text) > MAX_LENGTH:
            raise Invalid(
                f"an expression may have {MAX_LENGTH:,} characters, and has {len(text):,}"
            )
        self.text = text
        if "\0" in text:
            raise self.mistake(text.index("\0"), "remove the NUL")
        try:
            self._program = _environment().compile(text)
        except RuntimeError as error:
            found = _PLACED.search(str(error))
            line, column, cause = found.groups() if found else ("1", "1", str(error))
            raise _mistake(max(int(line), 1), max(int(column), 1), cause) from None
        self.outline = Outline(self._program.serialize())
        # Names such as `int` and `string` are types.
        self.reads = [read for read in self.outline.reads if read.path[0] in VARIABLES]
        self.parts = parts_of(
            (read.path for read in self.reads if not read.is_test), (r.path for r in self.reads)
        )
        rereads = (read.path for read in self.reads if read.in_loop and not read.is_test)
        self._reread = parts_of(rereads)

    @property
    def gives(self) -> str:
        """Such as `BOOL` or `STRING`. `DYN` where only a call can tell."""
        return str(self._program.return_type().name())

    def mistake(self, at: int, cause: str) -> Invalid:
        return _mistake(self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at), cause)

    def evaluate(self, variables: Mapping[str, Any], *, is_amount: bool = False) -> Any:
        """Its value as JSON, or `Failed`."""
        exact = is_amount and not ARITHMETIC.isdisjoint(self.outline.functions)
        taken, data, cause = Input(integers_only=exact), {}, None
        for name, parts in self.parts.items():
            try:
                if name in variables:
                    data[name] = taken.take(variables[name], parts)
            except Failed as failure:
                # Left out, it fails the expression only where its value matters.
                cause = str(failure)
        if self.outline.loop_depth and self._cost_of_loops(data, taken) > MAX_REREAD:
            raise Failed("its loops would read too much")
        _parsed.set(0)
        try:
            outcome = self._program.eval(data=data)
        except RuntimeError:
            raise Failed(f"its loops would take over {MAX_STEPS:,} steps") from None
        if isinstance(value := outcome.plain_value(), bool):
            return value
        if outcome.type().name() == "ERROR":
            raise Failed(cause or self._cause_of(str(value)))
        return as_json(value)

    def _cost_of_loops(self, data: dict[str, Any], taken: Input) -> int:
        """The engine counts a loop's steps, however much each of them reads."""
        items = taken.values
        if not _MAKE_LISTS.isdisjoint(self.outline.functions):
            items += taken.characters
        (reread := Input()).take(data, self._reread)
        steps: int = min(items**self.outline.loop_depth, MAX_STEPS)
        return steps * (reread.size + (taken.largest if self.outline.rereads_items else 0))

    def _cause_of(self, error: str) -> str:
        """The engine's own words may quote what a lookup found."""
        if (missing := _NO_KEY.search(error)) and missing[1] in self.text:
            return f"`{missing[1]}` is missing"
        return "a value is not of the kind that it expects"


@lru_cache(maxsize=20_000)
def compiled(text: str) -> Expression:
    return Expression(text)


def _mistake(line: int, column: int, cause: str) -> Invalid:
    return Invalid(f"line {line}, column {column}: {cause[:300]}")


def _metered(parse: Callable[..., Any]) -> Callable[..., Any]:
    def metered(*texts: Any) -> Any:
        _parsed.set(_parsed.get() + _A_PARSE + len(str(texts[0])))
        if _parsed.get() > MAX_PARSED:
            raise Failed
        return parse(*texts)

    return metered


@cache
def _environment() -> "cel.Env":
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    text, anything = cel.Type.STRING, cel.Type.DYN
    texts, fields = cel.Type.List(text), cel.Type.Map(text, anything)
    signatures: dict[Callable[..., Any], tuple[cel.Type, list[list[cel.Type]]]] = {
        sql_kind: (text, [[text], [text, text]]),
        shell_kind: (text, [[text]]),
        shell_commands: (cel.Type.List(texts), [[text]]),
        email_domains: (texts, [[text], [cel.Type.List(anything)]]),
        url_host: (text, [[text]]),
        path_within: (cel.Type.BOOL, [[text, text, text]]),
    }
    functions = [
        cel.FunctionDecl(
            parse.__name__,
            [
                cel.Overload(f"{parse.__name__}_{number}", gives, takes, impl=_metered(parse))
                for number, takes in enumerate(forms)
            ],
        )
        for parse, (gives, forms) in signatures.items()
    ]
    variables = dict.fromkeys(VARIABLES, fields) | {"result": anything}
    return cel.NewEnv(
        variables=variables, extensions=[ext_strings.ExtStrings()], functions=functions
    )
