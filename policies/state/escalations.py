"""A question for a person about one call."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from policies.config.rules import Approvers
from policies.state.grants import Vote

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
    # Those of its holds that a grant may lift.
    grantable: tuple[str, ...] = ()
    # Each must be met. One person may help to meet several.
    needs: tuple[Approvers, ...] = (Approvers(),)
    votes: tuple[Vote, ...] = ()
    # How many times its call has been edited.
    revision: int = 0
    grant_id: str | None = None
    created_at: float
    expires_at: float | None = None
    decided_by: str | None = None
    decided_at: float | None = None
    decision_reason: str | None = None

    @property
    def pending(self) -> bool:
        return self.state is EscalationState.PENDING

    @property
    def groups(self) -> list[str] | None:
        """Those whose members may decide it. None if any approver may."""
        named = {need.group for need in self.needs}
        return None if None in named else sorted(filter(None, named))


def votes_lacking(need: Approvers, votes: Iterable[Vote]) -> int:
    voters = {vote.by for vote in votes if need.group is None or need.group in vote.groups}
    return max(need.count - len(voters), 0)
