"""Compiling and evaluating CEL. No other module knows the library, which loads on first use."""

import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from policies.expressions.addresses import email_domains, url_host
from policies.expressions.inputs import Failed, Input, as_json, parts_of
from policies.expressions.paths import path_within, shell_deletes
from policies.expressions.shell import shell_commands, shell_kind
from policies.expressions.sql import sql_kind
from policies.values.errors import Invalid

if TYPE_CHECKING:
    from cel_expr_python import cel

    from policies.expressions.outline import Outline

VARIABLES = ("args", "tool", "caller", "call", "lookups", "labels", "money", "run", "result")
MAX_LENGTH = 4000
# The engine's own budget.
MAX_STEPS = 10_000
# Characters that one evaluation may read again in its loops, and may give to our parsers.
MAX_REREAD, MAX_PARSED = 2**24, 2**17
_A_PARSE = 128
ARITHMETIC = frozenset({"_+_", "_-_", "_*_", "_/_", "_%_", "int", "uint", "double"})

_PLACED = re.compile(r"<input>:(-?\d+):(-?\d+): (.*?)(?: \(in container ''\))?$", re.MULTILINE)
_NO_KEY = re.compile(r'Key not found in map : "(.*)"')
_TOO_MUCH = "its loops would read too much"


class _Meter:
    """What one evaluation has given to our parsers, and what its loops may read again."""

    def __init__(self, outline: "Outline", values: int, reread: int) -> None:
        self._outline, self._values, self._reread = outline, values, reread
        self.parsed = self.in_loops = 0

    def add_lists(self, lists: Input, items: int) -> None:
        """The engine counts a loop's steps, however much each of them reads."""
        if depth := self._outline.loop_depth:
            steps = min((self._values + items) ** depth, MAX_STEPS)
            # One item stands in an outer loop only while the inner ones run.
            each_in_turn = lists.size * (self._values + items) ** (depth - 1)
            of_items = min(steps * lists.largest, each_in_turn) * self._outline.rereads_items
            self.in_loops += steps * self._reread + of_items


_meter: ContextVar[_Meter] = ContextVar("meter")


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
        _meter.set(meter := self._meter_for(data, taken))
        if meter.in_loops > MAX_REREAD:
            raise Failed(_TOO_MUCH)
        try:
            outcome = self._program.eval(data=data)
        except RuntimeError:
            raise Failed(f"its loops would take over {MAX_STEPS:,} steps") from None
        if isinstance(value := outcome.plain_value(), bool):
            return value
        if outcome.type().name() == "ERROR":
            cause = _TOO_MUCH if meter.in_loops > MAX_REREAD else cause
            raise Failed(cause or self._cause_of(str(value)))
        return as_json(value)

    def _meter_for(self, data: dict[str, Any], taken: Input) -> _Meter:
        if not self.outline.loop_depth:
            return _Meter(self.outline, 0, 0)
        (reread := Input()).take(data, self._reread)
        meter = _Meter(self.outline, taken.values, reread.size)
        meter.add_lists(taken, taken.characters if "split" in self.outline.functions else 0)
        return meter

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
        meter = _meter.get()
        meter.parsed += _A_PARSE + len(str(texts[0]))
        if meter.parsed > MAX_PARSED:
            raise Failed
        value = parse(*texts)
        if parse in (shell_commands, shell_deletes):
            (words := Input()).take(value, None)
            meter.add_lists(words, words.values)
        if meter.in_loops > MAX_REREAD:
            raise Failed
        return value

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
        path_within: (cel.Type.BOOL, [[text, text]]),
        shell_deletes: (texts, [[text, text]]),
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
