"""A document's schemas as JSON Schema 2020-12 that stands alone, for checking arguments."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from policies.values.errors import Invalid
from policies.values.json_values import MISSING, decode_stored, encode_json, resolve_pointer
from policies.values.names import quoted
from policies.values.schemas import ArgumentSchema
from tool_registry.importers.drafts import shortened

Schema = dict[str, Any]

_ONE = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")
_MANY = ("allOf", "anyOf", "oneOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_PLAIN = (
    *("type", "format", "enum", "const", "default", "required", "dependentRequired", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "deprecated"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "contentMediaType"),
    *("minProperties", "maxProperties", "minContains", "maxContains", "x-mcp-header"),
)
# A model reads every one of these on every turn.
_MAX_DESCRIPTION = 400


class Schemas:
    def __init__(self, document: Schema, unread: dict[str, str] | None = None) -> None:
        """`unread` says why a `$ref` to another file was not followed."""
        self._document, self._unread = document, unread or {}
        self._names: dict[str, str] = {}
        # For each reference: its schema, the references in that, and the notes on it.
        self._converted: dict[str, tuple[Any, list[str], list[str]]] = {}

    def follow(self, node: Any) -> Any:
        """What `node` refers to, if anything, under whatever else it says."""
        seen = set()
        while isinstance(node, dict) and isinstance(ref := node.get("$ref"), str):
            if ref in seen:
                raise Invalid(f"the $ref {quoted(ref)} leads only to itself")
            seen.add(ref)
            target, rest = self._target(ref), {k: v for k, v in node.items() if k != "$ref"}
            node = target | rest if isinstance(target, dict) else target
        return node

    def members(self, schema: Any, depth: int = 0) -> list[Schema]:
        """The schema and all that it includes with `allOf`, as far as they can be followed."""
        try:
            schema = self.follow(schema)
        except Invalid:
            return [schema]
        if not isinstance(schema, dict):
            return []
        if depth > 20:
            raise Invalid("a schema includes itself with allOf")
        included = schema.get("allOf")
        parts = included if isinstance(included, list) else []
        return [schema, *(found for part in parts for found in self.members(part, depth + 1))]

    def properties(self, schema: Any) -> Schema:
        found: Schema = {}
        for member in self.members(schema):
            own = member.get("properties")
            for name, child in own.items() if isinstance(own, dict) else ():
                found[name] = {"allOf": [found[name], child]} if name in found else child
        return found

    def read_only(self, schema: Any) -> set[str]:
        """The properties that only answers have."""
        return {
            name
            for name, child in self.properties(schema).items()
            if any(member.get("readOnly") is True for member in self.members(child))
        }

    def standalone(self, schema: Schema, notes: list[str]) -> Schema:
        """With all that it refers to under `$defs`, where a cycle is no trouble."""
        refs: list[str] = []
        converted: Schema = self._convert(schema, refs, notes)
        definitions = {}
        for ref in refs:
            if self._names[ref] in definitions:
                continue
            if ref not in self._converted:
                inner: tuple[list[str], list[str]] = [], []
                self._converted[ref] = self._convert(self._target(ref), *inner), *inner
            definitions[self._names[ref]], more, remarks = self._converted[ref]
            refs += more
            notes += remarks
        return converted | ({"$defs": definitions} if definitions else {})

    def _target(self, ref: str) -> Any:
        if not ref.startswith("#"):
            why = self._unread.get(ref, "it is outside the document, and is not fetched")
            raise Invalid(f"the $ref {quoted(ref)} is not followed: {why}")
        pointer = unquote(ref[1:])
        target = resolve_pointer(self._document, pointer)
        if target is MISSING or pointer[:1] not in ("", "/"):
            raise Invalid(f"the $ref {quoted(ref)} leads nowhere")
        return target

    def _reference(self, ref: str, refs: list[str], notes: list[str]) -> Schema:
        try:
            self.follow({"$ref": ref})
        except Invalid as error:
            notes.append(f"{error}, so any value is accepted there")
            return {}
        if ref not in self._names:
            name = re.sub(r"[^\w.-]", "_", ref.rpartition("/")[2], flags=re.ASCII)
            while name in self._names.values():
                name += "_"
            self._names[ref] = name
        refs.append(ref)
        return {"$ref": f"#/$defs/{self._names[ref]}"}

    def _convert(
        self, node: Any, refs: list[str], notes: list[str], hidden: frozenset[str] = frozenset()
    ) -> Any:
        if not isinstance(node, dict):
            return node is not False
        hidden |= self.read_only(node)
        schema: Schema = {}
        for key, value in _modernised(node, hidden).items():
            if key == "$ref" and isinstance(value, str):
                schema |= self._reference(value, refs, notes)
            elif key == "description" and isinstance(value, str) and value.strip():
                schema[key] = shortened(value.strip(), _MAX_DESCRIPTION)
            elif key in _ONE:
                schema[key] = self._convert(value, refs, notes)
            elif key in _MANY and isinstance(value, list) and value:
                inherited = frozenset() if key == "prefixItems" else hidden
                schema[key] = [self._convert(item, refs, notes, inherited) for item in value]
            elif key in _NAMED and isinstance(value, dict):
                schema[key] = {
                    name: self._convert(child, refs, notes)
                    for name, child in value.items()
                    if key != "patternProperties" or _usable("pattern", name, notes)
                }
            elif key in _PLAIN and _usable(key, value, notes):
                schema[key] = value
        return _or_null(schema) if node.get("nullable") or node.get("x-nullable") else schema


def _modernised(node: Schema, hidden: frozenset[str]) -> Schema:
    node = dict(node)
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.get("additionalItems")
    # Choices often overlap, with a discriminator to tell them apart that JSON Schema ignores.
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if isinstance(node.get("anyOf"), list):
        node["anyOf"] = [{"type": "null"} if c == {"nullable": True} else c for c in node["anyOf"]]
    if isinstance(node.get("properties"), dict):
        node["properties"] = {k: v for k, v in node["properties"].items() if k not in hidden}
    required = node.get("required")
    names = dict.fromkeys(map(str, required if isinstance(required, list) else ()))
    node["required"] = [name for name in names if name not in hidden]
    if not node["required"]:
        del node["required"]
    return node


def _or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const"}:
        return {"anyOf": [schema, {"type": "null"}]}
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if None not in schema.get("enum", [None]):
        schema["enum"] = [*schema["enum"], None]
    return schema


def _usable(keyword: str, value: Any, notes: list[str]) -> bool:
    if not (usable := _compiles(encode_json({keyword: value}))):
        notes.append(f"the {keyword} {quoted(str(value))} cannot be checked, and is left out")
    return usable


@lru_cache(maxsize=4096)
def _compiles(schema: bytes) -> bool:
    try:
        ArgumentSchema(decode_stored(schema)).compile()
    except Invalid:
        return False
    return True
