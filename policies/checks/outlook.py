"""When the checks would hold a tool's call for a person, told ahead of any call."""

from msgspec.structs import replace

from policies.checks.approval import approval_in_force
from policies.config.policy import Policy
from policies.config.rules import OF_POLICY
from policies.config.spend import threshold_text
from policies.config.tools import Tool


def when_held(tool: Tool, policy: Policy) -> list[str]:
    """Under the default profile. Loops and near twins, which hold any tool's calls, aside."""
    usual = _by_tier(tool, policy)
    cases = [usual] if usual else []
    enforced = {key: rule for key, rule in tool.rules.items() if rule.mode == "enforce"}
    for key, rule in enforced.items():
        by_rule = f"by the rule {key.removeprefix(OF_POLICY)}"
        if rule.then == "hold":
            cases.append(by_rule)
        elif rule.tier and (case := _by_tier(replace(tool, tier=rule.tier), policy)) != usual:
            cases.append(f"{case or 'not'} if made {rule.tier} {by_rule}")
    if cases == ["always"]:
        return cases
    for key, limit in tool.limits.items():
        if limit.then == "hold" and limit.mode == "enforce":
            cases.append(f"past the limit {key.removeprefix(OF_POLICY)}")
    rules = policy.tier_rules(tool, "default")
    if rules.on_limit == "escalate" and not policy.shadows(tool):
        cases.append(f"past {rules.max_calls_per_run:,} in a run")
    if tool.spend is not None and tool.spend.expressions:
        cases.append("if its amount cannot be worked out")
    return cases


def _by_tier(tool: Tool, policy: Policy) -> str | None:
    approval = approval_in_force(tool, policy.tier_rules(tool, "default"))
    if approval == "by_amount" and tool.spend and (most := tool.spend.approve_above) is not None:
        others = ", or in another currency" if isinstance(most, dict) else ""
        return f"above {threshold_text(most, tool.spend)}{others}"
    return "always" if approval == "always" else None
