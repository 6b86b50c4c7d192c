"""Whether the tool, or the amount, needs a person."""

from policies.checks.verdicts import ALLOW, Candidate, Hold, Verdict
from policies.config.tiers import Tier
from policies.state.facts import Facts

APPROVAL_HOLD = "approval"


def approval(facts: Facts, call: Candidate) -> Verdict:
    tool, rules, amount = call.tool, call.rules, call.record.amount
    # A spend rule on a tool of another tier would otherwise be ignored in silence.
    by_spend = tool.spend and tool.tier is not Tier.FINANCIAL and tool.overrides.approval is None
    if rules.approval == "never" and not by_spend:
        return ALLOW
    if rules.approval == "always":
        return Hold(APPROVAL_HOLD, f"Every call to {tool.name} needs approval.")
    if tool.spend is None or amount is None:
        return Hold(APPROVAL_HOLD, f"{tool.name} has no spend rule, so every call needs approval.")
    threshold = tool.spend.approve_above
    if threshold is not None and amount > threshold:
        reason = f"The amount, {amount:f}, is above the {threshold:f} that needs no approval."
        return Hold(APPROVAL_HOLD, reason)
    return ALLOW
