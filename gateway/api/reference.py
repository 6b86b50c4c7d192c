"""`/openapi.json`, and `/docs`, which shows it with no script and no outside asset."""

from decimal import Decimal
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import msgspec
from litestar import Litestar, MediaType, get
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import OpenAPIType, Schema
from litestar.plugins import OpenAPISchemaPlugin
from litestar.routes import HTTPRoute

from gateway.api.responses import HTTP_CODES, Problem
from gateway.api.routes import api_router
from policies.envelope import Envelope

_REFERENCE = "#/components/schemas/{name}"


@get("/openapi.json", include_in_schema=False)
async def openapi() -> dict[str, Any]:
    return _document()


@get("/docs", include_in_schema=False, media_type=MediaType.HTML)
async def docs() -> str:
    source = files(__package__).joinpath("templates/docs.html").read_text("utf-8")
    return jinja2.Environment(autoescape=True).from_string(source).render(api=_document())


class _ExactNumbers(OpenAPISchemaPlugin):
    """Litestar describes a Decimal as a string, where we write a number."""

    @staticmethod
    def is_plugin_supported_type(value: Any) -> bool:
        return value is Decimal

    def to_openapi_schema(self, field_definition: Any, schema_creator: Any) -> Schema:
        return Schema(type=OpenAPIType.NUMBER)


@cache
def _document() -> dict[str, Any]:
    """Litestar's, completed with what it cannot see: bodies that we read ourselves, and errors."""
    config = OpenAPIConfig("Tiergate", version("tiergate"), use_handler_docstrings=True)
    app = Litestar(
        [api_router()], openapi_config=config, plugins=[_ExactNumbers()], logging_config=None
    )
    document: dict[str, Any] = msgspec.to_builtins(app.openapi_schema.to_schema())
    schemas = document["components"]["schemas"]

    def content(kind: Any, media_type: str = "application/json") -> dict[str, Any]:
        (schema,), components = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
        schemas.update(_as_on_the_wire(components))
        return {"content": {media_type: {"schema": schema}}}

    for route in app.routes:
        for handler in route.route_handlers if isinstance(route, HTTPRoute) else ():
            method = next(iter(handler.http_methods)).lower()
            operation = document["paths"].get(route.path_format, {}).get(method)
            if operation is None:
                continue
            responses = operation["responses"]
            responses.pop("400", None)
            responses["default"] = {"description": "A problem"}
            responses["default"] |= content(Problem, "application/problem+json")
            if "body" in handler.opt:
                operation["requestBody"] = content(handler.opt["body"])
            if "also_answers" in handler.opt:
                responses[str(handler.opt["also_answers"])] = responses["200"]
            for code, statuses in (
                HTTP_CODES.items() if "answers_with_envelope" in handler.opt else ()
            ):
                responses[str(code)] = {"description": ", ".join(statuses), **content(Envelope)}
            if route.path.startswith("/v1/"):
                operation["security"] = [{"token": []}]
            if "documented_as" in handler.opt:
                del document["paths"][route.path_format]
                for path in handler.opt["documented_as"]:
                    name = operation["operationId"] + path.rpartition("/")[2].title()
                    document["paths"][path] = {method: operation | {"operationId": name}}
    # An upstream that names no kind is an HTTP one.
    schemas["HttpUpstream"]["required"].remove("kind")
    scheme = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
    document["components"]["securitySchemes"] = {"token": scheme}
    return document


def _as_on_the_wire(schema: Any) -> Any:
    """msgspec describes a Decimal as a string, and leaves patterns in Python's dialect."""
    if isinstance(schema, list):
        return [_as_on_the_wire(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") == "decimal":
        return {"type": "number", "minimum": 0}
    if isinstance(schema.get("pattern"), str):
        return schema | {"pattern": schema["pattern"].replace(r"\Z", "$")}
    return {key: _as_on_the_wire(value) for key, value in schema.items()}


routes = [openapi, docs]
