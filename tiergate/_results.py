"""Reporting what came of a local tool. Whatever goes wrong here, the model hears that it ran."""

import subprocess
import traceback
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from tiergate import _json
from tiergate._calls import CHECK_FIRST
from tiergate._envelope import Envelope, read_envelope
from tiergate._errors import GatewayError, NotExecuted
from tiergate._requests import Patience, ask
from tiergate._steps import Request, Steps

# With both streams, an error stays within the 1,500 characters that the gateway keeps.
_TAIL = 600
_EXCERPT = 4000
_DAY = 86400
_REFUSED_FOR_ITS_BODY = (400, 413, 422)


def report(
    cleared: Envelope, result: Any, error: BaseException | str | None, patience: Patience
) -> Steps[Envelope]:
    if error is None and isinstance(result, subprocess.CompletedProcess) and result.returncode:
        body = {"error": _describe_process(result, f"exit code {result.returncode}")}
    else:
        body = {"result": as_result(result)} if error is None else _failure(error)
    path = f"/v1/calls/{quote(cleared.call_id or '', safe='')}/result"
    try:
        try:
            answer = yield from ask(Request("POST", path, _json.encode(body)), patience)
        except GatewayError as refusal:
            if "error" in body or refusal.status_code not in _REFUSED_FOR_ITS_BODY:
                raise
            text = _json.encode(body["result"]).decode()
            body = {"result": _excerpt(text, "is more than the gateway takes")}
            answer = yield from ask(Request("POST", path, _json.encode(body)), patience)
    except GatewayError as failure:
        return _unrecorded(cleared, body, str(failure))
    return read_envelope(answer) or _unrecorded(cleared, body, "The answer was not the gateway's")


def as_result(value: Any) -> Any:
    """The value as JSON data, or else as text that says why it is not."""
    if isinstance(value, subprocess.CompletedProcess):
        streams = {"stdout": _text(value.stdout), "stderr": _text(value.stderr)}
        value = {"exit_code": value.returncode, **streams}
    elif isinstance(value, bytes):
        value = _text(value)
    try:
        return _json.decode_object(_json.encode({"result": value}))["result"]
    except Exception:
        # The value's own code runs here, and whatever it raises, the tool has run.
        with suppress(Exception):
            return _excerpt(repr(value), "is not JSON")
        return f"The tool ran, but its result, of type {type(value).__name__}, cannot be shown."


def _excerpt(text: str, why: str) -> str:
    shown = _text(text[:_EXCERPT])
    return f"The tool ran, but its result {why}. As text, it starts: {shown}"


def _failure(error: BaseException | str) -> dict[str, Any]:
    if not isinstance(error, NotExecuted):
        return {"error": _describe(error)}
    wait = error.retry_after_seconds
    return _json.given(
        error=_shorten(str(error)),
        executed=False,
        retry_after_seconds=None if wait is None else max(0, min(wait, _DAY)),
    )


def _describe(error: BaseException | str) -> str:
    if isinstance(error, str):
        return _shorten(error)
    # Their own text quotes the command line, which may hold a secret.
    if isinstance(error, subprocess.CalledProcessError):
        return _describe_process(error, f"exit code {error.returncode}")
    if isinstance(error, subprocess.TimeoutExpired):
        return _describe_process(error, f"stopped after {error.timeout:g} s")
    if isinstance(error, SystemExit):
        return _shorten(f"SystemExit, exit code {error.code}")
    return _shorten("".join(traceback.format_exception_only(error)))


def _describe_process(process: Any, ending: str) -> str:
    tails = {name: _text(getattr(process, name)).strip()[-_TAIL:] for name in ("stdout", "stderr")}
    output = "".join(f"\nThe end of {name}: {tail}" for name, tail in tails.items() if tail)
    return f"{type(process).__name__}, {ending}.{output or ' No output was captured.'}"


def _shorten(text: str) -> str:
    text = _text(text).strip()
    return text if len(text) <= 2 * _TAIL else f"{text[:_TAIL]} … {text[-_TAIL:]}"


def _text(output: bytes | str | None) -> str:
    data = output if isinstance(output, bytes) else (output or "").encode(errors="replace")
    return data.decode(errors="replace")


def _unrecorded(cleared: Envelope, body: dict[str, Any], why: str) -> Envelope:
    lost = f"The gateway may not have recorded that. {why}."
    if "error" not in body:
        return replace(
            cleared,
            status="ok",
            executed="yes",
            result=body["result"],
            message=f"The tool ran, and succeeded. {lost}",
            next_action="Treat this step as done, and do not send it again.",
        )
    harmless = body.get("executed") is False
    return replace(
        cleared,
        status="tool_error",
        executed="no" if harmless else "unknown",
        message=f"The tool ran, and failed: {body['error']}\n{lost}",
        next_action="Do not repeat this call for now. Tell the user that it failed."
        if harmless
        else CHECK_FIRST,
    )
