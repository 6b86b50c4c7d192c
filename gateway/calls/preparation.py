"""Everything that can be known about a call without the ledger."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from gateway.upstreams.mcp.messages import OnProgress
from gateway.upstreams.sending import Request, request_for
from policies.access import screening
from policies.access.principals import Principal
from policies.config.tools import Tool
from policies.loops.actions import Action, describe_action
from policies.state.calls import Call
from policies.values.envelope import Envelope
from policies.values.errors import Invalid
from policies.values.fingerprints import fingerprint
from policies.values.json_values import encode_json
from policies.values.money import read_amount
from policies.values.names import IMPLICIT_PREFIX, implicit_run_id, is_simple_name, quoted
from tool_registry.catalog import Catalog, RegisteredTool


class CallRequest(Struct, frozen=True, kw_only=True):
    """What a door has read from its caller."""

    tool: str
    arguments: dict[str, Any]
    run_id: str | None = None
    key: str | None = None
    note: str | None = None
    wait_seconds: float = 0
    # The caller's `traceparent` and `tracestate`.
    trace: dict[str, str] | None = None
    over_mcp: bool = False
    # Hears the upstream's reports of progress, as (progress, total, message). It must not block.
    on_progress: OnProgress | None = None
    has_hung_up: Callable[[], Awaitable[bool]] | None = None


@dataclass(slots=True)
class Prepared:
    call: Call
    tool: RegisteredTool | None
    request: Request | None


def run_of(caller: Principal, asked: str | None) -> str:
    implicit = implicit_run_id(caller.sub)
    run_id = caller.run or asked or implicit
    if run_id.startswith(IMPLICIT_PREFIX) and run_id != implicit:
        raise Invalid(f"Run ids that start with `{IMPLICIT_PREFIX}` are the gateway's own")
    return run_id


def prepare(
    call_id: str, caller: Principal, asked: CallRequest, catalog: Catalog, lease_seconds: float
) -> Prepared:
    def served(tool: RegisteredTool) -> bool:
        # An MCP client has no way to run a tool and report back.
        return not (asked.over_mcp and tool.rules.local)

    tool = catalog.tools.get(asked.tool)
    unreadable = catalog.needs_newer_gateway(asked.tool)
    tool = tool if tool and served(tool) and not unreadable else None
    amount, request = None, None
    refusal: Envelope | None
    if unreadable:
        refusal = screening.unreadable_tool(asked.tool)
    elif tool is None:
        usable = filter(served, catalog.usable_by(caller))
        refusal = screening.unknown_tool(asked.tool, (each.name for each in usable))
    elif not (refusal := screening.refuse_out_of_reach(caller, tool.rules, catalog.policy)):
        try:
            tool.schema.check(asked.arguments)
            if tool.rules.spend is not None:
                amount = read_amount(tool.rules.spend.amount, asked.arguments)
            request = request_for(tool, asked.arguments, asked.on_progress)
        except Invalid as problem:
            refusal = screening.invalid_arguments(tool.name, str(problem))
    twin_print = fingerprint(asked.tool, asked.arguments)
    call = Call(
        id=call_id,
        caller=caller,
        run_id=run_of(caller, asked.run_id),
        tool_name=asked.tool if tool or is_simple_name(asked.tool) else quoted(asked.tool),
        tool=tool.rules if tool else None,
        arguments=encode_json(asked.arguments).decode(),
        fingerprint=twin_print,
        action=describe_action(tool.rules, asked.arguments, twin_print, caller.on_behalf_of)
        if tool
        else None,
        key=asked.key,
        note=asked.note,
        amount=amount,
        refusal=refusal,
        lease_seconds=lease_seconds,
    )
    return Prepared(call, tool, request)


def action_of(tool: Tool, arguments: dict[str, Any], person: str | None) -> Action:
    return describe_action(tool, arguments, fingerprint(tool.name, arguments), person)
