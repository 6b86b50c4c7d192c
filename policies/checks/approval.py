"""Whether the tool, or the amount, needs a person."""

from policies.checks.verdicts import ALLOW, Candidate, Hold, Verdict
from policies.config.tiers import Approval, Tier, TierRules
from policies.config.tools import Tool
from policies.state.facts import Facts
from policies.values.money import money_text

APPROVAL_HOLD = "approval"


def approval(facts: Facts, call: Candidate) -> Verdict:
    return Hold(APPROVAL_HOLD, reason, grantable=True) if (reason := _reason(call)) else ALLOW


def approval_in_force(tool: Tool, rules: TierRules) -> Approval:
    """What its setting comes to, given its `spend`."""
    # A spend rule on a tool of another tier would otherwise be ignored in silence.
    by_spend = tool.spend and tool.tier is not Tier.FINANCIAL and tool.overrides.approval is None
    if rules.approval == "never" and not by_spend:
        return "never"
    if rules.approval == "always" or tool.spend is None:
        return "always"
    return "never" if tool.spend.approve_above is None else "by_amount"


def _reason(call: Candidate) -> str | None:
    tool, rules, money = call.tool, call.rules, call.record.money
    if approval_in_force(tool, rules) == "never":
        return None
    if rules.approval == "always":
        return f"Every call to {tool.name} needs approval."
    if tool.spend is None:
        return f"{tool.name} has no spend rule, so every call needs approval."
    # `spend` holds a call whose amount is not known.
    if money is None or tool.spend.approve_above is None:
        return None
    if (threshold := money.bound(tool.spend.approve_above)) is None:
        return "Every amount in this currency needs approval."
    if money.whole <= threshold:
        return None
    amount = "The amount" if call.record.amount_is_looked_up else f"The amount, {money},"
    most = money_text(threshold, money.currency)
    return f"{amount} is above the {most} that needs no approval."
