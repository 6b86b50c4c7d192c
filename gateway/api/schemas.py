"""The JSON Schemas of the API's bodies, under the names that generated clients will carry."""

import re
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

_HOME = "#/components/schemas/"
# Those that say too little away from their module.
_RENAMED = {
    "Applied": "AppliedManifest",
    "Approve": "Approval",
    "CallBody": "CallRequest",
    "Compare": "Comparison",
    "Deny": "Denial",
    "Kind": "LoopKind",
    "Left": "BudgetLeft",
    "Reasoned": "Reason",
    "Resolve": "Resolution",
    "Revoke": "NewRevocation",
    "Severity": "LoopSeverity",
    "When": "ErrorCondition",
}
Schema = dict[str, Any]


class Schemas:
    """Describes types, and collects the named ones that they refer to."""

    def __init__(self) -> None:
        self._named: dict[str, Schema] = {}
        self._in_answers: set[str] = set()

    def of(self, kind: Any, *, answer: bool = False) -> Schema:
        """msgspec takes no union of untagged structs, so each member is described by itself."""
        kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
        choices, named = msgspec.json.schema_components(
            [each for each in kinds if each is not type(None)], ref_template=_HOME + "{name}"
        )
        for name, schema in named.items():
            self._named[_public(name)] = _as_on_the_wire(schema) | {"title": _public(name)}
            self._in_answers |= {_public(name)} if answer else set()
        return dict(_as_on_the_wire(choices[0] if len(choices) == 1 else {"anyOf": list(choices)}))

    def components(self) -> dict[str, Schema]:
        named = self._named
        # An upstream that names no kind is an HTTP one.
        named["HttpUpstream"]["required"].remove("kind")
        named["PolicyPatch"] |= self._as_merge_patch(named["Policy"])
        for name in self._in_answers:
            # A later release may add to an answer.
            named[name].pop("additionalProperties", None)
        return dict(sorted(named.items()))

    def _as_merge_patch(self, schema: Schema) -> Schema:
        schema = self._named.get(schema.get("$ref", "").removeprefix(_HOME), schema)
        patch = {k: v for k, v in schema.items() if k not in ("required", "default", "title")}

        def member(described: Schema) -> Schema:
            inner = self._as_merge_patch(described)
            return inner if "anyOf" in inner else {"anyOf": [inner, {"type": "null"}]}

        if "properties" in patch:
            patch["properties"] = {name: member(v) for name, v in patch["properties"].items()}
        if patch.get("additionalProperties"):
            patch["additionalProperties"] = member(patch["additionalProperties"])
        return patch


def _public(name: str) -> str:
    return _RENAMED.get(name) or re.sub(r"^Page_(\w+)_$", r"\1Page", name).replace("View", "")


def _as_on_the_wire(schema: Any) -> Any:
    """msgspec describes a Decimal as a string, and leaves patterns in Python's dialect."""
    if isinstance(schema, list):
        return [_as_on_the_wire(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        reference = {"$ref": _HOME + _public(schema["$ref"].removeprefix(_HOME))}
        # The default of a whole struct is that of its fields, which it already states.
        return reference if isinstance(schema.get("default"), dict) else schema | reference
    if schema.get("format") == "decimal":
        default = {"default": float(schema["default"])} if "default" in schema else {}
        return {"type": "number", "minimum": 0, **default}
    if isinstance(schema.get("pattern"), str):
        return schema | {"pattern": schema["pattern"].replace(r"\Z", "$")}
    # A discriminator would claim that every upstream names its kind.
    return {key: _as_on_the_wire(v) for key, v in schema.items() if key != "discriminator"}
