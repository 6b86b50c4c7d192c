"""One running stdio server: a line of JSON each way, with many calls in flight.

A request that times out is still in the server's pipe, or in its hands. So its answer is listened
for, and a server that stays silent is stopped. Only then is it sure that a write will not happen.
"""

import asyncio
import os
import re
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import structlog
from cachetools import TTLCache

from gateway.upstreams.mcp import messages
from gateway.upstreams.mcp.messages import HANDSHAKES, LIST_CHANGED, MODERN, Incoming, Outgoing
from gateway.upstreams.mcp.negotiation import Agreement, negotiate
from gateway.upstreams.scrubbing import scrub, secrets_in_variables
from policies.config.tools import STOPPED_WITHIN
from policies.replies.questions import NOT_WHOSE
from policies.replies.reply import Fault, Reply
from tool_registry.upstreams.mcp_upstream import McpUpstream

# All that it inherits. The gateway's own variables hold its key and its database.
_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR")
OnUnanswered = Callable[[asyncio.Future[Reply]], None]
_LONGEST_DRAIN = STOPPED_WITHIN / 3
_SHORTEST_GRACE, _LONGEST_GRACE = 5, 30
_ENDS = 256
# For so long a request that was given up on may still ask a question.
_ABANDONED_SECONDS = 300
_ID = re.compile(rb'"id"\s*:\s*(\d{1,18})\s*[,}]')
_GONE = Reply(fault=Fault.BROKEN, cause="its server process ended")
log = structlog.get_logger()


class ServerProcess:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        upstream: McpUpstream,
        max_bytes: int,
        on_change: Callable[[], None],
    ) -> None:
        self._process, self._max_bytes, self._on_change = process, max_bytes, on_change
        self._name = (upstream.command or ("",))[0]
        self._secrets = secrets_in_variables(upstream.env)
        self._waiting: dict[int | str | None, tuple[Outgoing, asyncio.Future[Reply]]] = {}
        # One for each call that is still waited for.
        self._callers: set[asyncio.Future[None]] = set()
        self._cancelled: set[int | str | None] = set()
        self._is_shared = upstream.scope == "shared"
        self._abandoned: TTLCache[int | str | None, bool] = TTLCache(1000, _ABANDONED_SECONDS)
        self._watches: set[asyncio.Task[None]] = set()
        # While this is pending, the server may be hung, and is given no more calls.
        self.sign_of_life: asyncio.Future[Reply] | None = None
        self.agreement, self._retired = Agreement(HANDSHAKES[0]), False
        self._last_words = b""
        # From then on, what it prints may quote them, and stays out of the log.
        self.has_seen_arguments = False
        self.is_quiet = False
        self._complaints = asyncio.create_task(self._read_errors())
        self._reading = asyncio.create_task(self._read_answers())

    @classmethod
    async def start(
        cls, upstream: McpUpstream, max_bytes: int, on_change: Callable[[], None] = lambda: None
    ) -> "ServerProcess | Reply":
        """`on_change` hears the server say that its tools have changed."""
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        try:
            process = await asyncio.create_subprocess_exec(
                *upstream.command or (),
                env=inherited | upstream.env,
                cwd=upstream.cwd,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                # Or Ctrl-C would end it before the gateway has finished its calls.
                start_new_session=True,
            )
        except OSError as error:
            return Reply(fault=Fault.NEVER_LEFT, cause=f"its server cannot start: {error.strerror}")
        return cls(process, upstream, max_bytes, on_change)

    @property
    def alive(self) -> bool:
        return not self._reading.done() and self._process.returncode is None

    @property
    def takes_calls(self) -> bool:
        return self.alive and not self._retired

    async def agree(self, modes: tuple[str, ...], seconds: float) -> Reply | None:
        """What stood in the way, if anything."""
        # An older server may hang or die on a request that it does not know.
        agreed = await negotiate(
            lambda message, _: self.exchange(message, seconds), modes, modern_first=False
        )
        if isinstance(agreed, Reply):
            return agreed
        self.agreement = agreed
        if agreed.revision == MODERN and agreed.announces_changes:
            self._write(messages.listen())
        return None

    def retire(self) -> None:
        """Give it no more calls, and stop it once it has finished those that it has."""
        if not self._retired:
            self._retired = True
            self._watch(self._finish())

    async def last_words(self) -> str:
        """The end of its standard error."""
        await asyncio.wait([self._complaints], timeout=1)
        return scrub(self._last_words, self._secrets).decode(errors="replace")[-500:]

    async def exchange(
        self, message: Outgoing, timeout_seconds: float, on_unanswered: OnUnanswered | None = None
    ) -> Reply:
        """A write that must not happen unseen has `on_unanswered`, which gets its late answer."""
        if not self.alive:
            return Reply(fault=Fault.NEVER_LEFT, cause=_GONE.cause)
        if message.id is None:
            self._write(message)
            return Reply(status=202)
        answer = self._ask(message)
        cancel = True
        self._callers.add(caller := asyncio.get_running_loop().create_future())
        try:
            limit = message.listener.time_limit if message.listener else asyncio.timeout
            async with limit(timeout_seconds):
                return await asyncio.shield(answer)
        except TimeoutError:
            # A write that is left to finish gives an outcome, and one that is cancelled does not.
            cancel = on_unanswered is None
            return Reply(fault=Fault.TIMED_OUT, cause=f"the limit of {timeout_seconds:g} s passed")
        finally:
            self._callers.remove(caller)
            caller.set_result(None)
            if not answer.done():
                if cancel and self._is_shared and _may_ask(message):
                    self._abandoned[message.id] = True
                if cancel:
                    self._cancel(message)
                self._give_up(answer, timeout_seconds, on_unanswered)

    def _cancel(self, message: Outgoing) -> None:
        self._write(messages.notification("notifications/cancelled", requestId=message.id))
        self._cancelled.add(message.id)

    def _give_up(
        self,
        answer: asyncio.Future[Reply],
        timeout_seconds: float,
        on_unanswered: OnUnanswered | None,
    ) -> None:
        if self.sign_of_life is None or self.sign_of_life.done():
            self.sign_of_life = self._ask(messages.ping(self.agreement.revision))
        if on_unanswered is None:
            answer.cancel()
        else:
            on_unanswered(answer)
        due = self.sign_of_life if on_unanswered is None else answer
        self._watch(self._stop_unless(due, timeout_seconds))

    def _watch(self, work: Coroutine[Any, Any, None]) -> None:
        watch = asyncio.create_task(work)
        self._watches.add(watch)
        watch.add_done_callback(self._watches.discard)

    def _ask(self, message: Outgoing) -> asyncio.Future[Reply]:
        answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting[message.id] = (message, answer)
        answer.add_done_callback(lambda _: self._waiting.pop(message.id))
        answer.add_done_callback(lambda _: self._cancelled.discard(message.id))
        self._write(message)
        return answer

    async def _stop_unless(self, answer: asyncio.Future[Reply], timeout_seconds: float) -> None:
        # A server that takes one call at a time may only be busy with another.
        await self._drain()
        grace = min(max(timeout_seconds, _SHORTEST_GRACE), _LONGEST_GRACE)
        if (await asyncio.wait([answer], timeout=grace))[0]:
            return
        log.warning("MCP server left a call unanswered, and is stopped", command=self._name)
        self.retire()

    async def _finish(self) -> None:
        await self._drain()
        await self.stop()

    async def _drain(self) -> None:
        if self._callers:
            await asyncio.wait(list(self._callers), timeout=_LONGEST_DRAIN)

    async def stop(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), 1)
            # The group, since a launcher such as npx leaves the real server as its child.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)

    def _write(self, message: Outgoing) -> None:
        assert self._process.stdin is not None
        # On a closed pipe uvloop raises RuntimeError. The reader then fails whoever waits.
        with suppress(OSError, RuntimeError):
            self._process.stdin.write(message.body + b"\n")

    async def _read_answers(self) -> None:
        assert self._process.stdout is not None
        line, tail = bytearray(), b""
        try:
            while chunk := await self._process.stdout.read(2**16):
                for number, piece in enumerate(chunk.split(b"\n")):
                    if number:
                        self._receive(bytes(line), tail)
                        line, tail = bytearray(), b""
                    line += piece[: self._max_bytes + 1 - len(line)]
                    tail = (tail + piece[-_ENDS:])[-_ENDS:]
        finally:
            for _, answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(_GONE)
        said = None if self.has_seen_arguments else await self.last_words()
        if not self.is_quiet:
            log.info("MCP server ended", command=self._name, last_output=said)

    def _receive(self, line: bytes, tail: bytes) -> None:
        if len(line) > self._max_bytes:
            # Its id stands before the result or after it, and the middle is gone.
            ids = [int(found) for found in _ID.findall(line[:_ENDS].partition(b'"result"')[0])]
            ids += [int(found) for found in _ID.findall(tail)[-1:]]
            body = scrub(line[: self._max_bytes], self._secrets, cut=True)
            cause = f"{self._max_bytes} bytes"
            cut = Reply(status=200, body=body, fault=Fault.TOO_LARGE, cause=cause)
            return self._deliver(ids[0] if ids else None, cut)
        line = scrub(line, self._secrets)
        incoming = messages.read(line)
        if incoming.method is None:
            # Some servers answer a cancellation with an error, while the tool's thread goes on.
            if incoming.error is None or incoming.id not in self._cancelled:
                self._deliver(incoming.id, Reply(status=200, body=line))
            if incoming.error is None:
                self._abandoned.pop(incoming.id, None)
        elif incoming.id is not None:
            self._hear_request(incoming)
        elif incoming.method == LIST_CHANGED:
            self._on_change()
        elif (step := messages.progress_in(incoming)) and step.progress_token in self._waiting:
            message, _ = self._waiting[step.progress_token]
            if message.listener:
                message.listener.progress(step)
        return None

    def _hear_request(self, asked: Incoming) -> None:
        """Nothing says which call it is about, and it must never go to another's user."""
        waiting = [message for message, _ in self._waiting.values() if asked.method != "ping"]
        listeners = [each.listener for each in waiting if each.listener and _may_ask(each)]
        if len(listeners) == 1 and not self._abandoned:
            listeners[0].question(asked, self._write)
            return
        # Its words may be about any of them.
        for listener in listeners:
            listener.turn_down(Incoming(method=asked.method), NOT_WHOSE)
        self._write(messages.answer_to(asked))

    def _deliver(self, message_id: int | str | None, reply: Reply) -> None:
        if message_id in self._waiting and not (answer := self._waiting[message_id][1]).done():
            answer.set_result(reply)

    async def _read_errors(self) -> None:
        """Unread, a full pipe would stall the server."""
        assert self._process.stderr is not None
        while chunk := await self._process.stderr.read(2**16):
            self._last_words = (self._last_words + chunk)[-4096:]


def _may_ask(message: Outgoing) -> bool:
    return message.listener is not None and message.listener.may_be_asked
