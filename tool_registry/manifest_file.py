"""Manifests and policy files as plain data. JSON is read as the YAML 1.2 that it is.

Errors give the file, the line and the cause. They never quote a value, which may be a secret.
"""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from policies.values.errors import Invalid

REFERENCE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?")
# An unquoted secret that starts with * or ! is taken for a name, which the parser would quote.
_QUOTED_NAME = re.compile(r"(?<=undefined alias) .*|(?<=tag handle) .*")
# The parser trips over these only a line or two later, and blames something else.
_SLIPS = {
    re.compile(rb"(?m)(:|^ *-?)\xc2\xa0"): "replace the no-break space with a plain one",
    re.compile(rb"(?m)^[ \t]*//"): "remove the // comment",
}
_STANDARD_TAG = "tag:yaml.org,2002:"


def read_manifest(path: Path, environ: Mapping[str, str]) -> dict[str, Any]:
    """Fills in `${VAR}` after parsing, so no value can change the structure. `$${` gives `${`."""
    return _File(path, environ).read(read_bytes(path))


def read_document(path: Path) -> dict[str, Any]:
    return parse_document(read_bytes(path), str(path))


def parse_document(content: bytes, source: str) -> dict[str, Any]:
    return _File(source, environ=None).read(content)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}") from None


def literal(value: Any) -> Any:
    """`value` as a manifest must spell it, so that nothing in it is filled in."""
    return with_texts(value, lambda text: text.replace("${", "$${"))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [with_texts(item, change) for item in value]
        case dict():
            return {key: with_texts(item, change) for key, item in value.items()}
    return value


class _File:
    def __init__(self, path: Path | str, environ: Mapping[str, str] | None) -> None:
        self._path = path
        self._environ = environ
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.composer.warn_double_anchors = False

    def read(self, content: bytes) -> dict[str, Any]:
        # Aliases of aliases can make a few lines stand for billions of values.
        self._values_left = 200_000 + 2 * len(content)
        try:
            root = self._parse(content)
            if not isinstance(root, MappingNode):
                line = root.start_mark.line if root else 0
                raise self._invalid(line, "expected keys and values at the top, such as `tools:`")
            return self._mapping(root)
        except RecursionError:
            raise Invalid(f"{self._path} is nested too deeply, or an anchor holds itself") from None

    def _parse(self, content: bytes) -> Node | None:
        try:
            root: Node | None = self._yaml.compose(content)
        except AssertionError:
            raise self._invalid(0, "only YAML 1.1 and 1.2 are read") from None
        except ReaderError as error:
            line = content.count(b"\n", 0, error.position)
            cause = f"{error.reason}; save the file as UTF-8 text"
            if error.encoding == "unicode":
                cause = f"write the character U+{error.character:04X} as an escape, or remove it"
            raise self._invalid(line, cause) from None
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            for slip, advice in _SLIPS.items():
                for found in slip.finditer(content):
                    line = content.count(b"\n", 0, found.start())
                    if 0 <= mark.line - line <= 2:
                        raise self._invalid(line, advice) from None
            problem = _QUOTED_NAME.sub("", error.problem or "")
            cause = ", ".join(filter(None, (error.context, problem)))
            raise self._invalid(mark.line, cause) from None
        return root

    def _value(self, node: Node) -> Any:
        self._values_left -= 1
        if self._values_left < 0:
            raise self._invalid(node.start_mark.line, "aliases repeat this value too many times")
        match node, str(node.tag).removeprefix(_STANDARD_TAG):
            case MappingNode(), "map":
                return self._mapping(node)
            case SequenceNode(), "seq":
                return [self._value(item) for item in node.value]
            case ScalarNode(), "str" | "timestamp" | "value" | "merge":
                return self._text(node, REFERENCE.sub(lambda m: self._fill(node, m), node.value))
            case ScalarNode(), "null" | "bool" | "int" | "float" as kind:
                return self._literal(node, kind)
        raise self._invalid(node.start_mark.line, "tags are not supported; quote the value")

    def _literal(self, node: Node, kind: str) -> Any:
        try:
            if kind != "float":
                return self._yaml.constructor.construct_object(node)
            if (number := Decimal(node.value)).is_finite():
                return number
        except (ArithmeticError, LookupError, ValueError):
            pass
        raise self._invalid(node.start_mark.line, f"JSON has no such {kind}; quote the value")

    def _mapping(self, node: Node) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line
            if not isinstance(key_node, ScalarNode):
                raise self._invalid(line, "a key must be text; quote a value that starts with {")
            key = self._text(key_node, key_node.value)
            if key in lines:
                raise self._invalid(line, f"the key {key!r} is already on line {lines[key] + 1}")
            lines[key] = line
            value = self._value(value_node)
            if key_node.tag != f"{_STANDARD_TAG}merge":
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._invalid(line, "<< takes a mapping, or a list of them")
                merged = source | merged
        return merged | own

    def _fill(self, node: Node, reference: re.Match[str]) -> str:
        if self._environ is None:
            return reference[0]
        if reference[0] == "$${":
            return "${"
        if (name := reference[1]) is None:
            raise self._invalid(node.start_mark.line, "write ${NAME}, or $${ for a plain ${")
        if name not in self._environ:
            raise self._invalid(node.start_mark.line, f"the variable {name} is not set; export it")
        # A CI system fills in a secret that it lacks as nothing.
        if not self._environ[name]:
            raise self._invalid(node.start_mark.line, f"the variable {name} is empty")
        return self._environ[name]

    def _text(self, node: Node, text: str) -> str:
        # JSON escapes an emoji as two surrogates, which the parser leaves apart.
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise self._invalid(node.start_mark.line, "a lone surrogate is not text") from None

    def _invalid(self, line_index: int, cause: str) -> Invalid:
        return Invalid(f"{self._path}, line {line_index + 1}: {cause}")
