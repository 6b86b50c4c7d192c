"""A question for a person about one call."""

from enum import StrEnum

from msgspec import Struct

EXPIRES_AFTER = 24 * 3600


class EscalationKind(StrEnum):
    APPROVAL = "approval"
    LOOP = "loop"
    OUTCOME_UNKNOWN = "outcome_unknown"


class EscalationState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    RESOLVED = "resolved"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Escalation(Struct, kw_only=True, omit_defaults=True):
    id: str
    # A call can go before a person more than once; this counts from 1.
    number: int
    kind: EscalationKind
    state: EscalationState
    reason: str
    holds: tuple[str, ...] = ()
    # An earlier call that this one is a near twin of, or shares its subject with.
    about: str | None = None
    created_at: float
    expires_at: float | None = None
    decided_by: str | None = None
    decided_at: float | None = None
    decision_reason: str | None = None

    @property
    def pending(self) -> bool:
        return self.state is EscalationState.PENDING
