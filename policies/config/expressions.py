"""Where expressions stand in a tool or a policy, and what each may name there."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches

from msgspec import Struct

from policies.config.rules import Limit, Rule
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.expressions.engine import ARITHMETIC, Expression, compiled
from policies.expressions.scope import RUN_HISTORY
from policies.expressions.sql import DIALECTS, KINDS
from policies.values.errors import Invalid
from policies.values.money import CURRENCY

_FIELDS = {
    "tool": ("name", "tier"),
    "caller": ("sub", "on_behalf_of", "groups"),
    "call": ("id", "cwd"),
    "money": ("amount", "currency"),
    "run": ("id", *RUN_HISTORY),
}
# Each is worked out before the next, and the run's history only under the ledger's lock.
_FOR_MONEY = ("args", "tool", "caller", "call", "run.id", "lookups")
_FOR_LABELS = (*_FOR_MONEY, "money")
_FOR_SENDING = (*_FOR_LABELS, "labels")
_FOR_A_TIER = tuple(name for name in _FOR_SENDING if name != "run.id")
_FOR_A_STOP = (*_FOR_A_TIER, "run")
_TRUTH = ("BOOL",)
_KINDS = {"sql_kind": KINDS, "shell_kind": ("read", "write")}


class Placed(Struct, frozen=True):
    field: str
    text: str
    may_name: tuple[str, ...]
    # The types that it may give. Empty is any.
    gives: tuple[str, ...] = ()


def condition(field: str, text: str) -> Placed:
    return Placed(field, text, _FOR_A_STOP, _TRUTH)


def expressions_of_stops(
    rules: Mapping[str, Rule], limits: Mapping[str, Limit]
) -> Iterator[Placed]:
    for name, rule in rules.items():
        may_name = _FOR_A_TIER if rule.tier else _FOR_A_STOP
        yield Placed(f"rules.{name}.when", rule.when, may_name, _TRUTH)
    for name, limit in limits.items():
        if limit.when is not None:
            yield condition(f"limits.{name}.when", limit.when)


def expressions_of(tool: Tool) -> Iterator[Placed]:
    for name, lookup in tool.lookups.items():
        yield from _texts(f"lookups.{name}.arguments.", lookup.arguments, _FOR_MONEY)
    for name, text in tool.spend.expressions.items() if tool.spend else ():
        gives = ("INT", "UINT", "DOUBLE", "STRING") if name == "amount" else ("STRING",)
        yield Placed(f"spend.{name}", text, _FOR_MONEY, gives)
    for name, text in tool.labels.items():
        yield Placed(f"labels.{name}", text, _FOR_LABELS, ("STRING", "INT", "DOUBLE", "BOOL"))
    yield from expressions_of_stops(tool.rules, tool.limits)
    yield from _texts("set.", tool.fills, _FOR_SENDING)
    if (verify := tool.verify) is not None:
        yield from _texts("verify.arguments.", verify.arguments, _FOR_SENDING)
        yield Placed("verify.found", verify.found, (*_FOR_SENDING, "result"), ("BOOL", "LIST"))
        if verify.absent is not None:
            yield Placed("verify.absent", verify.absent, (*_FOR_SENDING, "result"), _TRUTH)


def check_expressions(expressions: Iterable[Placed], **declared: Collection[str]) -> None:
    """`declared` has the names of the `lookups`, `labels` and `money` that there are."""
    for placed in expressions:
        try:
            expression = compiled(placed.text)
            _check_names(expression, placed, {**_FIELDS, **declared})
            _check_values(expression, placed)
        except Invalid as error:
            raise Invalid(f"{placed.field}: {error}{_hint(placed)}") from None


def declared_by(tools: Collection[Tool]) -> dict[str, Collection[str]]:
    spends = [tool.spend for tool in tools if tool.spend]
    currency = ["currency"] if any(spend.currency for spend in spends) else []
    return {
        "lookups": {name for tool in tools for name in tool.lookups},
        "labels": {name for tool in tools for name in tool.labels},
        "money": ["amount", *currency] if spends else [],
    }


def _hint(placed: Placed) -> str:
    if not placed.text.isidentifier() or placed.gives == _TRUTH:
        return ""
    if placed.field.startswith("spend."):
        return "; a JSON pointer starts with /"
    return f"""; a fixed text needs quotes of its own, as in "'{placed.text}'\""""


def _texts(where: str, values: Mapping[str, object], may_name: tuple[str, ...]) -> Iterator[Placed]:
    for name, value in values.items():
        if isinstance(value, str):
            yield Placed(where + name, value, may_name)


def _check_names(
    expression: Expression, placed: Placed, fields: Mapping[str, Collection[str]]
) -> None:
    for read in expression.reads:
        variable, name = read.path[0], ".".join(read.path[:2])
        if read.path[1:] and variable in fields and read.path[1] not in fields[variable]:
            near = get_close_matches(read.path[1], fields[variable], 1)
            hint = f"; did you mean `{variable}.{near[0]}`?" if near else ""
            if variable == "money" and read.path[1] in _FIELDS["money"]:
                hint = f" without a `spend.{read.path[1]}`"
            raise expression.mistake(read.at, f"there is no `{name}`{hint}")
        if variable not in placed.may_name and name not in placed.may_name:
            raise expression.mistake(read.at, f"`{name}` is not known yet when this is worked out")


def _check_values(expression: Expression, placed: Placed) -> None:
    gives, outline = expression.gives.partition("<")[0], expression.outline
    if placed.gives and gives not in ("DYN", *placed.gives):
        wanted = " or ".join(placed.gives).lower()
        raise expression.mistake(0, f"it must give a {wanted}, and gives a {gives.lower()}")
    for read, texts in outline.compared:
        if read.path == ("tool", "tier") and not set(texts) <= set(Tier):
            raise expression.mistake(read.at, f"a tier is one of {', '.join(Tier)}")
        if read.path == ("money", "currency") and not all(map(CURRENCY.fullmatch, texts)):
            raise expression.mistake(read.at, "a currency is three capitals, such as 'USD'")
    for answer in outline.answers:
        if (kinds := _KINDS.get(answer.function)) and not set(answer.texts) <= set(kinds):
            cause = f"`{answer.function}` gives one of {', '.join(kinds)}"
            raise expression.mistake(answer.at, cause)
    for option in outline.options:
        if option.function == "sql_kind" and any(t.lower() not in DIALECTS for t in option.texts):
            cause = f"a dialect is one of {', '.join(dict.fromkeys(DIALECTS.values()))}"
            raise expression.mistake(option.at, cause)
    is_inexact = outline.fraction_at is not None or "double" in outline.functions
    if placed.field == "spend.amount" and is_inexact and outline.functions & ARITHMETIC:
        raise expression.mistake(
            outline.fraction_at or 0, "an amount allows only integer arithmetic"
        )
