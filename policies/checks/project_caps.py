"""Daily caps on a whole project. It is counted only while it has one."""

from decimal import Decimal

from policies.checks.budget import has_no_room
from policies.checks.verdicts import ALLOW, Candidate, Refuse, Verdict
from policies.state.facts import Facts
from policies.state.stops import StopKind
from policies.values.envelope import Status, answer
from policies.values.money import cost_text

# The one scope in a project's counters.
ALL = "all"


def project_caps(facts: Facts, call: Candidate) -> Verdict:
    if (usage := facts.project_usage) is None:
        return ALLOW
    calls, cost = call.policy.project.max_calls_per_day, call.policy.project.max_cost_usd_per_day
    spent = usage.day_spend.get(ALL, Decimal(0))
    if calls is not None and usage.day_calls.get(ALL, 0) >= calls:
        cap = f"{calls} calls"
    elif cost is not None and has_no_room(cost, spent, call.tool.cost_usd):
        cap = cost_text(cost)
    else:
        return ALLOW
    message = f"This project has reached its cap of {cap} a day."
    advice = (
        "Do not send this call again before midnight UTC, in this or another run. Tell the user "
        "what is left undone, and that an administrator can raise the cap."
    )
    return Refuse(answer(Status.LIMIT_EXCEEDED, message, advice), stop=StopKind.PROJECT_CAP)
