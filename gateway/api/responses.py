"""Envelopes on the call route, and RFC 9457 problems everywhere else."""

import re
from http import HTTPStatus
from typing import Any, TypeVar

import structlog
from litestar import Response
from litestar.exceptions import HTTPException, ValidationException
from litestar.types import ASGIApp
from msgspec import Struct

from gateway.api.requests import AnyRequest
from gateway.ledger.errors import OUTAGES
from gateway.telemetry.answers import account
from gateway.wire.outgoing import json_response
from policies.access.screening import refuse_request
from policies.lifecycle.settlement import verdict_of
from policies.replies import faults
from policies.values import errors
from policies.values.envelope import Envelope, Status
from policies.values.json_values import encode_json
from policies.values.names import quoted

T = TypeVar("T")
log = structlog.get_logger()

HTTP_CODES = {
    200: (Status.OK, Status.DUPLICATE, Status.PROCEED),
    202: (Status.PENDING_APPROVAL,),
    400: (Status.BAD_REQUEST,),
    401: (Status.UNAUTHENTICATED,),
    403: (
        *(Status.FORBIDDEN, Status.DISABLED, Status.DENIED, Status.LIMIT_EXCEEDED),
        *(Status.LOOP_DETECTED, Status.BUDGET_EXCEEDED, Status.RUN_PAUSED, Status.RUN_STOPPED),
    ),
    404: (Status.NOT_FOUND, Status.UNKNOWN_TOOL),
    409: (Status.IN_PROGRESS, Status.CONFLICT),
    413: (Status.TOO_LARGE,),
    422: (Status.INVALID_ARGUMENTS, Status.IDEMPOTENCY_CONFLICT),
    424: (Status.OUTCOME_UNKNOWN, Status.UPSTREAM_AUTH, Status.TOOL_ERROR),
    429: (Status.RATE_LIMITED,),
    503: (Status.UNAVAILABLE,),
    504: (Status.TIMEOUT,),
}
_CODE_OF_STATUS = {status: code for code, statuses in HTTP_CODES.items() for status in statuses}
_CODE_OF_REFUSAL = {
    errors.Malformed: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Unavailable: 503,
}
# What HTTP clients and meshes resend by themselves.
_RESENT_UNASKED = (429, 503, 504)
_CALL_ROUTE = re.compile(r"/v1/tools/.+/calls/?", re.DOTALL)


class Problem(Struct):
    type: str
    title: str
    status: int
    detail: str


class JsonResponse(Response[T]):
    """Litestar's own encoder would turn exact numbers into strings."""

    def render(self, content: Any, media_type: str, enc_hook: Any = None) -> bytes:
        if "json" in media_type and content is not None:
            return encode_json(content)
        return super().render(content, media_type)


def _head_of(envelope: Envelope) -> tuple[int, dict[str, str]]:
    code, headers = _CODE_OF_STATUS[envelope.status], {}
    if code in _RESENT_UNASKED and not envelope.retryable:
        code = 424
    if envelope.retry_after_seconds is not None:
        headers["retry-after"] = str(envelope.retry_after_seconds)
    if envelope.replayed:
        headers["idempotent-replayed"] = "true"
    if code == 401:
        headers["www-authenticate"] = "Bearer"
    return code, headers


def envelope_response(envelope: Envelope) -> ASGIApp:
    return json_response(envelope, *_head_of(envelope))


def error_response(request: AnyRequest, error: Exception) -> Response[Any]:
    code, detail = _describe(request, error)
    if code == 500:
        log.error("request failed", method=request.method, exc_info=error)
    if _CALL_ROUTE.fullmatch(request.scope["path"]):
        account(envelope := _as_envelope(error, code))
        code, headers = _head_of(envelope)
        return JsonResponse(envelope, status_code=code, headers=headers)
    headers = {"www-authenticate": "Bearer"} if code == 401 else {}
    return JsonResponse(
        Problem("about:blank", HTTPStatus(code).phrase, code, detail),
        status_code=code,
        headers=headers | (getattr(error, "headers", None) or {}),
        media_type="application/problem+json",
    )


def _describe(request: AnyRequest, error: Exception) -> tuple[int, str]:
    if isinstance(error, errors.Refused):
        return _CODE_OF_REFUSAL[type(error)], str(error)
    if isinstance(error, OUTAGES):
        return 503, "The gateway cannot reach its database; try again shortly"
    if isinstance(error, ValidationException) and isinstance(error.extra, list):
        return 400, "; ".join(
            f"{_name_in_query(request, cause.get('key', ''))}: {cause['message']}"
            for cause in error.extra
        )
    if isinstance(error, HTTPException) and error.status_code in (404, 405):
        route = f"{request.method} {quoted(request.scope['path'])}"
        return error.status_code, f"There is no route {route}; /docs lists them all"
    if isinstance(error, HTTPException) and error.status_code < 500:
        return error.status_code, error.detail
    return 500, "The gateway failed; its log has the cause"


def _name_in_query(request: AnyRequest, parameter: str) -> str:
    """Litestar reports the handler's own name for a parameter, which the caller never sees."""
    field = request.route_handler.parsed_fn_signature.parameters.get(parameter)
    return getattr(field and field.kwarg_definition, "name", None) or parameter


def _as_envelope(error: Exception, code: int) -> Envelope:
    if code == 500:
        return verdict_of(faults.internal_error())
    if isinstance(error, OUTAGES):
        return verdict_of(faults.not_sent())
    if not isinstance(error, errors.Refused):
        error = errors.Malformed("A call is a POST to /v1/tools/{name}/calls")
    return refuse_request(error)
