"""Requests that are not tool calls, and how often any request is tried."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from tiergate._envelope import read_envelope
from tiergate._errors import GatewayError
from tiergate._steps import Reply, Request, Sleep, Steps


@dataclass(frozen=True, kw_only=True)
class Patience:
    attempts: int
    # For the answer to a tool call.
    timeout: float

    def pauses(self) -> Iterator[Sleep]:
        """One before each attempt."""
        yield Sleep(0)
        for resend in range(self.attempts - 1):
            yield Sleep(min(0.25 * 2 ** min(resend, 5), 5) * random.uniform(0.5, 1))


def run_path(run_id: str) -> str:
    # These would name another route, however they were escaped.
    if "/" in run_id or run_id in ("", ".", ".."):
        raise ValueError(f"The run id {run_id!r} may not be empty, hold `/` or be dots")
    return f"/v1/runs/{quote(run_id, safe='')}"


def ask(request: Request, patience: Patience, *, repeatable: bool = True) -> Steps[dict[str, Any]]:
    """The gateway's answer, or a `GatewayError`."""
    in_doubt = False
    for pause in patience.pauses():
        yield pause
        reply: Reply = yield request
        # An envelope is an answer under any code: a reported failure comes back as a 424.
        if (reply.code in (200, 201) and reply.document) or read_envelope(reply.document):
            return reply.document
        in_doubt |= reply.sent and not _is_refusal(reply)
        if not reply.transient or (in_doubt and not repeatable):
            break
    if _is_problem(reply):
        message = f"The gateway answered {reply.summary}: {reply.document['detail']}"
    else:
        message = f"No answer came from the gateway ({reply.summary})"
    raise GatewayError(message, status_code=reply.code, may_have_applied=in_doubt)


def _is_problem(reply: Reply) -> bool:
    return "detail" in reply.document and reply.document.get("status") == reply.code


def _is_refusal(reply: Reply) -> bool:
    # The gateway's own 503 can follow a commit that it never heard acknowledged.
    return _is_problem(reply) and not reply.transient
