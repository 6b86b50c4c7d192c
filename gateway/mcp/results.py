"""An envelope as the result of `tools/call`."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from gateway.mcp.names import passed_on
from gateway.mcp.notices import NOTICE, notice_of
from policies.values.envelope import Envelope, Status
from policies.values.json_values import encode_json
from policies.values.schemas import ArgumentSchema

ENVELOPE = "dev.tiergate/envelope"
Result = dict[str, Any]
# Gives a result as the client's revision would carry it, or raises ValueError.
Sieve = Callable[[Result], Result]

_STRUCTURED = "structuredContent"
_A_FILE = b'{"media_type":"'
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_UNFIT = "The call succeeded, but its answer does not fit the tool's output schema."
_USE_AS_IS = "Do not send it again for that. Go on with the answer as it is."


def failure(envelope: Envelope) -> Result:
    """Text alone: it is all that some clients show a model, and others check what is structured."""
    return _result(envelope, {"content": [_text(encode_json(envelope).decode())]}, is_error=True)


def result_of(
    envelope: Envelope,
    *,
    from_mcp: bool,
    promised: ArgumentSchema | None,
    sieve: Sieve,
    uri_prefix: str = "",
) -> Result:
    if envelope.status is not Status.OK:
        return failure(envelope)
    answer = encode_json(envelope.result)
    if from_mcp:
        forms = _of_a_server(_parsed(answer), uri_prefix)
    elif answer.startswith(_A_FILE):
        forms = _of_a_file(_parsed(answer), envelope.call_id)
    else:
        forms = [] if promised is None else _with_structure(answer)
    body = _first_that_fits(forms, sieve) or {"content": _as_text(answer)}
    unfit = promised is not None and not _fits(body, promised)
    if unfit:
        # A client throws such a success away, and its model would never hear that the call ran.
        body.pop(_STRUCTURED, None)
        envelope = replace(
            envelope,
            message=envelope.message or _UNFIT,
            next_action=envelope.next_action or _USE_AS_IS,
        )
    if envelope.message or envelope.next_action or envelope.loop or envelope.budget:
        body["content"].append(_text(json.dumps(without_result(envelope), ensure_ascii=False)))
        _add_notice(body, notice_of(envelope), promised)
    elif envelope.headers:
        body["content"].append(_text(encode_json({"headers": envelope.headers}).decode()))
        _add_notice(body, notice_of(envelope), promised)
    return _result(envelope, body, is_error=unfit)


def without_result(envelope: Envelope) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.json.decode(encode_json(replace(envelope, result=None)))
    del fields["result"]
    return fields


def _as_text(answer: bytes) -> list[dict[str, str]]:
    text = answer.decode().strip()
    return [] if text == "null" else [_text(json.loads(text) if text[0] == '"' else text)]


def _with_structure(answer: bytes) -> list[Result]:
    value = _parsed(answer)
    return [] if value is None else [{"content": _as_text(answer), _STRUCTURED: value}]


def _of_a_server(result: Any, uri_prefix: str) -> list[Result]:
    if not isinstance(result, dict):
        return []
    result = passed_on(result, uri_prefix)
    if isinstance(result.get(_STRUCTURED), dict):
        result[_STRUCTURED].pop(NOTICE, None)
    whole = {name: result[name] for name in ("content", _STRUCTURED, "_meta") if name in result}
    return [whole, *([{"content": result["content"]}] if result.get("content") else [])]


def _of_a_file(file: Any, call_id: str | None) -> list[Result]:
    match file:
        case {"media_type": str(kind), "base64": str(data)} if len(file) == 2:
            # Vendors refuse a whole request over an image of another format.
            if kind in _IMAGES or kind.startswith("audio/"):
                block: Result = {"type": kind.partition("/")[0], "mimeType": kind, "data": data}
            else:
                resource = {"uri": f"tiergate:calls/{call_id}", "mimeType": kind, "blob": data}
                block = {"type": "resource", "resource": resource}
            return [{"content": [block]}]
    return []


def _first_that_fits(forms: list[Result], sieve: Sieve) -> Result | None:
    """The richest that this client can be sent. Text always can."""
    for form in forms:
        with suppress(ValueError):
            # The newer revision reads a faulty result as one of another kind, with no content.
            if "content" in sieve({**form, "resultType": "complete"}):
                return form
    return None


def _add_notice(body: Result, notice: str, promised: ArgumentSchema | None) -> None:
    structured = body.get(_STRUCTURED)
    if notice and isinstance(structured, dict):
        widened = {_STRUCTURED: {**structured, NOTICE: notice}}
        body |= widened if promised is None or _fits(widened, promised) else {}
    elif notice and promised is None:
        # It has no room for one, and without it a client shows the text.
        body.pop(_STRUCTURED, None)


def _parsed(answer: bytes) -> Any:
    try:
        return msgspec.json.decode(answer)
    except (msgspec.DecodeError, RecursionError):
        return None


def _fits(body: Result, schema: ArgumentSchema) -> bool:
    return body.get(_STRUCTURED) is not None and schema.accepts(body[_STRUCTURED])


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _result(envelope: Envelope, body: Result, *, is_error: bool) -> Result:
    meta = {**body.get("_meta", {}), ENVELOPE: without_result(envelope)}
    return {**body, "isError": is_error, "resultType": "complete", "_meta": meta}
