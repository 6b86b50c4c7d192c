"""A tool's schema as models are shown it. Calls are still checked against the original.

Vendors refuse a whole request, with all its tools, over a choice at the root of one schema or an
odd name among its properties.
"""

import re
from collections.abc import Iterator
from typing import Any

from policies.values.errors import Invalid
from policies.values.json_values import decode_stored, encode_json
from policies.values.schemas import ArgumentSchema

Schema = dict[str, Any]

_CHOICES = ("anyOf", "oneOf")
_REFUSED_AT_THE_ROOT = (*_CHOICES, "allOf", "$ref", "not", "enum", "const")
_INTO_THE_ROOT = re.compile(rb'(?<="\$ref":"#)(?=/(?!\$defs/|definitions/))')
# Of choices within choices. A schema may include itself.
_MAX_DEPTH = 3


def for_vendors(schema: ArgumentSchema, *, aliased: bool) -> Schema:
    listed: Schema = {"type": "object", "properties": {}, **schema.document}
    names = {name: alias for alias, name in schema.aliases.items()} if aliased else {}
    is_choice = any(keyword in listed for keyword in _REFUSED_AT_THE_ROOT)
    if is_choice:
        listed = _flattened(schema, listed, names)
    if names:
        listed["properties"] = {names.get(k, k): v for k, v in listed["properties"].items()}
        listed["required"] = [names.get(name, name) for name in listed.get("required", ())]
    return _with_its_targets(listed, schema.document) if is_choice or names else listed


def with_own_names(schema: ArgumentSchema, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with each alias turned back into the name that it stands for."""
    if not (aliases := schema.aliases):
        return arguments
    for alias in aliases.keys() & arguments.keys():
        if aliases[alias] in arguments:
            raise Invalid(f"{alias} and {aliases[alias]} are the same argument; give only one")
    return {aliases.get(name, name): value for name, value in arguments.items()}


def _flattened(schema: ArgumentSchema, root: Schema, aliases: dict[str, str]) -> Schema:
    """It has the fields of every choice, and says in words which go together."""
    flat = {key: value for key, value in root.items() if key not in _REFUSED_AT_THE_ROOT}
    flat.pop("unevaluatedProperties", None)
    choices = list(_choices(schema, root))
    always = [part for part in _included(schema, root) if "properties" in part]
    ways: dict[str, dict[bytes, Any]] = {}
    for form in schema.forms(schema.document):
        for name, way in form.get("properties", {}).items():
            ways.setdefault(name, {})[encode_json(way)] = way
    flat["properties"] = {name: _either(list(found.values())) for name, found in ways.items()}
    for part in reversed(always):
        # A choice can only narrow what holds always, unless that says nothing of its type.
        flat["properties"] |= {
            name: way
            for name, way in part["properties"].items()
            if isinstance(way, dict) and way.keys() & {"type", "$ref", "enum", "anyOf", "oneOf"}
        }
    flat["required"] = required = _required(schema, root, 0)
    hints = [str(flat.get("description", ""))]
    for choice in choices:
        if any(words := [_described(schema, each, required, aliases) for each in choice]):
            hints.append(f"Give one of: {'; '.join(each or 'nothing more' for each in words)}.")
    flat |= {"description": " ".join(hints).strip()} if hints[1:] else {}
    return flat


def _with_its_targets(listed: Schema, original: Schema) -> Schema:
    """A `$ref` into a part that has been rewritten goes to a copy of the original."""
    if not _INTO_THE_ROOT.search(encode_json(listed)):
        return listed
    apart = ("$defs", "definitions", "$id", "$schema")
    copy = {key: value for key, value in original.items() if key not in apart}
    listed = listed | {"$defs": {**listed.get("$defs", {}), "_root": copy}}
    return dict(decode_stored(_INTO_THE_ROOT.sub(b"/$defs/_root", encode_json(listed))))


def _included(schema: ArgumentSchema, node: Any) -> list[Schema]:
    """A part, and all that holds whenever it does."""
    found = [node] if isinstance(node, dict) else []
    for part in found:
        linked = (schema.referred_by(part), *part.get("allOf", ()))
        found += [p for p in linked if isinstance(p, dict) and all(p is not f for f in found)]
    return found


def _choices(schema: ArgumentSchema, node: Any) -> Iterator[list[Any]]:
    return (part[key] for part in _included(schema, node) for key in _CHOICES if part.get(key))


def _required(schema: ArgumentSchema, node: Any, depth: int) -> list[str]:
    names = [name for part in _included(schema, node) for name in part.get("required", ())]
    for choice in _choices(schema, node) if depth < _MAX_DEPTH else ():
        first, *others = (_required(schema, each, depth + 1) for each in choice)
        names += [name for name in first if all(name in other for other in others)]
    return list(dict.fromkeys(names))


def _either(ways: list[Any]) -> Any:
    return ways[0] if len(ways) == 1 else {"anyOf": ways}


def _described(
    schema: ArgumentSchema, choice: Any, common: list[str], aliases: dict[str, str]
) -> str:
    fixed = {
        name: f"{name}={encode_json(way['const']).decode()}"
        for name, way in schema.fields(choice).items()
        if isinstance(way, dict) and "const" in way
    }
    names = [aliases.get(n, n) for n in _required(schema, choice, 1) if n not in (*common, *fixed)]
    return " and ".join([*fixed.values(), *names])
