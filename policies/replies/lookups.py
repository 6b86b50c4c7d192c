"""What a lookup's reply gives. Its tool's words, on failure too, are not for the agent."""

from contextlib import suppress
from math import ceil
from typing import Any

from policies.expressions.inputs import MAX_CHARACTERS
from policies.replies.advice import CONNECT_FIRST
from policies.replies.outcomes import Outcome
from policies.values.envelope import RETRYABLE, Envelope, Status, answer
from policies.values.errors import Refused
from policies.values.json_values import decode_json

_MAX_DEPTH, _WAIT_SECONDS = 64, 5
_CORRECT = "Nothing was done. Check the ids in the arguments, and correct them or ask the user."
_ADVICE = {
    Status.UNAVAILABLE: "Wait a few seconds, then send the same call again.",
    Status.NOT_FOUND: _CORRECT,
    Status.INVALID_ARGUMENTS: _CORRECT,
}
_GIVE_UP = "Do not send it again. Tell the user that an administrator has to look into this."


class NoAnswer(Exception):
    def __init__(
        self,
        status: Status,
        retry_after_seconds: float | None = None,
        connect_url: str | None = None,
    ) -> None:
        self.status, self.retry_after_seconds = status, retry_after_seconds
        self.connect_url = connect_url


def result_of(outcome: Outcome, *, from_mcp: bool) -> Any:
    if outcome.status is not Status.OK:
        raise NoAnswer(outcome.status, outcome.retry_after_seconds, outcome.connect_url)
    # A success has a message only where its result was cut off or lost.
    if outcome.message or len(outcome.result or "") > MAX_CHARACTERS:
        raise NoAnswer(Status.TOO_LARGE)
    try:
        result = _read(outcome.result or "null")
    except Refused:
        raise NoAnswer(Status.TOOL_ERROR) from None
    return _data_in(result) | result if from_mcp and isinstance(result, dict) else result


def not_sent(name: str, failure: NoAnswer) -> Envelope:
    status, wait = failure.status, None
    if status in RETRYABLE:
        status, wait = Status.UNAVAILABLE, ceil(failure.retry_after_seconds or _WAIT_SECONDS)
    elif status not in (*_ADVICE, Status.DISABLED, Status.UPSTREAM_AUTH):
        status = Status.TOOL_ERROR
    message = f"Not sent: this call needs the lookup {name}, which failed as `{failure.status}`."
    advice = CONNECT_FIRST if failure.connect_url else _ADVICE.get(status, _GIVE_UP)
    refusal = answer(status, message, advice, retry_after_seconds=wait)
    refusal.connect_url = failure.connect_url
    return refusal


def _data_in(result: dict[str, Any]) -> dict[str, Any]:
    """So that an MCP tool's fields are named as an HTTP tool's are."""
    match result:
        case {"structuredContent": dict(data)}:
            return data
        case {"content": [{"text": str(text)}]}:
            with suppress(Refused):
                return data if isinstance(data := _read(text), dict) else {}
    return {}


def _read(text: str) -> Any:
    return decode_json(text.encode(), what="The result", max_depth=_MAX_DEPTH)
