"""Checking arguments against a tool's JSON Schema."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import jsonschema_rs

from policies.values.errors import Invalid
from policies.values.fingerprints import fingerprint
from policies.values.json_values import resolve_pointer

_MAX_PROBLEMS = 10
_FIT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class _Part(NamedTuple):
    forms: list[dict[str, Any]]
    fields: dict[str, Any]
    keywords: dict[str, Any]


_ANYTHING = _Part([], {}, {})


class ArgumentSchema:
    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document
        # By the identity of a part, which the entry keeps alive.
        self._parts: dict[int, _Part] = {}

    def compile(self) -> "ArgumentSchema":
        """Now, and not on first use, so that a mistake in it is raised."""
        assert self._validator is not None
        return self

    @cached_property
    def _validator(self) -> "jsonschema_rs.Validator":
        try:
            # Offline, so that a `$ref` can make the gateway read no URL and no file.
            return jsonschema_rs.validator_for(self.document, offline=True)
        except jsonschema_rs.ValidationError as error:
            place = "".join(f".{step}" for step in error.instance_path)
            raise Invalid(f"input_schema{place}: {_short(error.message)}") from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise Invalid(f"input_schema: {_short(str(error))}") from None

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Each argument whose name a model's vendor would refuse, by a name that it would not."""
        names, aliases = self.fields(self.document), {}
        for name in sorted(name for name in names if not _FIT_NAME.fullmatch(name)):
            alias = "_".join(_FIT_NAME.findall(name))
            if not _FIT_NAME.fullmatch(alias) or alias in names or alias in aliases:
                alias = f"{alias[:55]}_{fingerprint(name)[:8]}"
            aliases[alias] = name
        return aliases

    def accepts(self, arguments: dict[str, Any]) -> bool:
        return self._validator.is_valid(arguments)

    def errors(self, arguments: dict[str, Any]) -> Iterator[jsonschema_rs.ValidationError]:
        return self._validator.iter_errors(arguments)

    def check(self, arguments: dict[str, Any]) -> None:
        if self.accepts(arguments):
            return
        problems = [
            f"{'.'.join(map(str, error.instance_path)) or 'arguments'}: {error.message}"
            for error in islice(self.errors(arguments), _MAX_PROBLEMS + 1)
        ]
        more = "; and more" if len(problems) > _MAX_PROBLEMS else ""
        raise Invalid("; ".join(map(_short, problems[:_MAX_PROBLEMS])) + more)

    def forms(self, node: Any) -> list[dict[str, Any]]:
        """A part of the schema, with what it refers to, includes or offers as choices."""
        return self._part(node).forms

    def fields(self, node: Any) -> dict[str, Any]:
        """The schema of each property that a part of the schema names."""
        return self._part(node).fields

    def keyword(self, node: Any, name: str) -> Any:
        return self._part(node).keywords.get(name)

    def _part(self, node: Any) -> _Part:
        if not node or not isinstance(node, dict):
            return _ANYTHING
        if (part := self._parts.get(id(node))) is None:
            forms = self._find_forms(node)
            named = (form.get("properties") for form in reversed(forms))
            fields = {k: v for each in named if isinstance(each, dict) for k, v in each.items()}
            keywords = {k: v for form in reversed(forms) for k, v in form.items()}
            part = self._parts[id(node)] = _Part(forms, fields, keywords)
        return part

    def _find_forms(self, node: dict[str, Any]) -> list[dict[str, Any]]:
        found = [node]
        for form in found:
            linked = [self.referred_by(form)]
            for key in ("allOf", "anyOf", "oneOf"):
                linked += form[key] if isinstance(form.get(key), list) else []
            found += [
                each
                for each in linked
                if isinstance(each, dict) and not any(each is seen for seen in found)
            ]
        return found

    def without(self, paths: list[list[str]]) -> "ArgumentSchema":
        """One that neither names nor requires the fields at these paths."""
        document = self.document
        for path in paths:
            document = self._without(document, path, 0)
        return ArgumentSchema(document)

    def _without(self, node: Any, path: list[str], depth: int) -> Any:
        if not isinstance(node, dict) or depth > 16:
            return node
        node, (name, *rest) = dict(node), path
        if isinstance(referred := self.referred_by(node), dict):
            # A copy, since other fields may refer to it too.
            del node["$ref"]
            node["allOf"] = [*node.get("allOf", ()), referred]
        for key in ("allOf", "anyOf", "oneOf"):
            if isinstance(node.get(key), list):
                node[key] = [self._without(each, path, depth + 1) for each in node[key]]
        if isinstance(fields := node.get("properties"), dict) and name in fields:
            kept = {name: self._without(fields[name], rest, depth + 1)} if rest else {}
            node["properties"] = {k: kept.get(k, v) for k, v in fields.items() if k != name or rest}
        if not rest and isinstance(node.get("required"), list):
            node["required"] = [each for each in node["required"] if each != name]
        return node

    def referred_by(self, node: dict[str, Any]) -> Any:
        link = node.get("$ref")
        is_local = isinstance(link, str) and link.startswith("#")
        return resolve_pointer(self.document, str(link)[1:]) if is_local else None


def _short(message: str) -> str:
    """The value comes first and can be huge, while the complaint comes last."""
    return message if len(message) <= 240 else f"{message[:100]} … {message[-137:]}"
