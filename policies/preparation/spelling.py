"""Refusing a key that an upstream could take for one that decisions go by.

Many servers match names in any letter case, and forms read `amount[]` as `amount`. They would act
on a value that no rule has seen.
"""

from typing import Any

from policies.config.tools import Tool
from policies.expressions.inputs import Parts
from policies.values.errors import Invalid
from policies.values.json_values import pointer_to
from policies.values.names import quoted


def refuse_other_spellings(tool: Tool, arguments: dict[str, Any]) -> None:
    if tool.watched is None:
        return
    queue: list[tuple[Any, Parts, tuple[str, ...]]] = [(arguments, tool.watched.parts["args"], ())]
    for value, parts, path in queue:
        if isinstance(value, list):
            queue += [
                (item, None if parts is None else parts.get(str(index), {}), path)
                for index, item in enumerate(value)
                if isinstance(item, (dict, list))
            ]
        elif isinstance(value, dict) and parts != {}:
            names = tool.watched.keys if parts is None else parts
            folded = {name.casefold(): name for name in names}
            for key, item in value.items():
                name = folded.get(key.casefold()) or folded.get(_stem(key))
                if name and key not in names and (name in value or not _is_known(tool, path, key)):
                    raise Invalid(
                        f"{pointer_to((*path, name))}: {quoted(key)} could be taken for `{name}`; "
                        "leave it out, or spell it so"
                    )
                if isinstance(item, (dict, list)) and (parts is None or key in parts):
                    queue.append((item, parts and parts[key], (*path, key)))


def _stem(key: str) -> str:
    return key.partition("[")[0].strip().casefold()


def _is_known(tool: Tool, path: tuple[str, ...], key: str) -> bool:
    """The schema has that very name, so it is the upstream's own."""
    schema = tool.schema
    node: Any = schema.document
    for step in path:
        node = schema.fields(node).get(step)
        node = schema.keyword(node, "items") or node
    return key in schema.fields(node)
