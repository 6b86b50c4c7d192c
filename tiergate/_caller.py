"""Calling tools, which a client and its runs do alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from msgspec import UNSET

from tiergate import _calls, _results
from tiergate._calls import Arguments
from tiergate._envelope import Envelope, read_envelope
from tiergate._errors import NotExecuted
from tiergate._requests import Patience, ask
from tiergate._steps import Invoke, Request, Steps, operation
from tiergate._tools import LocalTool


class Caller:
    _http: Any
    _patience: Patience
    _local_tools: Mapping[str, LocalTool]
    _run_id: str | None = None

    @operation
    def call(
        self,
        tool: str,
        arguments: Arguments = None,
        *,
        key: str | None = None,
        note: str | None = None,
        wait: float = 0,
    ) -> Steps[Envelope]:
        """Call a tool, and run its function here if it is a local one. No failure is raised.

        `wait` is how many seconds to wait for an approval, or for the same call in flight.
        """
        declared = self._local_tools.get(tool)
        envelope, text = yield from self._place(
            tool, arguments, key, note, wait, local=declared is not None
        )
        if envelope.status == "proceed":
            try:
                if declared is None:
                    raise NotExecuted("This host has no function for it.")
                result, error = yield Invoke(declared._bind(text))
            except NotExecuted as refusal:
                result, error = None, refusal
            envelope = yield from _results.report(envelope, result, error, self._patience)
        return replace(envelope, final=bool(declared and declared._final and envelope.succeeded))

    @operation
    def before_tool_call(
        self,
        tool: str,
        arguments: Arguments = None,
        *,
        key: str | None = None,
        note: str | None = None,
        wait: float = 0,
    ) -> Steps[Envelope]:
        """Ask to run a local tool. Any status but `proceed` blocks it, and is the observation."""
        envelope, _ = yield from self._place(tool, arguments, key, note, wait, local=True)
        return envelope

    @operation
    def after_tool_call(
        self,
        envelope: Envelope,
        *,
        result: Any = UNSET,
        error: BaseException | str | None = None,
        final: bool = False,
    ) -> Steps[Envelope]:
        """The observation for the model. After `proceed`, this reports `result` or `error`.

        For any other envelope nothing is sent, and `result` replaces what the model sees.
        """
        if envelope.status == "proceed":
            if result is UNSET and error is None:
                raise TypeError("After `proceed`, give the tool's `result` or `error`")
            envelope = yield from _results.report(envelope, result, error, self._patience)
        elif result is not UNSET:
            envelope = replace(envelope, result=_results.as_result(result))
        return replace(envelope, final=final or envelope.final)

    @operation
    def withdraw(self, call_id: str) -> Steps[Envelope]:
        """Take back a held call. Raises `GatewayError` if it has been decided meanwhile."""
        request = Request("POST", f"/v1/calls/{quote(call_id, safe='')}/withdraw")
        envelope = read_envelope((yield from ask(request, self._patience)))
        assert envelope is not None
        return envelope

    def _place(
        self,
        tool: str,
        arguments: Arguments,
        key: str | None,
        note: str | None,
        wait: float,
        *,
        local: bool,
    ) -> Steps[tuple[Envelope, str]]:
        """Also gives the arguments as sent, so that what runs is what was cleared."""
        try:
            text = _calls.arguments_text(arguments)
            request = _calls.call_request(tool, text, run_id=self._run_id, key=key, note=note)
        except ValueError as problem:
            return _calls.unsendable(problem), ""
        return (yield from _calls.place_call(request, self._patience, wait=wait, local=local)), text
