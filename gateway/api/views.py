"""The shapes that the API answers with."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import asdict

from gateway.ledger.reads.reader import StoredCall, StoredEscalation
from policies.checks.limits import REPEATABLE_SCOPE, TOOL_SCOPE
from policies.config.tiers import Tier
from policies.state.calls import CallState, ShadowStop
from policies.state.escalations import EscalationKind, EscalationState
from policies.values.envelope import Envelope
from policies.values.findings import Loop


def moment(epoch: float) -> datetime:
    return datetime.fromtimestamp(epoch, UTC)


def maybe_moment(epoch: float | None) -> datetime | None:
    return None if epoch is None else moment(epoch)


class CallCounts(Struct):
    """By tier, and by tool for those with limits of their own."""

    tiers: dict[str, int]
    tools: dict[str, int]

    @classmethod
    def of(cls, by_scope: dict[str, int]) -> "CallCounts":
        counts = cls({}, {})
        for scope, count in by_scope.items():
            if scope.startswith(REPEATABLE_SCOPE):
                continue
            group = counts.tools if scope.startswith(TOOL_SCOPE) else counts.tiers
            group[scope.removeprefix(TOOL_SCOPE)] = count
        return counts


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
    currency: str | None
    # The amount as people read it.
    money: str | None
    labels: dict[str, str]
    lookups: dict[str, Any]
    note: str | None
    created_at: datetime
    rules: tuple[str, ...]

    @classmethod
    def fields_of(cls, call: StoredCall, *, with_lookups: bool = True) -> dict[str, Any]:
        """Without lookups, whatever may have come from one is left out too."""
        record = call.record
        hidden = record.has_lookups and not with_lookups
        money = None if hidden and record.amount_is_looked_up else record.money
        return {
            "call_id": record.id,
            "index": record.index,
            "agent": record.agent,
            "on_behalf_of": record.on_behalf_of,
            "tool": record.tool,
            "tool_version": record.tool_version,
            "tier": record.tier,
            "arguments": Raw(call.arguments),
            "amount": money.amount if money else None,
            "currency": None if hidden else record.currency,
            "money": str(money) if money and not hidden else None,
            "labels": {} if hidden else record.labels,
            "lookups": {} if hidden else call.lookups,
            "rules": record.rules,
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
    currency: str | None
    # The amount as people read it.
    money: str | None
    labels: dict[str, str]
    lookups: dict[str, Any]
    note: str | None
    created_at: datetime
    # What would have stopped it, had the policy been enforced.
    shadow: tuple[ShadowStop, ...]

    @classmethod
    def of(cls, call: StoredCall, *, with_lookups: bool = True) -> "CallView":
        # Unlike its envelope, this shows a low loop too.
        recorded: dict[str, Any] = {"loop": call.record.loop, "shadow": call.record.shadow}
        asked = CallSummary.fields_of(call, with_lookups=with_lookups)
        return cls(**asdict(call.envelope()) | asked | recorded)


class EscalationView(Struct, kw_only=True):
    id: str
    kind: EscalationKind
    state: EscalationState
    run_id: str
    call_id: str
    call: CallSummary
    reason: str
    loop: Loop | None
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
            loop=record.loop if escalation.kind is EscalationKind.LOOP else None,
            created_at=moment(escalation.created_at),
            expires_at=maybe_moment(escalation.expires_at),
            decided_by=escalation.decided_by,
            decided_at=maybe_moment(escalation.decided_at),
            decision_reason=escalation.decision_reason,
            outcome=stored.call.envelope() if answered else None,
        )
