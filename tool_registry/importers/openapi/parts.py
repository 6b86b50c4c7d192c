"""The parts of a document that the importer reads, with 2.0's spellings turned into 3's."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct, field

from policies.values.documents import parse
from tool_registry.importers.schemas import Schemas

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

Requirements = list[dict[str, list[str] | None]]


class Encoding(Struct, kw_only=True, rename="camel"):
    style: str | None = None
    explode: bool | None = None
    content_type: str = ""


class Media(Struct, kw_only=True):
    schema: Any = None
    encoding: dict[str, Encoding] = {}


class Parameter(Encoding, kw_only=True, rename="camel"):
    name: str
    at: Literal["path", "query", "header", "cookie", "body", "formData"] = field(name="in")
    description: str | None = None
    required: bool = False
    schema: Any = None
    content: dict[str, Media] = {}


class Body(Struct, kw_only=True):
    description: str | None = None
    required: bool = False
    content: Mapping[str, Media | None] = {}


class Operation(Struct, kw_only=True, rename="camel"):
    operation_id: str | int | None = None
    summary: str | None = None
    description: str | None = None
    deprecated: bool = False
    parameters: list[Any] | None = None
    request_body: Any = None
    consumes: list[str] | None = None
    responses: dict[str, Any] | None = None
    security: Requirements | None = None
    servers: Any = None


class Flow(Struct, kw_only=True, rename="camel"):
    token_url: str | None = None


class Scheme(Flow, kw_only=True, rename="camel"):
    type: str
    scheme: str = ""
    name: str = ""
    at: str = field(name="in", default="")
    flow: str = ""
    flows: dict[str, Any] = {}


class Components(Struct, kw_only=True, rename="camel"):
    security_schemes: dict[str, Any] = {}


class Document(Struct, kw_only=True, rename="camel"):
    swagger: Any = None
    base_path: str = ""
    servers: list[dict[str, Any]] | None = None
    consumes: list[str] = []
    paths: dict[str, Any] | None = None
    webhooks: dict[str, Any] | None = None
    security: Requirements | None = None
    security_definitions: dict[str, Any] = {}
    components: Components | None = None


def parameters_of(listed: list[Any], document: Document, schemas: Schemas) -> list[Parameter]:
    """A later one replaces an earlier one of the same name, as an operation's does its path's."""
    found = {}
    for raw in map(schemas.follow, listed):
        parameter = parse(raw, Parameter, "parameters")
        if document.swagger and parameter.at != "body":
            parameter.schema = raw | ({"type": "string", "format": "binary"} if _file(raw) else {})
            if raw.get("type") == "array":
                parameter.style = str(raw.get("collectionFormat", "csv"))
        name = parameter.name.lower() if parameter.at == "header" else parameter.name
        found[parameter.at, name] = parameter
    return list(found.values())


def body_of(
    operation: Operation, parameters: list[Parameter], document: Document, schemas: Schemas
) -> Body | None:
    if operation.request_body is not None:
        return parse(schemas.follow(operation.request_body), Body, "requestBody")
    consumes = operation.consumes or document.consumes
    for whole in (parameter for parameter in parameters if parameter.at == "body"):
        content = {kind: Media(schema=whole.schema) for kind in consumes or ["application/json"]}
        return Body(description=whole.description, required=whole.required, content=content)
    if not (fields := [parameter for parameter in parameters if parameter.at == "formData"]):
        return None
    has_file = any(described(parameter).get("format") == "binary" for parameter in fields)
    schema = {
        "properties": {parameter.name: described(parameter) for parameter in fields},
        "required": [parameter.name for parameter in fields if parameter.required],
    }
    media = Media(schema=schema, encoding={parameter.name: parameter for parameter in fields})
    multipart = has_file or (MULTIPART in consumes and FORM not in consumes)
    return Body(required=True, content={MULTIPART if multipart else FORM: media})


def described(parameter: Parameter) -> dict[str, Any]:
    schema = next((media.schema for media in parameter.content.values()), parameter.schema)
    description = {"description": parameter.description} if parameter.description else {}
    return (schema if isinstance(schema, dict) else {}) | description


def answer_fields(operation: Operation, schemas: Schemas) -> list[str]:
    """The names in a successful answer, and in the objects and lists directly inside it."""
    level: list[Any] = []
    for status, response in (operation.responses or {}).items():
        for found in schemas.members(response)[:1] if status.startswith("2") else ():
            content = found.get("content")
            for media in content.values() if isinstance(content, dict) else [found]:
                level += [media.get("schema")] if isinstance(media, dict) else []
    names: list[str] = []
    for _ in range(2):
        level += [member.get("items") for schema in level for member in schemas.members(schema)]
        properties = [schemas.properties(schema) for schema in level]
        names += [name for found in properties for name in found]
        level = [child for found in properties for child in found.values()]
    return names


def _file(raw: dict[str, Any]) -> bool:
    return raw.get("type") == "file"
