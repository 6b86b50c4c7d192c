"""Noticing that an agent is suddenly calling or spending far more than it usually does."""

from decimal import Decimal

from policies.config.policy import Policy
from policies.state.facts import Facts
from policies.state.notices import Notice, Topic
from policies.values.money import cost_text

_PERIOD = 300
_QUIET_AFTER_NOTICE = 3600
# How much of the usual level the latest period makes up.
_WEIGHT = 0.2


def note_activity(facts: Facts, agent: str, policy: Policy, calls: int, cost_usd: Decimal) -> None:
    pace, rules = facts.usage.pace, policy.surges
    if (period := int(facts.now // _PERIOD)) != pace.period:
        # Idle periods are left out, or every morning would be a surge.
        if pace.period:
            weight = _WEIGHT if pace.has_usual else 1
            pace.usual_calls += weight * (pace.calls - pace.usual_calls)
            pace.usual_cost += weight * (pace.cost - pace.usual_cost)
            pace.has_usual = True
        pace.period, pace.calls, pace.cost = period, 0, 0
    pace.calls += calls
    pace.cost += float(cost_usd)
    if not pace.has_usual or facts.now < pace.noticed_at + _QUIET_AFTER_NOTICE:
        return
    for measure, value, usual, least in (
        ("calls", pace.calls, pace.usual_calls, rules.min_calls),
        ("cost_usd", pace.cost, pace.usual_cost, rules.min_cost_usd),
    ):
        if value >= least and value > rules.factor * usual:
            pace.noticed_at = facts.now
            value, usual = round(value, 2), round(usual, 2)
            now, before = f"{value:g} calls", f"{usual:g}"
            if measure == "cost_usd":
                now, before = cost_text(value), cost_text(usual)
            summary = f"{agent} is at {now} in five minutes, against a usual {before}."
            data = {"agent": agent, "measure": measure, "value": value, "usual": usual}
            facts.notify(Notice(facts.run.project, Topic.AGENT_SURGE, summary, data))
            return
