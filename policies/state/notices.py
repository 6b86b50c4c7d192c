"""What people are told of unasked. A notice names a call, and never quotes its arguments."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct

from policies.config.tools import Tool
from policies.state.calls import CallRecord
from policies.state.escalations import EscalationKind
from policies.state.runs import Run
from policies.values.json_values import encode_json


class Topic(StrEnum):
    ESCALATION_OPENED = "escalation.opened"
    ESCALATION_VOTED = "escalation.voted"
    ESCALATION_DECIDED = "escalation.decided"
    ESCALATION_EXPIRING = "escalation.expiring"
    APPROVED_CALL_FAILED = "escalation.call_failed"
    RESOLUTION_CONTRADICTED = "escalation.contradicted"
    BUDGET_WARNING = "run.budget_warning"
    RUN_PAUSED = "run.paused"
    AGENT_SURGE = "agent.surge"
    TOOL_DRIFTED = "tool.drifted"


# Every webhook gets these two, whatever topics it chose.
DIGEST, TEST = "webhook.digest", "webhook.test"


class Notice(Struct, frozen=True):
    project: str
    topic: Topic
    # One sentence for a person.
    summary: str
    data: dict[str, Any]

    def as_event(self, now: float) -> str:
        """In the shape that Standard Webhooks recommends."""
        data = {"project": self.project, "summary": self.summary, **self.data}
        at = datetime.fromtimestamp(now, UTC)
        return encode_json({"type": self.topic, "timestamp": at, "data": data}).decode()


_OPENED = {
    EscalationKind.APPROVAL: "{call} waits for approval.",
    EscalationKind.LOOP: "{call} is held as a loop.",
    EscalationKind.OUTCOME_UNKNOWN: "{call} may or may not have taken effect, and needs checking.",
}
_OF_A_CALL = {
    Topic.ESCALATION_VOTED: "{call} has been approved by {voter}, and needs more approvals.",
    Topic.ESCALATION_DECIDED: "{call} was {state} by {by}.",
    Topic.ESCALATION_EXPIRING: "{call} will be denied within an hour unless someone decides.",
    Topic.APPROVED_CALL_FAILED: "{call} was approved, and then failed without effect ({status}).",
    Topic.RESOLUTION_CONTRADICTED: "{call} was resolved wrongly, as its tool has since shown.",
}


def about_call(topic: Topic, call: CallRecord) -> Notice:
    escalation, status = call.escalation, call.envelope().status
    assert escalation is not None
    money = None if call.amount_is_secret else call.money
    named = f"A call by {call.agent} to {call.tool}" + (f" for {money}" if money else "")
    template = _OF_A_CALL.get(topic) or _OPENED[escalation.kind]
    return Notice(
        call.project,
        topic,
        template.format(
            call=named,
            state=escalation.state,
            by=escalation.decided_by,
            status=status,
            voter=escalation.votes[-1].by if escalation.votes else None,
        ),
        {
            "escalation_id": escalation.id,
            "kind": escalation.kind,
            "state": escalation.state,
            "decided_by": escalation.decided_by,
            "call_id": call.id,
            "run_id": call.run_id,
            "agent": call.agent,
            "tool": call.tool,
            "tier": call.tier,
            "amount": money and money.amount,
            "currency": call.currency,
            "rules": call.rules,
            "groups": escalation.groups,
        },
    )


def about_run(topic: Topic, run: Run, what: str, **data: Any) -> Notice:
    summary = f"The run {run.id} of {run.agent} {what}"
    return Notice(run.project, topic, summary, {"run_id": run.id, "agent": run.agent, **data})


def about_drift(project: str, tool: Tool, *, quarantined: bool) -> Notice:
    then = (
        "It is quarantined until an admin accepts that." if quarantined else "It is still in use."
    )
    summary = f"The server of {tool.name} has changed it since it was imported. {then}"
    data = {"tool": tool.name, "tier": tool.tier, "quarantined": quarantined}
    return Notice(project, Topic.TOOL_DRIFTED, summary, data)
