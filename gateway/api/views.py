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
from policies.state.escalations import EscalationKind, EscalationState, votes_lacking
from policies.state.grants import GrantTerms
from policies.state.verifications import Finding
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
    # What its agent asked for, if a person has edited it.
    original_arguments: Any
    amount: Decimal | None
    currency: str | None
    # The amount as people read it.
    money: str | None
    labels: dict[str, str]
    lookups: dict[str, Any]
    note: str | None
    created_at: datetime
    rules: tuple[str, ...]
    # An erasure has taken all or part of what it held.
    erased: bool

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
            "original_arguments": Raw(call.original_arguments or "null"),
            "amount": money.amount if money else None,
            "currency": None if hidden else record.currency,
            "money": str(money) if money and not hidden else None,
            "labels": {} if hidden else record.labels,
            "lookups": {} if hidden else call.lookups,
            "rules": record.rules,
            "erased": record.erased,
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
    # What its agent asked for, if a person has edited it.
    original_arguments: Any
    amount: Decimal | None
    currency: str | None
    # The amount as people read it.
    money: str | None
    labels: dict[str, str]
    lookups: dict[str, Any]
    note: str | None
    created_at: datetime
    erased: bool
    # What would have stopped it, had the policy been enforced.
    shadow: tuple[ShadowStop, ...]
    # The grant that let it through.
    grant_id: str | None

    @classmethod
    def of(cls, call: StoredCall, *, with_lookups: bool = True) -> "CallView":
        # Unlike its envelope, this shows a low loop too.
        recorded: dict[str, Any] = {"loop": call.record.loop, "shadow": call.record.shadow}
        recorded["grant_id"] = call.record.grant_id
        asked = CallSummary.fields_of(call, with_lookups=with_lookups)
        return cls(**asdict(call.envelope()) | asked | recorded)


class VoteView(Struct):
    by: str
    at: datetime
    reason: str | None
    grant: GrantTerms | None


class NeedView(Struct):
    """`group` is null where any approver will do."""

    group: str | None
    count: int
    missing: int


class LookView(Struct):
    at: datetime
    tool: str | None
    finding: Finding
    detail: str | None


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
    rules: tuple[str, ...]
    needs: list[NeedView]
    approvals: list[VoteView]
    revision: int
    grant_id: str | None
    # An earlier call that this one is a near twin of, or is about the same thing as.
    about_call_id: str | None
    # The first and the latest tries of its tool's `verify`.
    checks: list[LookView]
    # What was decided of its outcome has since been shown wrong.
    contradicted: bool

    @classmethod
    def of(cls, stored: StoredEscalation) -> "EscalationView":
        escalation, record = stored.escalation, stored.call.record
        votes, looks = escalation.votes, record.verification.looks if record.verification else []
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
            rules=record.rules,
            needs=[NeedView(n.group, n.count, votes_lacking(n, votes)) for n in escalation.needs],
            approvals=[VoteView(v.by, moment(v.at), v.reason, v.grant) for v in votes],
            revision=escalation.revision,
            grant_id=escalation.grant_id,
            about_call_id=escalation.about,
            checks=[LookView(moment(k.at), k.tool, k.finding, k.detail) for k in looks],
            contradicted=record.contradicted,
        )
