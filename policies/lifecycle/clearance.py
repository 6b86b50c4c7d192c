"""The last checks before a call runs: caps, call limits and the need for approval."""

from policies.config.policy import Policy
from policies.config.tiers import Tier, TierRules
from policies.config.tools import Tool
from policies.lifecycle import limits, transitions
from policies.lifecycle.duplicates import guards_twins
from policies.lifecycle.spend import refuse_overspend
from policies.lifecycle.stops import shadow
from policies.state.calls import CallRecord, Decision
from policies.state.escalations import Hold
from policies.state.facts import Facts
from policies.values.envelope import Envelope, Status

APPROVAL_HOLD = "approval"


def find_obstacles(
    facts: Facts, call: CallRecord, tool: Tool, rules: TierRules, policy: Policy
) -> Envelope | list[Hold]:
    """A refusal, or else every hold at once, so that a person is asked only once."""
    if cap := refuse_overspend(facts, call, tool.spend) or limits.refuse_over_day(
        facts, tool, rules
    ):
        return cap
    found = limits.check_run_limits(facts, call, tool, rules)
    if found is not None and policy.shadow:
        if isinstance(found, Hold):
            shadow(facts, call, Status.PENDING_APPROVAL, found.reason)
        else:
            shadow(facts, call, found.status, found.message or "")
        found = None
    if isinstance(found, Envelope):
        return found
    holds = (found, _approval_hold(call, tool, rules))
    return [hold for hold in holds if hold is not None and hold.code not in call.waived]


def hold_or_start(
    facts: Facts,
    call: CallRecord,
    tool: Tool,
    rules: TierRules,
    holds: list[Hold],
    sender: str,
    lease_seconds: float,
) -> Decision:
    call.tool_version, call.timeout_seconds = tool.version, rules.timeout_seconds
    call.exclusive = guards_twins(tool, rules)
    call.idempotent, call.keyed, call.local = tool.idempotent, tool.keyed, tool.local
    limits.charge(facts, call, limits.scopes_of(tool), tool.cost_usd)
    if holds:
        return transitions.hold(facts, call, holds)
    return transitions.start(facts, call, sender, lease_seconds)


def _approval_hold(call: CallRecord, tool: Tool, rules: TierRules) -> Hold | None:
    # A spend rule on a tool of another tier would otherwise be ignored in silence.
    by_spend = tool.spend and tool.tier is not Tier.FINANCIAL and tool.overrides.approval is None
    if rules.approval == "never" and not by_spend:
        return None
    if rules.approval == "always":
        return Hold(APPROVAL_HOLD, f"Every call to {tool.name} needs approval.")
    if tool.spend is None or call.amount is None:
        return Hold(APPROVAL_HOLD, f"{tool.name} has no spend rule, so every call needs approval.")
    threshold = tool.spend.approve_above
    if threshold is not None and call.amount > threshold:
        reason = f"The amount, {call.amount:f}, is above the {threshold:f} that needs no approval."
        return Hold(APPROVAL_HOLD, reason)
    return None
