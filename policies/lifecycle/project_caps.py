"""Daily caps on a whole project. It is counted only while it has one."""

from decimal import Decimal

from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.lifecycle.budgets import has_no_room
from policies.state.calls import CallRecord
from policies.state.facts import Facts
from policies.state.usage import DAY
from policies.values.envelope import Envelope, Status, answer

_ALL = "all"


def refuse(facts: Facts, tool: Tool, policy: Policy) -> Envelope | None:
    usage, caps = facts.project_usage, policy.project
    if usage is None:
        return None
    usage.turn_to(facts.now)
    calls, cost = caps.max_calls_per_day, caps.max_cost_usd_per_day
    spent = usage.day_spend.get(_ALL, Decimal(0))
    if calls is not None and usage.day_calls.get(_ALL, 0) >= calls:
        cap = f"{calls} calls"
    elif cost is not None and has_no_room(cost, spent, tool.cost_usd):
        cap = f"{cost:f} USD"
    else:
        return None
    return answer(
        Status.LIMIT_EXCEEDED,
        f"This project has reached its cap of {cap} a day.",
        "Do not send this call again before midnight UTC, in this or another run. Tell the user "
        "what is left undone, and that an administrator can raise the cap.",
    )


def count_call(facts: Facts, call: CallRecord) -> None:
    if facts.project_usage is not None:
        count(facts, calls=1, cost_usd=call.cost_usd)
        call.capped_on = facts.project_usage.day


def give_back(facts: Facts, call: CallRecord) -> None:
    if facts.project_usage is not None and call.capped_on == int(facts.now // DAY):
        count(facts, calls=-1, cost_usd=-call.cost_usd)
        call.capped_on = None


def count(facts: Facts, *, calls: int, cost_usd: Decimal) -> None:
    if (usage := facts.project_usage) is not None:
        usage.turn_to(facts.now)
        usage.day_calls[_ALL] = usage.day_calls.get(_ALL, 0) + calls
        usage.day_spend[_ALL] = usage.day_spend.get(_ALL, Decimal(0)) + cost_usd
