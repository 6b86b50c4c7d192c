"""Everything that can be known about a call without the ledger."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gateway.calls.lookups import Lookups
from gateway.calls.questions import Question
from gateway.ledger.keys import LedgerKey
from gateway.upstreams.callers import Caller
from gateway.upstreams.mcp.messages import OnProgress
from gateway.upstreams.oauth.accounts import Accounts
from gateway.upstreams.sending import Request, request_for
from policies.access import screening
from policies.access.principals import Principal
from policies.config.tools import Tool
from policies.lifecycle.erasing import with_erased_forms
from policies.lifecycle.runs.run_control import run_of
from policies.lifecycle.settlement import verdict_of
from policies.loops.actions import Action, describe_action
from policies.preparation.drafts import Draft
from policies.replies import faults
from policies.state.calls import Call
from policies.state.hooks import Hook
from policies.values.clipping import clip_json
from policies.values.envelope import Envelope
from policies.values.errors import Invalid
from policies.values.fingerprints import fingerprint
from policies.values.json_values import encode_json
from policies.values.names import is_simple_name, quoted
from policies.values.redaction import masked
from tool_registry.catalog import Catalog, RegisteredTool
from tool_registry.upstreams.remotes import is_personal

# Of each text in a hook call that is held, since a person has to see what they decide on.
_KEPT_IF_HELD = 100_000


class CallRequest(Struct, frozen=True, kw_only=True):
    """What a door has read from its caller."""

    tool: str
    arguments: dict[str, Any]
    # The JSON that the arguments were read from.
    sources: tuple[bytes, ...] = ()
    run_id: str | None = None
    key: str | None = None
    note: str | None = None
    wait_seconds: float = 0
    # The caller's `traceparent` and `tracestate`.
    trace: dict[str, str] | None = None
    over_mcp: bool = False
    hook: Hook | None = None
    # Hears the upstream's reports of progress, as (progress, total, message). It must not block.
    on_progress: OnProgress | None = None
    # How its client can put a tool's question to its user, and who hears of one at once.
    question_modes: tuple[str, ...] = ()
    on_question: Callable[[Question], None] | None = None
    # As in `McpRequest`.
    answers: dict[str, Any] | None = None
    # Its door awaits it in uvicorn's own task, so it needs none of its own.
    outlives_a_hang_up: bool = False
    has_hung_up: Callable[[], Awaitable[bool]] | None = None


class Prepared(Struct):
    call: Call
    tool: RegisteredTool | None
    request: Request | None


@dataclass(frozen=True)
class Preparer:
    lookups: Lookups
    accounts: Accounts
    lease_seconds: float
    key: LedgerKey
    hook_text_characters: int

    async def prepare(
        self, call_id: str, caller: Principal, asked: CallRequest, catalog: Catalog
    ) -> Prepared:
        prepared = await self._prepare(call_id, caller, asked, catalog)
        if asked.hook is not None:
            whole, most = prepared.call.arguments, self.hook_text_characters
            prepared.call = replace(
                prepared.call,
                arguments=clip_json(whole, most),
                arguments_if_held=clip_json(whole, max(most, _KEPT_IF_HELD)),
            )
        if catalog.has_erased:
            prepared.call = with_erased_forms(prepared.call, self.key.for_digests)
        return prepared

    async def _prepare(
        self, call_id: str, caller: Principal, asked: CallRequest, catalog: Catalog
    ) -> Prepared:
        def served(tool: RegisteredTool) -> bool:
            # An MCP client has no way to run a tool and report back.
            return not (asked.over_mcp and tool.rules.local)

        run_id, tool = run_of(caller, asked.run_id), catalog.tools.get(asked.tool)
        own = {"key": asked.key, "note": asked.note, "lease_seconds": self.lease_seconds}
        if catalog.needs_newer_gateway(asked.tool) or (asked.hook and catalog.policy_is_unreadable):
            return refused(call_id, caller, run_id, asked, screening.unreadable_tool(asked.tool))
        if asked.hook is not None:
            rules, tool = catalog.hooked(asked.tool, asked.arguments), None
        elif tool is not None and served(tool):
            rules = tool.rules
        else:
            usable = (each.name for each in catalog.usable_by(caller) if served(each))
            refusal = screening.unknown_tool(asked.tool, usable)
            return refused(call_id, caller, run_id, asked, refusal)
        given = (asked.arguments, catalog.policy, asked.sources, self.key.for_digests, asked.hook)
        draft = Draft(call_id, caller, run_id, rules, *given)
        draft.meaning.sealed = catalog.seals(rules)
        if self.key.is_lost and rules.limits:
            # Its totals cannot be found, and would start again from nothing.
            draft.fail(screening.key_is_lost(rules.name))
        if tool and tool.remote and is_personal(tool.remote) and draft.refusal is None:
            # Before it is judged, or a person might approve a call that cannot be made.
            person = Caller(caller.project, caller.sub, caller.on_behalf_of)
            if not await self.accounts.is_connected(tool.remote, person):
                link = self.accounts.connect_url(tool.remote, person)
                draft.fail(verdict_of(faults.no_account(tool.name, link)))
        if rules.lookups:
            await self.lookups.make(draft, catalog)
        call, request = draft.finish(**own, question_modes=asked.question_modes), None
        try:
            if tool and call.refusal is None and call.meaning.failure is None:
                request = request_for(
                    tool,
                    draft.to_send,
                    writes=draft.tool.writes,
                    is_heard=True,
                    on_progress=asked.on_progress,
                    answers=asked.answers,
                )
        except Invalid as problem:
            said = masked(str(problem), call.meaning.secrets) or ""
            call = replace(call, refusal=screening.invalid_arguments(rules.name, said))
        return Prepared(call, tool, request)


def refused(
    call_id: str, caller: Principal, run_id: str, asked: CallRequest, refusal: Envelope
) -> Prepared:
    call = Call(
        id=call_id,
        caller=caller,
        run_id=run_id,
        tool_name=asked.tool if is_simple_name(asked.tool) else quoted(asked.tool),
        tool=None,
        arguments=encode_json(asked.arguments).decode(),
        fingerprint=fingerprint(asked.tool, asked.arguments),
        key=asked.key,
        note=asked.note,
        refusal=refusal,
        hook=asked.hook,
    )
    return Prepared(call, None, None)


def action_of(tool: Tool, arguments: dict[str, Any], person: str | None) -> Action:
    return describe_action(tool, arguments, fingerprint(tool.name, arguments), person)
