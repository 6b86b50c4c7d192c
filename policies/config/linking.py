"""Making a tool whole: its parts are checked against each other, and policy's rules are added."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from msgspec.structs import replace

from policies.config.expressions import check_expressions, declared_by, expressions_of
from policies.config.policy import Policy
from policies.config.rules import OF_POLICY, Limit, Lookup, Rule
from policies.config.tools import Tool, Watched
from policies.expressions.engine import compiled
from policies.expressions.inputs import parts_of
from policies.expressions.scope import Scope
from policies.values.errors import Invalid
from policies.values.json_values import pointer_tokens

S = TypeVar("S", Rule, Limit)
MAX_LOOKUPS = 8


def link(tool: Tool, policy: Policy) -> Tool:
    if tool.has_expressions or tool.verify:
        check_expressions(expressions_of(tool), **declared_by([tool]))
        _check_own_parts(tool)
    # What a condition says of `tool` alone often rules it out, and then it costs a call nothing.
    scope = Scope(tool={"name": tool.name, "tier": tool.tier})
    tool = replace(
        tool,
        lookups=_in_order(tool.lookups),
        rules=_merged(tool.rules, policy.rules, scope),
        limits=_merged(tool.limits, policy.limits, scope),
    )
    if tool.fills:
        tool = replace(tool, schema=tool.schema.without(list(map(pointer_tokens, tool.fills))))
    return replace(tool, watched=_watched(tool))


def relink(tool: Tool, policy: Policy) -> Tool:
    """After a change of its tier, which decides which of policy's rules it has."""
    rules = {name: rule for name, rule in tool.rules.items() if not name.startswith(OF_POLICY)}
    limits = {name: each for name, each in tool.limits.items() if not name.startswith(OF_POLICY)}
    return link(replace(tool, rules=rules, limits=limits), policy)


def _check_own_parts(tool: Tool) -> None:
    for name, limit in tool.limits.items():
        if unknown := set(limit.per) - tool.labels.keys():
            raise Invalid(f"limits.{name}.per: this tool has no label `{min(unknown)}`")
        if limit.max_amount is not None and tool.spend is None:
            raise Invalid(f"limits.{name}.max_amount: it needs a `spend` that gives the amount")
        if isinstance(limit.max_amount, dict) and tool.spend and tool.spend.currency is None:
            raise Invalid(f"limits.{name}.max_amount: a map by currency needs `spend.currency`")
    if tool.fills and tool.local:
        raise Invalid("set: the host of a `local` tool runs its own arguments, so none can be set")
    read = [
        path for name in ("amount", "currency") if tool.spend for path in tool.spend.paths(name)
    ]
    for pointer in tool.fills:
        path = tuple(pointer_tokens(pointer))
        if not path or any(other.startswith(f"{pointer}/") for other in tool.fills):
            raise Invalid(f"set: `{pointer}` must name one argument, with no other set inside it")
        if any(each[: len(path)] == path for each in read):
            raise Invalid(f"set.{pointer}: `spend` reads this argument before anything is set")


def _in_order(lookups: dict[str, Lookup]) -> dict[str, Lookup]:
    if len(lookups) > MAX_LOOKUPS:
        raise Invalid(f"lookups: there may be {MAX_LOOKUPS}, and there are {len(lookups)}")
    needs = {
        name: [
            needed
            for text in lookup.arguments.values()
            if isinstance(text, str)
            for needed in compiled(text).parts.get("lookups") or ()
        ]
        for name, lookup in lookups.items()
    }
    try:
        return {name: lookups[name] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        raise Invalid(f"lookups.{error.args[1][0]}: it needs its own result") from None


def _merged(own: Mapping[str, S], of_policy: Mapping[str, S], scope: Scope) -> dict[str, S]:
    """Sorted, so that the order in which they were written means nothing."""
    applying = {
        OF_POLICY + name: stop
        for name, stop in of_policy.items()
        if stop.when is None or scope.test(stop.when)
    }
    return dict(sorted({**own, **applying}.items()))


def _watched(tool: Tool) -> Watched | None:
    paths = [tuple(pointer_tokens(pointer)) for pointer in tool.fills]
    paths += [*tool.spend.paths("amount"), *tool.spend.paths("currency")] if tool.spend else []
    keys: set[str] = set()
    for placed in expressions_of(tool):
        expression = compiled(placed.text)
        if "args" in expression.parts:
            paths += [read.path[1:] for read in expression.reads if read.path[0] == "args"]
            keys |= expression.outline.keys
    if () in paths:
        keys.update(step for path in paths for step in path)
    return Watched(parts_of(("args", *path) for path in paths), frozenset(keys)) if paths else None
