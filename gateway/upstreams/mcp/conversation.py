"""One attempt at a request, with the questions that its server asks on the way.

The newer revision answers with a question, and wants the request again with the answer. The older
ones ask in the middle of the request. Either way the call stays running, and its time stands still.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from gateway.upstreams.callers import Caller
from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.messages import Incoming, McpRequest, Outgoing, Progress, Respond
from policies.replies import questions
from policies.replies.body import Body, field
from policies.replies.questions import CANCELLED, MAX_ROUNDS
from policies.replies.reply import Reply

# From requests to their answers, both by key. It gives no answers if none came in time, and None
# if the call may no longer be sent.
Ask = Callable[[dict[str, Any]], Awaitable[dict[str, Any] | None]]

_PAUSE_SECONDS = 0.25
# The key of a question from an older revision, which gives it none.
_ONLY = "question"


class Conversation:
    def __init__(self, request: McpRequest, caller: Caller, ask: Ask | None = None) -> None:
        self.request, self.caller, self._ask = request, caller, ask
        self.notices: list[str] = []
        self._rounds, self._declined = 0, False
        self._limit: asyncio.Timeout | None = None
        self._asking: list[asyncio.Task[None]] = []

    async def hold(self, send: Callable[[], Awaitable[Reply]]) -> Reply:
        """`send` sends `request`, as it then stands."""
        try:
            reply = await send()
            while b'"input_required"' in reply.body and await self._continues(reply):
                reply = replace(await send(), continued=True)
        finally:
            # A server that answers late may ask late too.
            self._ask = None
            for task in self._asking:
                task.cancel()
        notices = tuple(dict.fromkeys(self.notices)) if self.request.is_heard else ()
        return replace(reply, mcp=True, notices=notices, question_declined=self._declined)

    def message(self, revision: str) -> Outgoing:
        return messages.outgoing(self.request, revision, self.caller.question_modes, self)

    @property
    def may_be_asked(self) -> bool:
        return not self.request.method.endswith("/list")

    def progress(self, step: Progress) -> None:
        if self.request.on_progress:
            self.request.on_progress(step.progress, step.total, step.message)

    def question(self, asked: Incoming, respond: Respond) -> None:
        if why := self._why_not(_as_request(asked)):
            self.turn_down(asked, why)
            respond(messages.answer_to(asked))
        else:
            self._rounds += 1
            relay = self._relay(asked, respond, after=self._asking[-1:])
            self._asking.append(asyncio.create_task(relay))

    def turn_down(self, asked: Incoming, why: str) -> None:
        self.notices.append(questions.not_passed_on(_as_request(asked), why))

    def time_limit(self, seconds: float) -> asyncio.Timeout:
        self._limit = asyncio.timeout(seconds)
        return self._limit

    async def _continues(self, reply: Reply) -> bool:
        result = field(Body(reply.body).document, "result")
        requests, state = field(result, "inputRequests") or {}, field(result, "requestState")
        if field(result, "resultType") != "input_required" or not isinstance(requests, dict):
            return False
        for request in requests.values():
            if why := self._why_not(request):
                self.notices.append(questions.not_passed_on(request, why))
                return False
        if not requests:
            # It is not ready, and wants only to be asked again.
            if state is None or self._ask is None or self._rounds >= MAX_ROUNDS:
                return False
            await asyncio.sleep(_PAUSE_SECONDS)
        self._rounds += 1
        if (answers := await self._answers(requests)) is None:
            return False
        params = {key: value for key, value in self.request.params.items() if key != "requestState"}
        params |= {} if state is None else {"requestState": state}
        self.request = replace(self.request, params=params, answers=answers or None)
        return True

    async def _relay(
        self, asked: Incoming, respond: Respond, after: list[asyncio.Task[None]]
    ) -> None:
        loop, limit, answer = asyncio.get_running_loop(), self._limit, None
        assert limit is not None
        try:
            # One at a time, since a call has one open question.
            await asyncio.gather(*after)
            # A limit cannot be moved once its request is over.
            with suppress(RuntimeError):
                left = (limit.when() or 0) - loop.time()
                limit.reschedule(None)
                answer = field(await self._answers({_ONLY: _as_request(asked)}), _ONLY)
                limit.reschedule(loop.time() + left)
        finally:
            respond(messages.answer_to(asked, answer or CANCELLED))

    async def _answers(self, requests: dict[str, Any]) -> dict[str, Any] | None:
        assert self._ask is not None
        answers = await self._ask(requests)
        if requests and not answers:
            self.notices.append(questions.UNANSWERED)
            return None if answers is None else dict.fromkeys(requests, CANCELLED)
        self._declined |= questions.is_declined(answers or {})
        return answers

    def _why_not(self, request: Any) -> str | None:
        modes = self.caller.question_modes if self._ask else ()
        why = questions.why_not_asked(request, modes)
        return why or (questions.TOO_MANY if self._rounds >= MAX_ROUNDS else None)


def _as_request(asked: Incoming) -> dict[str, Any]:
    return {"method": asked.method, "params": asked.params}
