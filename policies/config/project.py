"""Checking a project's tools and policy against each other, before any change to them is kept."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import chain, islice
from typing import Any

from policies.config.coding_tools import is_a_coding_agents
from policies.config.expressions import (
    Placed,
    check_expressions,
    declared_by,
    expressions_of,
    expressions_of_stops,
)
from policies.config.policy import Policy
from policies.config.rules import OF_POLICY
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.expressions.engine import VARIABLES, compiled
from policies.expressions.inputs import Path
from policies.values.errors import Invalid

MAX_WARNINGS = 50
_NAMES_A_VARIABLE = re.compile(rf"({'|'.join(VARIABLES)})\.\w")


def review_project(tools: Mapping[str, Tool], policy: Policy) -> list[str]:
    """Its warnings. A mistake is raised."""
    for tool in tools.values():
        for field, read in tool.reads.items():
            if problem := why_not_a_lookup(tools.get(read.tool)):
                raise Invalid(f"{tool.name}: {field}.tool: {read.tool} {problem}")
    declared = declared_by(tools.values())
    try:
        for name, limit in policy.limits.items():
            if unknown := set(limit.per).difference(declared["labels"]):
                raise Invalid(f"limits.{name}.per: no tool has the label `{min(unknown)}`")
        # A rule on money may come before the first tool that spends any.
        del declared["money"]
        check_expressions(expressions_of_stops(policy.rules, policy.limits), **declared)
    except Invalid as error:
        raise Invalid(f"policy: {error}") from None
    found = (f"{name}: {warning}" for name, tool in tools.items() for warning in warnings_of(tool))
    return list(islice(chain(_misspelt_tools(tools, policy), found), MAX_WARNINGS))


def _misspelt_tools(tools: Mapping[str, Tool], policy: Policy) -> Iterator[str]:
    """A name that is like no tool's may be of one that is yet to come."""
    for placed in expressions_of_stops(policy.rules, policy.limits):
        for read, texts in compiled(placed.text).outline.compared:
            for name in texts if read.path == ("tool", "name") else ():
                is_known = name in tools or is_a_coding_agents(name)
                for near in () if is_known else get_close_matches(name, tools, 1, 0.75):
                    yield f"policy.{placed.field}: there is no `{name}`; did you mean `{near}`?"


def why_not_a_lookup(tool: Tool | None) -> str | None:
    if tool is None:
        return "is not a registered tool"
    if tool.tier is not Tier.READ_ONLY:
        return f"is `{tool.tier}`, and must be `read_only`"
    if tool.local:
        return "is `local`, so the gateway cannot call it"
    return "has lookups of its own" if tool.lookups else None


def warnings_of(tool: Tool) -> list[str]:
    """What is allowed, and probably a mistake. Policy's rules are held against its schema too."""
    found = [
        f"{_shown(placed.field)}: {warning}"
        for placed in expressions_of(tool)
        for warning in _doubts(tool, placed)
    ]
    for name, limit in tool.limits.items():
        if limit.when is None and (missing := set(limit.per) - tool.labels.keys()):
            place = _shown(f"limits.{name}")
            found.append(f"{place}: it has no label `{min(missing)}`, so every call exceeds this")
    values = {f"set.{pointer}": value for pointer, value in tool.fills.items()}
    for field, read in tool.reads.items():
        values |= {f"{field}.arguments.{name}": value for name, value in read.arguments.items()}
    found += [
        f"{field}: `{text}` is sent as it is written; make the whole value one expression"
        for field, value in values.items()
        for text in _texts_inside(value)
        if _NAMES_A_VARIABLE.match(text)
    ]
    return list(dict.fromkeys(found))


def _texts_inside(value: Any) -> Iterator[str]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    for item in items:
        yield from [item] if isinstance(item, str) else _texts_inside(item)


def _doubts(tool: Tool, placed: Placed) -> Iterator[str]:
    expression = compiled(placed.text)
    tested = {read.path for read in expression.reads if read.is_test and OF_POLICY in placed.field}
    declared, guarded = declared_by([tool]), {path[0] for path in tested}
    for read in expression.reads:
        if read.path[0] == "args" and read.path not in tested and _lacks(tool, read.path[1:]):
            yield f"`{'.'.join(read.path)}` is not in the tool's schema"
        match read.path:
            case (variable, name, *_) if variable in declared.keys() - guarded:
                if name not in declared[variable]:
                    yield f"this tool has no `{variable}.{name}`, and a `when` that fails applies"
    for read, _ in expression.outline.compared:
        if read.path[0] == "args" and _is_untyped(tool, read.path[1:]):
            yield (
                f"`{'.'.join(read.path)}` has no type in the schema, and a value of another type, "
                'such as "true" for true, is never equal'
            )


def _lacks(tool: Tool, path: Path) -> bool:
    """Where the schema names no fields at all, it may have any."""
    node = tool.schema.document
    for step in path:
        if (fields := tool.schema.fields(node)) and step not in fields:
            return True
        node = fields.get(step, {})
    return False


def _is_untyped(tool: Tool, path: Path) -> bool:
    node = tool.schema.document
    for step in path:
        node = tool.schema.fields(node).get(step, {})
    typed = any(form.keys() & {"type", "enum", "const"} for form in tool.schema.forms(node))
    return not typed and not _lacks(tool, path)


def _shown(field: str) -> str:
    return f"policy.{field.replace(OF_POLICY, '', 1)}" if f".{OF_POLICY}" in field else field
