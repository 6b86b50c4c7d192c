"""The reads that the gateway makes for a call. They pass no check, and no run counts them."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from gateway.calls.execution import Executor
from gateway.calls.ids import new_id
from gateway.calls.leases import Lease
from gateway.ledger.ledger import Ledger
from gateway.upstreams.sending import request_for
from policies.access.principals import Principal
from policies.config.project import why_not_a_lookup
from policies.config.tiers import Tier
from policies.preparation.drafts import Draft
from policies.replies import lookups
from policies.replies.lookups import NoAnswer
from policies.state.calls import Send
from policies.values.envelope import Status
from policies.values.errors import Invalid
from tool_registry.catalog import Catalog
from tool_registry.upstreams.mcp_upstream import McpUpstream

# The agent, the run and the tools whose kill switches stop a read, beside the project's.
Stops = tuple[str | None, str | None, Collection[str]]


class Asker(NamedTuple):
    """The call that a read is made for."""

    caller: Principal
    run_id: str
    call_id: str


@dataclass(frozen=True)
class Lookups:
    ledger: Ledger
    executor: Executor

    async def make(self, draft: Draft, catalog: Catalog) -> None:
        asker = Asker(draft.caller, draft.run_id, draft.call_id)
        for name, lookup, arguments in draft.lookups():
            try:
                stops = (draft.caller.sub, draft.run_id, (lookup.tool, draft.tool.name))
                result = await self.read(asker, catalog, lookup.tool, arguments, stops)
                draft.found(name, result, catalog.tools[lookup.tool].rules.redact)
            except NoAnswer as failure:
                draft.fail(lookups.not_sent(name, failure))

    async def read(
        self, asker: Asker, catalog: Catalog, name: str, arguments: dict[str, Any], stops: Stops
    ) -> Any:
        """The whole of what the tool answers, or `NoAnswer`."""
        caller, tool = asker.caller.unconfined(), catalog.tools.get(name)
        if catalog.needs_newer_gateway(name):
            raise NoAnswer(Status.UNAVAILABLE)
        if tool is None or why_not_a_lookup(tool.rules):
            raise NoAnswer(Status.TOOL_ERROR)
        read = Draft(asker.call_id, caller, asker.run_id, tool.rules, arguments, catalog.policy)
        call = read.finish()
        if call.refusal or call.meaning.failure or read.tool.tier is not Tier.READ_ONLY:
            raise NoAnswer(Status.INVALID_ARGUMENTS)
        try:
            request = request_for(tool, read.to_send, writes=False)
        except Invalid:
            raise NoAnswer(Status.INVALID_ARGUMENTS) from None
        if await self.ledger.fetch("stops_of_lookups", caller.project, *stops):
            raise NoAnswer(Status.DISABLED)
        order = Send(
            *(caller.project, caller.sub, asker.run_id, asker.call_id),
            on_behalf_of=caller.on_behalf_of,
            # An upstream that remembers keys must not answer this with an earlier read.
            key=new_id("lookup"),
        )
        rules = catalog.policy.tier_rules(read.tool, "default")
        # A read may be sent by any number of replicas, so its lease never ends.
        report = await self.executor.execute(
            order, read.tool, rules, request, Lease(order.call_id, order.key, inf)
        )
        from_mcp = isinstance(tool.definition.upstream, McpUpstream)
        return lookups.result_of(report.outcome, from_mcp=from_mcp)
