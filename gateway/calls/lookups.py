"""The reads that the gateway makes for a call. They pass no check, and no run counts them."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf
from typing import Any

from gateway.calls.execution import Executor
from gateway.calls.ids import new_id
from gateway.calls.leases import Lease
from gateway.ledger.ledger import Ledger
from gateway.upstreams.sending import request_for
from policies.config.project import why_not_a_lookup
from policies.config.tiers import Tier
from policies.preparation.drafts import Draft
from policies.replies import lookups
from policies.replies.lookups import NoAnswer
from policies.state.calls import Send
from policies.values.envelope import Status
from policies.values.errors import Invalid
from tool_registry.catalog import Catalog
from tool_registry.mcp_upstream import McpUpstream


@dataclass(frozen=True)
class Lookups:
    ledger: Ledger
    executor: Executor

    async def make(self, draft: Draft, catalog: Catalog) -> None:
        for name, lookup, arguments in draft.lookups():
            try:
                draft.found(name, await self.read(draft, catalog, lookup.tool, arguments))
            except NoAnswer as failure:
                draft.fail(lookups.not_sent(name, failure))

    async def read(
        self, draft: Draft, catalog: Catalog, name: str, arguments: dict[str, Any]
    ) -> Any:
        """The whole of what the tool answers, or `NoAnswer`."""
        caller, tool = draft.caller.unconfined(), catalog.tools.get(name)
        if catalog.needs_newer_gateway(name):
            raise NoAnswer(Status.UNAVAILABLE)
        if tool is None or why_not_a_lookup(tool.rules):
            raise NoAnswer(Status.TOOL_ERROR)
        read = Draft(draft.call_id, caller, draft.run_id, tool.rules, arguments, catalog.policy)
        call = read.finish()
        if call.refusal or call.meaning.failure or read.tool.tier is not Tier.READ_ONLY:
            raise NoAnswer(Status.INVALID_ARGUMENTS)
        try:
            request = request_for(tool, read.to_send, writes=False)
        except Invalid:
            raise NoAnswer(Status.INVALID_ARGUMENTS) from None
        if await self._is_switched_off(draft, (name, draft.tool.name)):
            raise NoAnswer(Status.DISABLED)
        order = Send(
            *(caller.project, caller.sub, draft.run_id, draft.call_id),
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

    async def _is_switched_off(self, draft: Draft, tools: Collection[str]) -> bool:
        asked = (draft.caller.project, draft.caller.sub, draft.run_id, tools)
        return bool(await self.ledger.fetch("stops_of_lookups", *asked))
