"""One event, to its answer. Anything but a 200 in the agent's own words would let the tool run."""

from codecs import BOM_UTF8
from typing import Any

import structlog
from msgspec.structs import replace

from gateway.auth.tokens import Credential
from gateway.hooks.events import Moment
from gateway.hooks.programs import PROGRAMS, Program
from gateway.hooks.session import Options, Session
from gateway.ledger.errors import OUTAGES
from gateway.services import Services
from gateway.telemetry.answers import account
from policies.access.screening import refuse_request
from policies.lifecycle.runs.sessions import warning_in
from policies.lifecycle.settlement import verdict_of
from policies.replies import faults
from policies.values.envelope import Envelope, Status
from policies.values.errors import Forbidden, Malformed, Refused, Unauthenticated
from policies.values.json_values import decode_json, without_lone_surrogates

_MAX_DEPTH = 200
_DONE_ALREADY = "This same call has already been carried out, so it was not run again."
log = structlog.get_logger()


async def answer(
    services: Services,
    name: str,
    body: bytes,
    credential: Credential | Refused,
    options: Options,
) -> dict[str, Any]:
    program = PROGRAMS[name]
    try:
        body = without_lone_surrogates(body.removeprefix(BOM_UTF8))
        event = decode_json(body, what="It", max_depth=_MAX_DEPTH)
        if not isinstance(event, dict) or not isinstance(event.get("hook_event_name"), str):
            raise Malformed("It must be a JSON object with a `hook_event_name`")
    except Refused as error:
        return unreadable(error)
    called = event["hook_event_name"]
    if (moment := program.events.get(called)) is None:
        return {}
    if isinstance(credential, Refused):
        return _failed(program, called, credential, options)
    try:
        session = Session(services, credential, name, event, options)
        envelope = await session.take(moment, size=len(body))
    except Exception as error:
        return _failed(program, called, error, options)
    if envelope is None or (envelope.status is Status.UNAVAILABLE and options.fails_open):
        return {}
    if moment is Moment.BEFORE and envelope.status is not Status.PROCEED:
        return _denial(program, called, envelope)
    if envelope.terminate or envelope.status is Status.LOOP_DETECTED:
        # The agent's own checks had failed the call, so there is nothing left to deny.
        words = _words(envelope)
        return program.warning(called, words) | (program.stop(words) if envelope.terminate else {})
    warning = warning_in(envelope)
    return program.warning(called, f"Tiergate: {warning}") if warning else {}


def unreadable(error: Refused) -> dict[str, Any]:
    """It may have been a before-event, and all three agents take this as a denial."""
    return {"decision": "block", "reason": f"Tiergate cannot read this hook event. {error}."}


def _failed(program: Program, called: str, error: Exception, options: Options) -> dict[str, Any]:
    if isinstance(error, Refused):
        envelope = refuse_request(error)
    elif isinstance(error, OUTAGES):
        envelope = verdict_of(faults.not_sent())
    else:
        log.error("hook event failed", exc_info=error)
        envelope = verdict_of(replace(faults.not_sent(), message=faults.internal_error().message))
    if envelope.status is Status.BAD_REQUEST:
        advice = "Tell the user that Tiergate cannot read what this agent's hooks send."
        envelope = replace(envelope, message=f"A bad hook event. {error}.", next_action=advice)
    is_ours = envelope.status is Status.UNAVAILABLE
    if program.events[called] is Moment.BEFORE and not (is_ours and options.fails_open):
        account(envelope)
        return _denial(program, called, envelope)
    # The next before-event tells of these, and no other event should hold up a person's prompt.
    is_told = is_ours or isinstance(error, Unauthenticated | Forbidden)
    return {} if is_told else {"systemMessage": f"Tiergate: {envelope.message}"}


def _denial(program: Program, called: str, envelope: Envelope) -> dict[str, Any]:
    words = _words(envelope)
    return program.denial(called, words) | (program.stop(words) if envelope.terminate else {})


def _words(envelope: Envelope) -> str:
    said = f"{envelope.message or _DONE_ALREADY} {envelope.next_action or ''}"
    return f"Tiergate ({envelope.status}): {said.rstrip()}"
