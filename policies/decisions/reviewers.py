"""Who may decide about a call, and whether a decision could still come to anything."""

from policies.access.principals import Principal, Role
from policies.config.tools import Tool
from policies.state.calls import CallRecord
from policies.state.escalations import Escalation
from policies.values.errors import Forbidden


def why_not_reviewer(call: CallRecord, person: Principal) -> str | None:
    groups = call.escalation.groups if call.escalation else None
    if Role.APPROVER not in person.roles:
        return "Deciding needs the approver role"
    if person.is_party_to(call.agent, call.on_behalf_of, *call.aliases):
        return "This call was made by you or on your behalf; someone else must decide"
    if not person.may_rule_on(call.tier, call.tool):
        return f"Your token's tiers and tools do not cover {call.tool} in the {call.tier} tier"
    if groups is not None and set(groups).isdisjoint(person.groups):
        return f"Only a member of {' or '.join(groups)} may decide this call"
    return None


def check_reviewer(call: CallRecord, person: Principal) -> None:
    if reason := why_not_reviewer(call, person):
        raise Forbidden(reason)


def has_voted(escalation: Escalation, person: Principal) -> bool:
    return any(person.is_party_to(*vote.names) for vote in escalation.votes)


def why_void(call: CallRecord, tool: Tool | None) -> str | None:
    """Where it is known beforehand that an approval or a retry would be void."""
    if tool is None:
        return f"{call.tool} has been removed since this call was held"
    if tool.digest != call.tool_digest:
        return f"{call.tool} has changed in what it does or spends since this call was held"
    return None
