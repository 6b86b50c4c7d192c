"""What expressions see of a call that is stored."""

from typing import Any

from policies.config.tools import Tool
from policies.expressions.scope import Scope
from policies.preparation.amounts import money_variable
from policies.preparation.fills import with_fills
from policies.state.calls import CallRecord
from policies.state.meanings import Context


def scope_of(call: CallRecord, tool: Tool, arguments: dict[str, Any], context: Context) -> Scope:
    """As it was when the call was sent, so nothing is looked up again."""
    return Scope(
        args=with_fills(arguments, context.fills),
        tool={"name": tool.name, "tier": tool.tier},
        caller={"sub": call.agent, "on_behalf_of": call.on_behalf_of, "groups": call.groups},
        call={"id": call.id, "cwd": call.hook and call.hook.cwd},
        run={"id": call.run_id},
        lookups=context.lookups,
        labels=call.labels | context.secret_labels,
        money=money_variable(call.money) if call.money else {},
    )
