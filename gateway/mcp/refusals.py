"""What a client hears when its request goes no further. An exception's own text never does."""

import json
from typing import Any

import structlog
from litestar.response.base import ASGIResponse

from gateway.ledger.errors import OUTAGES
from gateway.mcp.messages import Message
from gateway.mcp.results import ENVELOPE, failure, without_result
from policies.access.screening import refuse_request
from policies.lifecycle.settlement import verdict_of
from policies.replies import faults
from policies.values.envelope import Envelope, Status
from policies.values.errors import Refused

log = structlog.get_logger()

CHALLENGE = {"www-authenticate": "Bearer"}
_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR = -32700, -32600, -32603
_CODES = {
    Status.BAD_REQUEST: (400, _PARSE_ERROR),
    Status.UNAUTHENTICATED: (401, _INVALID_REQUEST),
    Status.FORBIDDEN: (403, _INVALID_REQUEST),
    Status.TOO_LARGE: (413, _INVALID_REQUEST),
    Status.OUTCOME_UNKNOWN: (500, _INTERNAL_ERROR),
    Status.UNAVAILABLE: (503, _INTERNAL_ERROR),
}


def envelope_for(error: Exception) -> Envelope:
    if isinstance(error, Refused):
        return refuse_request(error)
    if isinstance(error, OUTAGES):
        return verdict_of(faults.not_sent())
    log.error("request failed", path="/mcp", exc_info=error)
    return verdict_of(faults.internal_error())


def rpc_error(envelope: Envelope) -> dict[str, Any]:
    _, code = _CODES[envelope.status]
    return {"code": code, "message": envelope.message, "data": {ENVELOPE: without_result(envelope)}}


def refuse(error: Exception, message: Message | None = None) -> ASGIResponse:
    """A call is refused in a result where it can be, since an HTTP error never reaches a model."""
    envelope = envelope_for(error)
    if message and message.is_call and envelope.status is not Status.UNAUTHENTICATED:
        return rpc_response(200, {"id": message.id, "result": failure(envelope)})
    status, _ = _CODES[envelope.status]
    answer = {"id": message and message.id, "error": rpc_error(envelope)}
    return rpc_response(status, answer, CHALLENGE if status == 401 else None)


def refuse_method() -> ASGIResponse:
    error = {"code": _INVALID_REQUEST, "message": "Send a POST; there is no stream or session."}
    return rpc_response(405, {"id": None, "error": error}, {"allow": "POST"})


def refuse_origin() -> ASGIResponse:
    why = "This Origin is not among TIERGATE_MCP_ALLOWED_ORIGINS."
    return rpc_response(403, {"id": None, "error": {"code": _INVALID_REQUEST, "message": why}})


def rpc_response(
    status: int, answer: dict[str, Any], headers: dict[str, str] | None = None
) -> ASGIResponse:
    body = json.dumps({"jsonrpc": "2.0", **answer})
    return ASGIResponse(
        body=body, status_code=status, headers=headers, media_type="application/json"
    )
