"""A tool's question, as a client on 2026-07-28 gets it and answers it.

The client repeats its request with the answers, and with the `requestState` that it was given.
That names the running call, so the repeat is no new call.
"""

import asyncio
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from gateway.auth.tokens import Credential
from gateway.calls.preparation import CallRequest
from gateway.calls.questions import Question
from gateway.ledger.errors import OUTAGES
from gateway.mcp.revisions import MODERN, as_carried, load_types
from gateway.services import Services
from policies.access.principals import Principal
from policies.replies.advice import unknown_outcome
from policies.replies.questions import CANCELLED, why_not_asked
from policies.values.envelope import Envelope, Status
from policies.values.errors import Malformed
from policies.values.fingerprints import fingerprint
from policies.values.json_values import encode_json

_PAUSE_SECONDS = 0.2
_LOST = "The gateway lost its database while this call was under way. It may have taken effect."


class Resumption(msgspec.Struct, frozen=True):
    call_id: str
    question_id: str
    # A digest of who asked for what.
    request: str


def resumption_in(
    services: Services, credential: Credential, asked: CallRequest, state: str
) -> Resumption:
    with suppress(ValueError):
        if (text := services.ledger.key.open(state)) != state:
            found = msgspec.json.decode(text, type=Resumption)
            if found.request == _digest(credential.principal, asked):
                return found
    raise Malformed("requestState: it is not one that this gateway gave for this request")


async def call_or_ask(
    services: Services,
    credential: Credential,
    asked: CallRequest,
    resumed: Resumption | None = None,
) -> Envelope | dict[str, Any]:
    """The call's envelope, or else the result that asks its question."""
    found: Envelope | Question
    if resumed is not None:
        found = await _go_on(services, credential, asked, resumed.call_id, resumed.question_id)
    elif asked.question_modes:
        found = await _begin(services, credential, asked)
    else:
        return await services.calls.call(credential, asked)
    while isinstance(found, Question):
        await load_types()
        state = Resumption(found.call_id, found.id, _digest(credential.principal, asked))
        result = {
            "resultType": "input_required",
            "inputRequests": msgspec.json.decode(encode_json(found.requests)),
            "requestState": services.ledger.key.seal(encode_json(state).decode()),
        }
        with suppress(ValueError):
            return as_carried(MODERN, result)
        # No client could read it.
        unasked = replace(asked, answers=dict.fromkeys(found.requests, CANCELLED))
        found = await _go_on(services, credential, unasked, found.call_id, found.id)
    return found


async def _begin(
    services: Services, credential: Credential, asked: CallRequest
) -> Envelope | Question:
    heard: asyncio.Queue[Question] = asyncio.Queue()
    asked = replace(asked, on_question=heard.put_nowait)
    calling = asyncio.create_task(services.calls.call(credential, asked))
    hearing = asyncio.create_task(heard.get())
    try:
        await asyncio.wait([calling, hearing], return_when=asyncio.FIRST_COMPLETED)
        if not calling.done():
            return hearing.result()
    finally:
        # This ends only the waiting. The call itself goes on.
        calling.cancel()
        hearing.cancel()
    envelope = calling.result()
    if envelope.status is Status.IN_PROGRESS and envelope.call_id:
        # It was approved, or an earlier request began it.
        with suppress(*OUTAGES):
            return await _askable(services, credential, asked, envelope.call_id) or envelope
    return envelope


async def _go_on(
    services: Services, credential: Credential, asked: CallRequest, call_id: str, question_id: str
) -> Envelope | Question:
    try:
        credential.check_not_revoked(
            (await services.registry.current(credential.principal.project)).revocations
        )
        question = await services.questions.open_for(call_id)
        if question and question.id == question_id:
            answers = {key: (asked.answers or {}).get(key) for key in question.requests}
            if None in answers.values():
                return question
            await services.questions.answer(call_id, question_id, answers)
        while True:
            await services.watcher.wait(call_id, _PAUSE_SECONDS)
            if question := await services.questions.open_for(call_id):
                return question
            envelope = await services.calls.outcome_of(call_id, credential.principal.sub)
            if envelope.status is not Status.IN_PROGRESS or services.watcher.closed:
                return envelope
    except OUTAGES:
        return replace(unknown_outcome(_LOST), call_id=call_id)


async def _askable(
    services: Services, credential: Credential, asked: CallRequest, call_id: str
) -> Question | None:
    """A twin can be another agent's call, whose question is not for this one's user."""
    question = await services.questions.open_for(call_id)
    if question is None or any(
        why_not_asked(r, asked.question_modes) for r in question.requests.values()
    ):
        return None
    call, caller = await services.calls.stored(call_id), credential.principal
    return (
        question if (call.agent, call.on_behalf_of) == (caller.sub, caller.on_behalf_of) else None
    )


def _digest(caller: Principal, asked: CallRequest) -> str:
    return fingerprint(
        caller.project, caller.sub, caller.on_behalf_of, caller.run, asked.tool, asked.arguments
    )
