"""Taking a coding agent's event to the ledger."""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from gateway.auth.tokens import Credential
from gateway.calls.ids import new_id
from gateway.calls.preparation import CallRequest
from gateway.hooks.events import Batch, Event, Moment, Prompt, ToolUse
from gateway.hooks.programs import PROGRAMS
from gateway.ledger.errors import StaleCatalog
from gateway.services import Services
from gateway.telemetry.answers import account
from policies.access.principals import Role
from policies.config.coding_tools import simple_name
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.lifecycle.runs import sessions
from policies.lifecycle.runs.run_control import run_of
from policies.lifecycle.runs.sessions import Ending
from policies.preparation.drafts import Draft
from policies.replies.local_results import LocalResult
from policies.state.books import Step
from policies.state.facts import Facts
from policies.state.hooks import Hook
from policies.values.clipping import clip_json
from policies.values.documents import parse
from policies.values.envelope import Envelope
from policies.values.errors import Refused
from policies.values.names import check_run_id
from tool_registry.catalog import Catalog

_Decide = Callable[[Facts], Envelope | None]
# How Claude Code begins the answer to a call that failed its own checks.
_REJECTED, _CANCELLED = "<tool_use_error>", "<tool_use_error>Cancelled"
_MOST_OF_A_BATCH = 100
# Calls that this process has settled, whose batch then needs no step.
_settled: LRUCache[tuple[str, str, str], bool] = LRUCache(10_000)


class Options(Struct, frozen=True, kw_only=True):
    wait_seconds: float
    fails_open: bool
    # What the agent calls this gateway's `/mcp`, unless that name has "tiergate" in it.
    mcp_server: str | None
    has_hung_up: Callable[[], Awaitable[bool]]


class Session:
    def __init__(
        self,
        services: Services,
        credential: Credential,
        program: str,
        event: dict[str, Any],
        options: Options,
    ) -> None:
        self._services, self._credential, self._options = services, credential, options
        self._caller, self._event, self._program = credential.principal, event, PROGRAMS[program]
        self._caller.require(Role.AGENT)
        given = parse(event, Event)
        self._id = check_run_id(given.session_id, "`session_id`")
        self._hook = Hook(program=program, cwd=given.cwd or "", sub_agent=given.agent_id or None)

    async def take(self, moment: Moment, size: int) -> Envelope | None:
        """What the agent has to hear, if anything."""
        if moment is Moment.BEFORE:
            return await self._before(self._request(parse(self._event, ToolUse)))
        if moment is Moment.AFTER:
            return await self._after(parse(self._event, ToolUse), size)
        if moment is Moment.BATCH:
            uses = parse(self._event, Batch).tool_calls[:_MOST_OF_A_BATCH]
            heard = [each for each in await asyncio.gather(*map(self._listed, uses)) if each]
            return max(heard, key=lambda each: (each.terminate, bool(each.loop)), default=None)
        if moment is Moment.SUB_AGENT_END:
            end = partial(sessions.end_sub_agent, sub_agent=self._hook.sub_agent)
            return await self._submit(lambda _: end)
        if not parse(self._event, Prompt).is_a_persons:
            return None
        start = partial(sessions.start_task, caller=self._caller)
        return await self._submit(lambda catalog: partial(start, policy=catalog.policy))

    async def _before(self, asked: CallRequest) -> Envelope | None:
        own, registry = self._name_in_our_mcp(asked.tool), self._services.registry
        if own is not None and (await registry.current(self._caller.project)).serves(own):
            return await self._submit(
                lambda _: partial(sessions.refuse_if_stopped, tool=own), asked
            )
        return await self._services.calls.call(self._credential, asked)

    async def _after(self, use: ToolUse, size: int) -> Envelope | None:
        asked, reported = self._request(use), self._program.result_of(use)

        def finish(catalog: Catalog) -> _Decide:
            ending = self._ending(catalog.hooked(asked.tool, asked.arguments), asked, reported)
            return partial(sessions.finish, ending=ending, policy=catalog.policy)

        envelope = await self._submit(finish, asked, size)
        _settled[self._caller.project, self._caller.sub, asked.key or ""] = True
        return envelope

    async def _listed(self, entry: Any) -> Envelope | None:
        """One call of a batch. A model's malformed call may be listed in any shape."""
        with suppress(Refused):
            asked = self._request(use := parse(entry, ToolUse))
            if not _settled.pop((self._caller.project, self._caller.sub, asked.key or ""), False):
                return await self._submit(partial(self._unreported, use, asked), asked)
        return None

    def _unreported(self, use: ToolUse, asked: CallRequest, catalog: Catalog) -> _Decide:
        said, policy = use.tool_response or "", catalog.policy
        reported = LocalResult(error=said, executed=False)
        tool = catalog.hooked(asked.tool, asked.arguments)
        if not str(said).startswith(_REJECTED) or said.startswith(_CANCELLED):
            ending = self._ending(tool, asked, reported)
            return partial(sessions.finish_unreported, ending=ending, policy=policy)
        tool = sessions.as_rejected(tool)
        ending, run_id = self._ending(tool, asked, reported), run_of(self._caller, self._id)
        draft = Draft(
            new_id("call"), self._caller, run_id, tool, asked.arguments, policy, hook=asked.hook
        )
        call = draft.finish(key=asked.key)
        call = replace(call, arguments=clip_json(call.arguments, ending.kept))
        return partial(sessions.note_rejected, call=call, ending=ending, policy=policy)

    def _request(self, use: ToolUse) -> CallRequest:
        tool, arguments = simple_name(use.tool_name), use.tool_input or {}
        hook = replace(
            self._hook, use_id=use.tool_use_id, fails_silently=tool in self._program.fail_silently
        )
        if tool == "run_shell_command" and isinstance(folder := arguments.get("dir_path"), str):
            hook = replace(hook, cwd=posixpath.join(hook.cwd, folder[:4096]), folder=hook.cwd)
        return CallRequest(
            tool=tool,
            arguments=arguments,
            run_id=self._id,
            key=sessions.key_of(run_of(self._caller, self._id), tool, arguments, hook),
            hook=hook,
            wait_seconds=self._options.wait_seconds,
            has_hung_up=self._options.has_hung_up,
        )

    def _ending(self, tool: Tool, asked: CallRequest, reported: LocalResult) -> Ending:
        return Ending(tool, asked.arguments, reported, self._services.settings.hook_text_characters)

    def _name_in_our_mcp(self, tool: str) -> str | None:
        """From `mcp__tiergate__refund`, or Gemini CLI's `mcp_tiergate_refund`."""
        if not tool.startswith("mcp_"):
            return None
        rest, given = tool[4:].lstrip("_"), simple_name(self._options.mcp_server or "")
        if given and rest.startswith(f"{given}_"):
            return rest.removeprefix(given).lstrip("_")
        server, _, name = rest.partition("__" if tool.startswith("mcp__") else "_")
        return name if "tiergate" in server.lower() else None

    async def _submit(
        self, decider: Callable[[Catalog], _Decide], asked: CallRequest | None = None, size: int = 0
    ) -> Envelope | None:
        caller, registry = self._caller, self._services.registry
        catalog = await registry.cached(caller.project)
        while True:
            self._credential.check_not_revoked(catalog.revocations)
            step = Step(
                project=caller.project,
                agent=caller.sub,
                run_id=run_of(caller, self._id),
                decide=partial(self._if_its_own, decider(catalog)),
                key=asked.key if asked else None,
                tool=asked.tool if asked else None,
                revision=catalog.revision,
                capped=catalog.policy.caps_project,
                size=size,
            )
            try:
                envelope, tier = await self._services.ledger.submit(step)
            except StaleCatalog as stale:
                catalog = await registry.at_least(caller.project, stale.revision)
                continue
            if envelope is not None:
                account(
                    envelope, project=caller.project, agent=caller.sub, tool=step.tool, tier=tier
                )
            return envelope

    def _if_its_own(self, decide: _Decide, facts: Facts) -> tuple[Envelope | None, Tier | None]:
        envelope = decide(facts) if sessions.join(facts, self._caller, self._hook) else None
        return envelope, facts.keyed.tier if facts.keyed else None
