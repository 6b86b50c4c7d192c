"""Sending a call until there is something true to tell the model.

Every attempt carries the same key, so the gateway carries the call out once. When no attempt is
answered, the call is `unavailable` only if none of them left. Otherwise it is `outcome_unknown`,
and not retryable: the model's resend would come under another key.
"""

import json
import re
import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from tiergate import _json
from tiergate._envelope import Envelope, read_envelope
from tiergate._requests import Patience
from tiergate._steps import Reply, Request, Sleep, Steps

Arguments = Mapping[str, Any] | str | None

CHECK_FIRST = (
    "Do not send this call again: it may already have taken effect. If a read-only tool can show "
    "whether it did, use that. Otherwise tell the user that the outcome is not known."
)
_HELD, _RUNNING = "pending_approval", "in_progress"
# What a server or a proxy could read as the structure of a path, even when escaped.
_NOT_TEXT = re.compile(r"[/\\%;\s\x00-\x1f\ud800-\udfff]|\A\.*\Z")
_LONGEST_NAME = 200


def arguments_text(arguments: Arguments) -> str:
    """Vendors emit an empty string for a tool that takes nothing."""
    if isinstance(arguments, str):
        return arguments if arguments.strip() else "{}"
    return _json.encode({} if arguments is None else arguments).decode()


def call_request(
    tool: str, arguments: str, *, run_id: str | None, key: str | None, note: str | None
) -> Request:
    # A name that no tool can have stays one. It is still sent, so that its run counts it.
    name = quote(_NOT_TEXT.sub("\ufffd", tool[:_LONGEST_NAME]), safe="")
    body = _json.encode(_json.given(arguments=arguments, run_id=run_id, note=note))
    # Quoted and escaped, so that any text fits in a header.
    headers = {"Idempotency-Key": json.dumps(key or str(uuid.uuid4()))}
    return Request("POST", f"/v1/tools/{name}/calls", body, headers)


def unsendable(problem: ValueError) -> Envelope:
    return Envelope(
        status="bad_request",
        executed="no",
        message=f"The call cannot be written as JSON: {problem}.",
        next_action="Nothing was done. Correct what the message names, then call again.",
    )


def place_call(
    request: Request, patience: Patience, *, wait: float, local: bool
) -> Steps[Envelope]:
    request, started = replace(request, timeout=patience.timeout), time.monotonic()
    envelope, lost_an_answer = yield from _send(request, patience)
    if lost_an_answer and envelope.status == _RUNNING:
        if local:
            return _never_cleared(envelope)
        # The lost answer would have come when the tool finished.
        wait = max(wait, patience.timeout)
    return (yield from _wait(envelope, request, patience, started + wait))


def _send(request: Request, patience: Patience) -> Steps[tuple[Envelope, bool]]:
    in_doubt = False
    for pause in patience.pauses():
        yield pause
        reply: Reply = yield request
        envelope = read_envelope(reply.document)
        if envelope is not None and (not in_doubt or _speaks_for_all(envelope)):
            return envelope, in_doubt
        in_doubt |= reply.sent
        if not reply.transient:
            break
    if not in_doubt:
        return _not_sent(reply), False
    return _unanswered(envelope.message if envelope else f"Last seen: {reply.summary}."), True


def _speaks_for_all(envelope: Envelope) -> bool:
    """A gateway that could not look the key up knows nothing of an earlier attempt."""
    return envelope.run_id is not None or envelope.status in ("bad_request", "too_large")


def _wait(
    envelope: Envelope, request: Request, patience: Patience, deadline: float
) -> Steps[Envelope]:
    """Polls, since the gateway counts resends of a held call against the agent."""
    if envelope.status not in (_HELD, _RUNNING) or envelope.call_id is None:
        return envelope
    look = Request("GET", f"/v1/calls/{quote(envelope.call_id, safe='')}")
    held, current, interval = envelope.status == _HELD, True, 0.05
    while (left := deadline - time.monotonic()) > 0:
        yield Sleep(min(interval, left))
        interval = min(interval * 1.5, 2)
        reply: Reply = yield look
        seen = read_envelope(reply.document)
        current = seen is not None
        if seen is None:
            if not reply.transient:
                break
        elif (seen.status, seen.message) == (envelope.status, envelope.message):
            continue
        elif (envelope.status, seen.status) == (_HELD, _RUNNING):
            envelope = seen
        elif not held:
            return replace(seen, replayed=True)
        else:
            # A resend tells the run that it has heard, and gets an approved local call `proceed`.
            collected, lost_an_answer = yield from _send(request, patience)
            if seen.status != _HELD:
                return collected if collected.call_id else seen
            if lost_an_answer and collected.status == _RUNNING:
                return _never_cleared(collected)
            if collected.status not in (_HELD, _RUNNING):
                return collected
            envelope = collected
    return envelope if current else _out_of_date(envelope)


def _not_sent(reply: Reply) -> Envelope:
    return Envelope(
        status="unavailable",
        retryable=True,
        executed="no",
        message=f"The gateway cannot be reached ({reply.summary}), so this call was not sent.",
        next_action="Wait a few seconds, then send the same call again. If this goes on, "
        "tell the user that tools are unavailable for now.",
        retry_after_seconds=5,
    )


def _unanswered(detail: str | None) -> Envelope:
    return Envelope(
        status="outcome_unknown",
        executed="unknown",
        message="This call may have reached the gateway, but its answer never came, and sending "
        f"it again told nothing about it. {detail}",
        next_action=CHECK_FIRST,
    )


def _never_cleared(running: Envelope) -> Envelope:
    """It is either our lost `proceed` or another host's, so it is neither run nor reported."""
    return replace(
        running,
        message="This host has not run the call: the gateway's answer was lost. The gateway "
        "counts the call as running, and another host may be running it.",
    )


def _out_of_date(envelope: Envelope) -> Envelope:
    return replace(
        envelope,
        executed="unknown",
        message="Contact with the gateway was lost, so this call may have run since it last "
        f"said: {envelope.message}",
    )
