"""An operation's parameters and body as one object of arguments, and the way back."""

import re
from typing import Any

from policies.values.errors import Invalid
from tool_registry.importers.naming import argument_name
from tool_registry.importers.openapi.parts import (
    FORM,
    MULTIPART,
    Body,
    Encoding,
    Media,
    Parameter,
    described,
)
from tool_registry.importers.schemas import Schema, Schemas
from tool_registry.upstreams.http_upstream import QUERY_METHODS, SEPARATORS

_DELIMITED = {"spaceDelimited": "ssv", "pipeDelimited": "pipes"}
# From the most preferred: a pattern of media types, the `body` for them, and what it sends.
_BODIES = (
    (r"application/json", "json", "application/json"),
    (r".*[/+]json|\*/\*", "json", "application/json"),
    (FORM, "form", FORM),
    (MULTIPART, "multipart", MULTIPART),
    (r"text/.*|.*[/+](xml|yaml|x-ndjson|jsonl|graphql|sql)", "text", "text/plain"),
    (r"(?!multipart/).*", "binary", "application/octet-stream"),
)
# An object with one of these is more than its properties, so it is not taken apart.
_WHOLE = ("$ref", "oneOf", "anyOf", "not", "if", "patternProperties", "dependentRequired")
_BASE64 = "The bytes, in base64."


class Arguments:
    def __init__(self, schemas: Schemas, method: str, notes: list[str]) -> None:
        self._schemas, self._notes = schemas, notes
        self._default = "query" if method in QUERY_METHODS else "body"
        self._properties: Schema = {}
        self._required: list[str] = []
        self.placement: dict[str, Any] = {}
        self.body = "json"
        # Where it is not the one that `body` implies.
        self.content_type: str | None = None

    def schema(self) -> Schema:
        schema = {"type": "object", "required": self._required, "properties": self._properties}
        # An unknown argument would be sent on unchecked, and is most often a model's slip.
        return self._schemas.standalone(schema | {"additionalProperties": False}, self._notes)

    def add_path(self, parameter: Parameter) -> str:
        """Gives what stands for it in the URL."""
        kinds = self._types(described(parameter))
        start = {"label": ".", "matrix": f";{parameter.name}="}.get(parameter.style or "", "")
        if parameter.explode and ("object" in kinds or ("array" in kinds and start)):
            raise Invalid(f"the gateway cannot explode the path parameter {parameter.name}")
        name = self._add(parameter.name, "path", described(parameter), True, self._style(parameter))
        return f"{start}{{{name}}}"

    def add(self, parameter: Parameter) -> None:
        schema, style = described(parameter), self._style(parameter)
        self._add(parameter.name, parameter.at, schema, parameter.required, style)

    def add_body(self, body: Body) -> None:
        if not body.content:
            return
        media_type, media = self._choose(body)
        if self.body in ("text", "binary"):
            about = _BASE64 if self.body == "binary" else f"The text, as {media_type}."
            schema = {"type": "string", "description": f"{body.description or ''} {about}"}
            self._add("body", "whole_body", schema, True)
            return
        members = self._schemas.members(media.schema)
        properties, hidden = (
            self._schemas.properties(media.schema),
            self._schemas.read_only(media.schema),
        )
        required = [name for member in members for name in _names(member.get("required"))]
        fields = dict.fromkeys(required, True) | properties
        is_open = any(member.get("additionalProperties", False) is not False for member in members)
        is_whole = not properties or any(key in member for member in members for key in _WHOLE)
        if is_whole or (is_open and self.body == "json"):
            schema = media.schema if isinstance(media.schema, dict) else {}
            self._add("body", "whole_body", schema, body.required)
            return
        for name in (name for name in properties | fields if name not in hidden):
            schema, style = self._field(fields[name], media.encoding.get(name, Encoding()))
            self._add(name, "body", schema, name in required, style)

    def _choose(self, body: Body) -> tuple[str, Media]:
        for pattern, self.body, usual in _BODIES:
            for media_type, media in body.content.items():
                plain = media_type.partition(";")[0].strip().lower()
                if re.fullmatch(pattern, plain):
                    self.content_type = None if plain == usual or "*" in plain else media_type
                    return plain, media or Media()
        raise Invalid(f"its body is {', '.join(body.content)}, which the gateway cannot send")

    def _field(self, schema: Any, encoding: Encoding) -> tuple[Any, str | None]:
        if self.body == "json":
            return schema, None
        members = self._schemas.members(schema)
        items = [
            found for member in members for found in self._schemas.members(member.get("items"))
        ]
        if self.body == "multipart" and any(map(_is_file, members + items)):
            about = next((m["description"] for m in members if "description" in m), "")
            file = {"type": "string", "description": f"{about} {_BASE64}"}
            return {"type": "array", "items": file} if items else file, "file"
        if self.body == "form" and "json" in encoding.content_type:
            return schema, "json"
        if encoding.style is None and encoding.explode is None:
            # A form's object is then JSON, as a multipart one is by itself.
            is_json = self.body == "form" and self._types(schema) == {"object"}
            return schema, "json" if is_json else None
        return schema, self._spelling(schema, encoding, "body")

    def _style(self, parameter: Parameter) -> str | None:
        if any("json" in media_type for media_type in parameter.content):
            return "json"
        return self._spelling(described(parameter), parameter, parameter.at)

    def _spelling(self, schema: Any, encoding: Encoding, at: str) -> str | None:
        """None is the gateway's own way: a list repeats its key, and an object takes brackets."""
        kinds, style = self._types(schema), encoding.style or "form"
        is_in_pairs = at == "query" or (at, self.body) == ("body", "form")
        if style == "deepObject" and "array" in kinds and is_in_pairs:
            return "indexed"
        if not kinds & {"array", "object"} or style in ("multi", "deepObject"):
            return None
        if style in SEPARATORS:
            return style
        if at in ("path", "header"):
            return "csv"
        if encoding.explode or (encoding.explode is None and style == "form"):
            return "explode" if "object" in kinds else None
        return _DELIMITED.get(style, "csv")

    def _types(self, schema: Any) -> set[str]:
        members = self._schemas.members(schema)
        choices = [c for m in members for key in ("anyOf", "oneOf") for c in _listed(m.get(key))]
        members += [found for choice in choices for found in self._schemas.members(choice)]
        kinds = {str(kind) for member in members for kind in _listed(member.get("type"))}
        return kinds - {"null"} | {"object" for member in members if "properties" in member}

    def _add(
        self, wire: str, at: str, schema: Any, required: bool, style: str | None = None
    ) -> str:
        name = argument_name(wire, "request" if at == "whole_body" else at, self._properties)
        self._properties[name] = schema
        self._required += [name] if required else []
        renamed = name != wire and at not in ("path", "whole_body")
        details = ({"name": wire} if renamed else {}) | ({"style": style} if style else {})
        if details or at not in ("path", self._default):
            self.placement[name] = {"in": at, **details} if details else at
        return name


def _is_file(schema: Schema) -> bool:
    return schema.get("format") == "binary" or (
        "contentMediaType" in schema and "contentEncoding" not in schema
    )


def _names(required: Any) -> list[str]:
    return list(map(str, required)) if isinstance(required, list) else []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
