"""A running call's question to its user.

The call stays with the replica that sent it. The question and its answers pass through the
database, since the client may come back to any replica.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any

import msgspec

from gateway.calls.ids import new_id
from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.ledger import Ledger
from policies.values.json_values import decode_stored, encode_json

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


class Question(msgspec.Struct, frozen=True):
    call_id: str
    id: str
    # As MCP's `inputRequests`.
    requests: dict[str, Any]


class Questions:
    def __init__(self, ledger: Ledger, patience_seconds: float) -> None:
        self._ledger, self._patience, self._leaving_at = ledger, patience_seconds, inf

    async def put(
        self, call_id: str, requests: dict[str, Any], tell: Callable[[Question], None] | None
    ) -> dict[str, Any]:
        """The answers, of which there are none if they did not come in time."""
        question, give_up_at = (
            Question(call_id, new_id("question"), requests),
            time.monotonic() + self._patience,
        )
        names, is_put, pause = (call_id, question.id), False, _FIRST_PAUSE
        try:
            while time.monotonic() < min(give_up_at, self._leaving_at):
                with suppress(LedgerUnavailable):
                    if not is_put:
                        await self._ledger.fetch("put_question", *names, self._seal(requests))
                        is_put = True
                        if tell is not None:
                            tell(question)
                    for (answers,) in await self._ledger.fetch("answers_to_question", *names):
                        return self._open(answers)
                await asyncio.sleep(pause := min(pause * 1.2, _LONGEST_PAUSE))
            return {}
        finally:
            with suppress(LedgerUnavailable):
                await self._ledger.fetch("drop_question", *names)

    async def open_for(self, call_id: str) -> Question | None:
        for question_id, asked in await self._ledger.fetch("open_question", call_id):
            return Question(call_id, question_id, self._open(asked))
        return None

    async def answer(self, call_id: str, question_id: str, answers: dict[str, Any]) -> None:
        """Only the first answer counts, so one that is sent twice does nothing twice."""
        await self._ledger.fetch("answer_question", call_id, question_id, self._seal(answers))

    def leave_within(self, seconds: float) -> None:
        """A gateway that is stopping has to give its calls time to finish without an answer."""
        self._leaving_at = min(self._leaving_at, time.monotonic() + seconds)

    def _seal(self, document: dict[str, Any]) -> str:
        return self._ledger.key.seal(encode_json(document).decode())

    def _open(self, sealed: str) -> dict[str, Any]:
        return dict(decode_stored(self._ledger.key.open(sealed)))
