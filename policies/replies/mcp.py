"""Taking an MCP server's answer out of its JSON-RPC wrapping."""

import re
from typing import Any

import msgspec

from policies.replies import meanings
from policies.replies.body import Body, field, items, string
from policies.replies.meanings import ReplyMeaning
from policies.replies.reasons import one_line
from policies.replies.reply import Fault, Reply
from policies.values.envelope import Status

_UNSUPPORTED_REVISION = -32022
# The newer revision's complaints about headers and versions.
_UNREAD = frozenset({-32020, _UNSUPPORTED_REVISION})
# And a malformed request, though with no id servers say the same of any failure of their own. A
# tool can raise any other code itself, after it has acted.
_NEVER_RAN = _UNREAD | {-32700, -32600}
_INVALID_PARAMS, _NO_SUCH_METHOD, _NO_SUCH_RESOURCE = -32602, -32601, -32002
# It needs a capability that the client lacks, or needs the user to visit a page first.
_NEEDS_THE_CLIENT = (-32021, -32042)
# Servers give that code also to a result that fails its schema, and the Python SDK gives it, in
# these last words, to any validation error from inside a tool.
_PERHAPS_AFTERWARDS = re.compile(
    r"output|structured ?content|result|^invalid request parameters", re.IGNORECASE
)
_SAYS_ERROR = re.compile(rb'"isError"\s*:\s*true')
_NEEDS_INPUT = ReplyMeaning(
    Status.TOOL_ERROR,
    may_have_landed=True,
    next_action="Do not repeat this call: the tool wants to ask a question, which cannot be "
    "passed on. Give it all that it needs in its arguments, or tell the user.",
)


class _Error(msgspec.Struct):
    code: int = 0
    message: str = ""
    data: Any = None


class _Response(msgspec.Struct):
    id: Any = None
    result: msgspec.Raw = msgspec.Raw()
    error: _Error | None = None


class _Flags(msgspec.Struct, rename="camel"):
    is_error: bool | None = None
    result_type: str | None = None


class Unwrapped(msgspec.Struct, frozen=True):
    meaning: ReplyMeaning
    # The CallToolResult, where there is one.
    result: bytes = b""
    # What to say of a failure, after the tool's name.
    what: str = ""


def unwrap(reply: Reply, *, writes: bool) -> Unwrapped | None:
    """None where the HTTP status says it all."""
    if reply.fault is Fault.TOO_LARGE and reply.status < 300:
        # `isError` may be in the part that was cut, so a write's success cannot be told.
        if not writes and b'"result"' in reply.body[:256] and not _SAYS_ERROR.search(reply.body):
            return Unwrapped(meanings.SUCCEEDED, reply.body)
        what = f"answered with more than {reply.cause}, so whether it succeeded was cut off"
        return Unwrapped(meanings.FAILED, what=what)
    try:
        response = msgspec.json.decode(Body(reply.body).text, type=_Response)
        flags = msgspec.json.decode(response.result, type=_Flags) if response.result else None
    except (msgspec.DecodeError, RecursionError):
        response, flags = _Response(), None
    # Our ids are numbers. An error under any other is the transport's, not the tool's.
    answers_the_call = isinstance(response.id, int) and reply.request_id in (None, response.id)
    proves_unread = response.error is not None and response.error.code in _UNREAD
    if writes and reply.status in (400, 404) and not (answers_the_call or proves_unread):
        what = f"was sent the call, and answered {reply.status} without saying whether it ran"
        return Unwrapped(meanings.UNSURE, what=what)
    if reply.status in (404, 405, 406) and not answers_the_call:
        return Unwrapped(meanings.MISDIRECTED, what=f"answered {reply.status}, not as MCP does")
    if response.error is not None and (reply.status < 300 or reply.status in (400, 404)):
        return _protocol_error(
            response.error, rejected=reply.status >= 400 and not answers_the_call, writes=writes
        )
    if reply.status >= 300:
        return None
    if flags is None:
        return Unwrapped(meanings.UNSURE, what="was sent the call, and gave no MCP result")
    if flags.result_type == "input_required":
        return Unwrapped(_NEEDS_INPUT, what="asked for more input")
    result = bytes(response.result)
    if not flags.is_error:
        return Unwrapped(meanings.SUCCEEDED, result)
    return Unwrapped(meanings.SAID_IT_FAILED, result, _failed(_text_of(Body(result).document)))


def _protocol_error(error: _Error, *, rejected: bool, writes: bool) -> Unwrapped:
    if error.code in _NEEDS_THE_CLIENT:
        pages = (string(each, "url") for each in items(error.data, "elicitations"))
        said = one_line(" ".join([error.message, *pages]))
        return Unwrapped(_NEEDS_INPUT, what=f"needs something of the user or the client: {said}")
    meaning = meanings.REJECTED if rejected or error.code in _NEVER_RAN else meanings.SAID_IT_FAILED
    if error.code == _INVALID_PARAMS and not _PERHAPS_AFTERWARDS.search(error.message):
        meaning = meanings.INVALID
    if error.code == _NO_SUCH_RESOURCE and not writes:
        meaning = meanings.NOT_FOUND
    return Unwrapped(meaning, what=_failed(error.message))


def _text_of(result: Any) -> str:
    return " ".join(string(block, "text") for block in items(result, "content")[:8])


def _failed(text: str) -> str:
    return f"failed: {reason}" if (reason := one_line(text)) else "failed, and gave no reason"


def is_stale(reply: Reply, call_id: int | None) -> bool:
    """Whether the server may have forgotten what was agreed.

    That is 404 by the specification, and 400 from many servers. But a tool's own error can have
    either status too, and then it answers the call by its id.
    """
    if reply.status not in (400, 404):
        return False
    return field(Body(reply.body).document, "id") != call_id or _refuses_revision(reply)


def is_session_lost(pong: Reply) -> bool:
    """By the answer to a ping, which has no error of its own, whatever id that carries."""
    code = field(Body(pong.body).document, "error", "code") if pong.status >= 400 else None
    return pong.status in (400, 404) and code != _NO_SUCH_METHOD


def may_send_again(stale: Reply, *, writes: bool) -> bool:
    """Only a refused revision proves that the server never looked at the call."""
    return not writes or _refuses_revision(stale)


def _refuses_revision(reply: Reply) -> bool:
    code: object = field(Body(reply.body).document, "error", "code")
    return code == _UNSUPPORTED_REVISION
