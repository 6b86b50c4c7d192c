"""`/openapi.json`, and `/docs`, which shows it with no script and no outside asset.

Routes read their own bodies and headers, so each names them among its options: `body`,
`reads_headers`, and `answers` where its return type does not tell.
"""

import re
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from inspect import getdoc, signature
from typing import Any

import msgspec
from litestar import MediaType, get
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute

from gateway.api.queries import queries_of
from gateway.api.responses import HTTP_CODES, Problem
from gateway.api.routes import api_router
from gateway.api.schemas import Schemas
from policies.values.envelope import Envelope

_JSON = "application/json"
_REQUEST_HEADERS = {
    "Idempotency-Key": "Names this call, so that a resend gets its envelope. "
    "Up to 255 characters, bare or as a JSON string.",
    "X-Run-Id": "The run, unless the token or the body names one.",
    "Prefer": "`wait=SECONDS` waits that long for the call's outcome.",
}
_ENVELOPE_HEADERS = {
    "Retry-After": {"description": "As `retry_after_seconds`.", "schema": {"type": "integer"}},
    "Idempotent-Replayed": {"description": "As `replayed`.", "schema": {"type": "boolean"}},
}
_MEANINGS = {200: "Done", 201: "Created", 202: "Under way", 204: "Done"}


@get("/openapi.json")
async def openapi() -> dict[str, Any]:
    return openapi_document()


@get("/docs", media_type=MediaType.HTML)
async def docs() -> str:
    import jinja2

    source = files(__package__).joinpath("templates/docs.html").read_text("utf-8")
    return jinja2.Environment(autoescape=True).from_string(source).render(api=openapi_document())


@cache
def openapi_document() -> dict[str, Any]:
    schemas = Schemas()
    paths: dict[str, dict[str, Any]] = {}
    for route in api_router().routes:
        assert isinstance(route, HTTPRoute)
        for handler in sorted(route.route_handlers, key=lambda handler: handler.handler_name):
            (method,) = handler.http_methods
            if method == "OPTIONS" or handler.include_in_schema is False:
                continue
            names = handler.opt.get("documented_as", {route.path_format: handler.handler_name})
            for path, name in names.items():
                operation = {"operationId": name, **_operation(path, handler, schemas)}
                paths.setdefault(path, {})[method.lower()] = operation
    scheme = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tiergate", "version": version("tiergate")},
        "paths": paths,
        "components": {"schemas": schemas.components(), "securitySchemes": {"token": scheme}},
    }


def _operation(path: str, handler: HTTPRouteHandler, schemas: Schemas) -> dict[str, Any]:
    operation = {
        "description": getdoc(handler.fn),
        "parameters": _parameters(path, handler, schemas),
        "responses": _responses(handler, schemas),
    }
    if body := handler.opt.get("body"):
        required = "only_envelopes" in handler.opt or not _may_be_empty(body)
        content = {_JSON: {"schema": schemas.of(body)}}
        operation["requestBody"] = {"required": required, "content": content}
    if path.startswith("/v1/"):
        operation["security"] = [{"token": []}]
    return operation


def _parameters(path: str, handler: HTTPRouteHandler, schemas: Schemas) -> list[dict[str, Any]]:
    text = {"type": "string"}
    found: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": text}
        for name in re.findall("{(.*?)}", path)
    ]
    for name, query in queries_of(handler.fn).items():
        more = {
            "default": query.default,
            "minimum": query.declared.ge,
            "maximum": query.declared.le,
        }
        schema = schemas.of(query.kind) | {k: v for k, v in more.items() if v is not None}
        found.append({"name": name, "in": "query", "schema": schema})
    return found + [
        {"name": name, "in": "header", "description": _REQUEST_HEADERS[name], "schema": text}
        for name in handler.opt.get("reads_headers", ())
    ]


def _responses(handler: HTTPRouteHandler, schemas: Schemas) -> dict[str, Any]:
    kind = handler.opt.get("answers") or signature(handler.fn).return_annotation
    content = {_JSON: {"schema": schemas.of(kind, answer=True)}} if kind else {}
    problem: dict[str, Any] = {}
    if "only_envelopes" not in handler.opt:
        problem = {"application/problem+json": {"schema": schemas.of(Problem, answer=True)}}
    responses: dict[str, Any] = {}
    if handler.opt.get("answers") is Envelope:
        for code, statuses in HTTP_CODES.items():
            responses[str(code)] = {
                "description": ", ".join(statuses),
                "headers": _ENVELOPE_HEADERS,
                "content": content | (problem if code >= 400 else {}),
            }
    else:
        for code in filter(None, (handler.status_code, handler.opt.get("also_answers"))):
            responses[str(code)] = {"description": _MEANINGS[code]}
            responses[str(code)] |= {"content": content} if content else {}
    if problem:
        responses["default"] = {"description": "A problem", "content": problem}
    return responses


def _may_be_empty(body: type) -> bool:
    try:
        msgspec.convert({}, body)
    except msgspec.ValidationError:
        return False
    return True


routes = [openapi, docs]
