"""The shapes that the API answers with."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import asdict

from gateway.ledger.reading import StoredCall, StoredEscalation
from policies.calls import CallState
from policies.envelope import Envelope
from policies.escalations import EscalationKind, EscalationState
from policies.json_values import decode_stored
from policies.runs import Run, RunState
from policies.tiers import Tier


def moment(epoch: float) -> datetime:
    return datetime.fromtimestamp(epoch, UTC)


def maybe_moment(epoch: float | None) -> datetime | None:
    return None if epoch is None else moment(epoch)


def envelope_of(call: StoredCall) -> Envelope:
    envelope = call.record.envelope()
    if call.result is not None and call.record.state is CallState.DONE:
        envelope.result = Raw(call.result)
    return envelope


class CallSummary(Struct, kw_only=True):
    call_id: str
    index: int
    agent: str
    on_behalf_of: str | None
    tool: str
    tool_version: int | None
    tier: Tier | None
    arguments: Any
    amount: Decimal | None
    note: str | None
    created_at: datetime

    @classmethod
    def fields_of(cls, call: StoredCall) -> dict[str, Any]:
        record = call.record
        return {
            "call_id": record.id,
            "index": record.index,
            "agent": record.agent,
            "on_behalf_of": record.on_behalf_of,
            "tool": record.tool,
            "tool_version": record.tool_version,
            "tier": record.tier,
            "arguments": Raw(call.arguments),
            "amount": record.amount,
            "note": record.note,
            "created_at": moment(record.created_at),
        }


class CallView(Envelope, kw_only=True):
    """A call's current envelope, together with what was asked."""

    index: int
    agent: str
    on_behalf_of: str | None
    tool: str
    tool_version: int | None
    tier: Tier | None
    arguments: Any
    amount: Decimal | None
    note: str | None
    created_at: datetime

    @classmethod
    def of(cls, call: StoredCall) -> "CallView":
        return cls(**asdict(envelope_of(call)) | CallSummary.fields_of(call))


class EscalationView(Struct, kw_only=True):
    id: str
    kind: EscalationKind
    state: EscalationState
    run_id: str
    call_id: str
    call: CallSummary
    reason: str
    created_at: datetime
    expires_at: datetime | None
    decided_by: str | None
    decided_at: datetime | None
    decision_reason: str | None
    outcome: Envelope | None

    @classmethod
    def of(cls, stored: StoredEscalation) -> "EscalationView":
        escalation, record = stored.escalation, stored.call.record
        answered = record.state in (CallState.DONE, CallState.OPEN, CallState.UNKNOWN)
        return cls(
            id=escalation.id,
            kind=escalation.kind,
            state=escalation.state,
            run_id=record.run_id,
            call_id=record.id,
            call=CallSummary(**CallSummary.fields_of(stored.call)),
            reason=escalation.reason,
            created_at=moment(escalation.created_at),
            expires_at=maybe_moment(escalation.expires_at),
            decided_by=escalation.decided_by,
            decided_at=maybe_moment(escalation.decided_at),
            decision_reason=escalation.decision_reason,
            outcome=envelope_of(stored.call) if answered else None,
        )


class RunUsage(Struct, kw_only=True):
    calls: int
    # Calls that came while it was paused or stopped.
    turned_away: int
    # By tier, and by tool for those with limits of their own.
    tier_calls: dict[str, int]
    spend: dict[str, Decimal]


class RunView(Struct, kw_only=True):
    id: str
    state: RunState
    reason: str | None
    implicit: bool
    agent: str
    agents: tuple[str, ...]
    profile: str
    goal: str | None
    created_at: datetime
    last_call_at: datetime | None
    usage: RunUsage
    # What it was closed with. Lists leave these out.
    outcome: Any = None
    artifacts: Any = None

    @classmethod
    def of(cls, run: Run, closing: str | None = None) -> "RunView":
        return cls(
            id=run.id,
            state=run.state,
            reason=run.reason,
            implicit=run.implicit,
            agent=run.agent,
            agents=run.agents,
            profile=run.profile,
            goal=run.goal,
            created_at=moment(run.created_at),
            last_call_at=maybe_moment(run.last_call_at),
            usage=RunUsage(
                calls=run.calls,
                turned_away=run.turned_away,
                tier_calls=run.scope_calls,
                spend=run.spend,
            ),
            **decode_stored(closing or "{}"),
        )
