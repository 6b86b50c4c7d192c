"""A call as it arrives, and as the ledger keeps it. `lifecycle.table` has its states' rules."""

from decimal import Decimal
from enum import StrEnum

from msgspec import Raw, Struct, field
from msgspec.structs import astuple, replace

from policies.access.principals import Principal, Role
from policies.config.allowances import UsageReport
from policies.config.effects import Effect
from policies.config.tiers import WRITES, Tier
from policies.config.tools import RESEND_SECONDS, Tool
from policies.loops.actions import Action
from policies.state.escalations import Escalation, EscalationKind, EscalationState
from policies.state.grants import Vote
from policies.state.hooks import Hook
from policies.state.meanings import Count, Meaning
from policies.state.verifications import Verification
from policies.values.envelope import Envelope, Executed, Status, answer
from policies.values.findings import Loop, Severity
from policies.values.money import Money

_EDITED = "A person changed this call's arguments: see `edited_arguments`."
_BY_RISK = (
    *(None, Tier.READ_ONLY, Tier.COMPUTE),
    *(Tier.MUTATION, Tier.COMMUNICATION, Tier.ADMIN, Tier.FINANCIAL),
)


class Call(Struct, frozen=True, kw_only=True):
    id: str
    caller: Principal
    run_id: str
    tool_name: str
    arguments: str
    fingerprint: str
    # These two are None only together with a refusal.
    tool: Tool | None
    action: Action | None = None
    key: str | None = None
    note: str | None = None
    meaning: Meaning = field(default_factory=Meaning)
    # Set when the call was found wanting before admission. It still counts against its run.
    refusal: Envelope | None = None
    lease_seconds: float = 20
    # Once its project has erased anything: the fingerprints and the key that an erased twin has.
    erased_as: tuple[str, ...] = ()
    erased_key: str | None = None
    # A coding agent's. Only a part of its arguments is stored, and a larger one if it is held.
    hook: Hook | None = None
    arguments_if_held: str | None = None
    # How its client can put a tool's question to its user: `form`, `url`.
    question_modes: tuple[str, ...] = ()


class CallState(StrEnum):
    NEW = "new"
    HELD = "held"
    APPROVED = "approved"
    RUNNING = "running"
    OPEN = "open"
    UNKNOWN = "unknown"
    DONE = "done"


class TwinKind(StrEnum):
    """Why a later twin has to know about a call."""

    UNSETTLED = "unsettled"
    SUCCEEDED = "succeeded"
    # It went before a person, and did not succeed.
    REJECTED = "rejected"


class Reservation(Struct, array_like=True):
    """What a call holds of its limits, so that exactly this can be given back."""

    at: float
    scopes: list[str]
    # In whole units.
    amount: Decimal | None
    cost_usd: Decimal


class Sending(Struct, kw_only=True, omit_defaults=True):
    """The latest time that a call went out. One that never did has none."""

    # Who holds the lease: an id that each sending mints for itself.
    sender: str
    sent_at: float = 0
    timeout_seconds: float = 0
    # As in `Tool`, if it is not safe to resend.
    piped: bool = False
    # No sending before this one may have taken effect.
    sole_sender: bool = True
    # When the first sending began that may have taken effect, and how long a resend is safe.
    landed_at: float | None = None
    resend_seconds: float = RESEND_SECONDS
    # Until then a sender that has given no outcome could still be at work.
    busy_until: float | None = field(default=None, name="quiet_at")
    # The run's latest write before this one.
    write_before: str | None = None


class ShadowStop(Struct, frozen=True):
    """What shadow mode let through."""

    status: Status
    reason: str
    # The rule or limit that is itself in shadow mode.
    rule: str | None = None


class CallRecord(Struct, kw_only=True, omit_defaults=True):
    id: str
    project: str
    run_id: str
    # Its place in the run, from 0.
    index: int
    agent: str
    on_behalf_of: str | None = None
    profile: str | None = None
    groups: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    tool: str
    tool_version: int | None = None
    tier: Tier | None = None
    tool_digest: str = field(default="", name="terms")
    fingerprint: str
    # Once a person has edited it: the fingerprint of what its agent asked for, and the JSON of what
    # is sent instead. A duplicate of such a call has the JSON too.
    asked: str | None = None
    edited_arguments: str | None = None
    # And the likeness of what its agent asked for.
    asked_likeness: str | None = None
    # An edit has lowered its amount, which denies the rest.
    lowered: bool = False
    # As in `Meaning`. The subject is kept once it has been held.
    likeness: str | None = None
    subject: str | None = None
    labels: dict[str, str] = {}
    repaired: tuple[str, ...] = ()
    note: str | None = None
    # As in `Money`.
    amount: Decimal | None = None
    currency: str | None = None
    digits: int = 0
    amount_is_secret: bool = False
    # Its agent may not be told the amount, or the labels, since they come from a lookup.
    amount_is_looked_up: bool = False
    has_lookups: bool = False
    # It may hold redacted values, so its arguments, lookups and result are stored encrypted.
    sealed: bool = False
    # An erasure has taken all or part of them, and its fingerprints are keyed.
    erased: bool = False
    cost_usd: Decimal = Decimal(0)
    created_at: float
    updated_at: float

    state: CallState
    # The last verdict, without the result. None while running.
    verdict: Envelope | None = None
    attempts: int = 0
    # When the gateway must act unasked: the lease ends, the escalation expires, and so on.
    due_at: float | None = None
    reservation: Reservation | None = field(default=None, name="charge")
    # Its shares of limits by label, which it holds while `counted`.
    counts: list[Count] = []
    counted: bool = False
    # The day whose project caps it counts against.
    capped_on: int | None = None
    # How many calls were ahead of it in its run's limit.
    place: int | None = None
    escalation: Escalation | None = None
    # The holds that a person has lifted.
    waived: tuple[str, ...] = ()
    votes: tuple[Vote, ...] = ()
    # The holds that a grant has lifted.
    granted: tuple[str, ...] = ()
    grant_id: str | None = None
    # The group that resolves its unknown outcome.
    approver_group: str | None = None
    # The latest decision, so that one whose commit went unacknowledged can be repeated.
    review_id: str | None = None
    # How often a person has had it sent anew, each time under a new key.
    retries: int = 0
    # The check that last refused, answered or held it.
    stopped_by: str | None = None
    rules: tuple[str, ...] = ()
    # The daily tallies that it is in, so that it is in none twice.
    tallied: tuple[str, ...] = ()

    loop: Loop | None = None
    shadow: tuple[ShadowStop, ...] = ()
    # For an export to replay as it went: what the host reported since the call before, whether
    # it was refused for a reason that a replay cannot see, and the tool's own word on a failure.
    reported: UsageReport | None = None
    screened_out: bool = False
    failure: str | None = None
    answered_at: float | None = None
    # As in `Call` and in `Reply`.
    question_modes: tuple[str, ...] = ()
    question_declined: bool = False

    # Its tool has a `verify`, and a person is asked only this long after the outcome is unknown.
    ask_after_seconds: float | None = None
    verification: Verification | None = None
    # The truth came out, and a person or a verification had said otherwise.
    contradicted: bool = False

    # No twin may be under way beside it.
    exclusive: bool = False
    idempotent: bool = False
    keyed: bool = False
    local: bool = False
    hook: Hook | None = None
    repeatable: bool = False
    effect: Effect = Effect.OTHER
    sending: Sending | None = None

    @property
    def writes(self) -> bool:
        return self.tier in WRITES

    @property
    def is_being_verified(self) -> bool:
        return self.verification is not None and self.verification.next_at is not None

    @property
    def has_news_coming(self) -> bool:
        """Soon, and with no help from its agent or a person."""
        if self.state is CallState.UNKNOWN and self.verification is not None:
            return self.is_being_verified and not self.verification.count
        is_queued = self.state is CallState.APPROVED and not self.local
        return is_queued or self.state is CallState.RUNNING

    @property
    def money(self) -> Money | None:
        return None if self.amount is None else Money(self.amount, self.currency, self.digits)

    @property
    def purse(self) -> str:
        """What its amount is added up under."""
        return f"{self.tool}:{self.currency}" if self.currency else self.tool

    @property
    def caller(self) -> Principal:
        """For judging it again. Its reach was checked when it was made."""
        return Principal(
            sub=self.agent,
            roles=frozenset({Role.AGENT}),
            project=self.project,
            tiers=frozenset(Tier),
            on_behalf_of=self.on_behalf_of,
            groups=self.groups,
        )

    def take_meaning(self, meaning: Meaning) -> None:
        self.likeness, self.labels, money = meaning.likeness, meaning.labels, meaning.money
        self.amount, self.currency, self.digits = astuple(money) if money else (None, None, 0)
        self.amount_is_looked_up = meaning.amount_is_looked_up
        self.has_lookups, self.sealed = bool(meaning.lookups), self.sealed or meaning.sealed

    def risk(self, kind: EscalationKind) -> int:
        """Higher for what a person should look at sooner."""
        return 10 * _BY_RISK.index(self.tier) + list(EscalationKind).index(kind)

    @property
    def succeeded(self) -> bool:
        return self.verdict is not None and self.verdict.executed is Executed.YES

    @property
    def landed_at(self) -> float | None:
        return self.sending.landed_at if self.sending else None

    def is_sent_by(self, sender: str) -> bool:
        return self.sending is not None and self.sending.sender == sender

    def is_for(self, person: str | None) -> bool:
        """A call that names nobody matches anyone's."""
        return person is None or self.on_behalf_of in (None, person)

    def was(self, *states: EscalationState) -> bool:
        return self.escalation is not None and self.escalation.state in states

    @property
    def frees_key(self) -> bool:
        """Whether it ended with nothing for its key to guard or to replay."""
        if self.state is not CallState.DONE or self.verdict is None:
            return False
        if self.verdict.retryable or self.verdict.executed is not Executed.NO:
            return self.verdict.retryable
        refused = self.was(
            EscalationState.DENIED, EscalationState.EXPIRED, EscalationState.CANCELLED
        )
        # A tool's own "no" keeps its reservation, as it counts as a call.
        return not (refused or self.reservation or self.verdict.duplicate_of)

    @property
    def twin_kind(self) -> TwinKind | None:
        reviewed = self.escalation is not None
        if self.state is CallState.DONE:
            if self.succeeded and (self.writes or reviewed or self.local):
                return TwinKind.SUCCEEDED
            return TwinKind.REJECTED if reviewed else None
        if self.state is CallState.RUNNING:
            awaited = self.exclusive or reviewed or self.local or self.landed_at is not None
            # Its user may have refused a hook call, and then nothing more is heard of it.
            return TwinKind.UNSETTLED if awaited and self.hook is None else None
        if self.state is CallState.UNKNOWN and self.idempotent:
            return None
        return TwinKind.UNSETTLED

    def envelope(self, *, replayed: bool = False) -> Envelope:
        """Its current envelope, less the result."""
        now = (
            "is approved, and about to run"
            if self.state is CallState.APPROVED
            else "is running now"
        )
        verdict = self.verdict or answer(
            Status.IN_PROGRESS,
            f"This same call to {self.tool} {now}.",
            "Wait a moment, then send exactly the same call again to get its outcome. "
            "Do not change it or work around it: it is already being carried out.",
            executed=Executed.UNKNOWN,
            retry_after_seconds=1,
        )
        if self.edited_arguments is not None:
            told = f"{_EDITED} {verdict.message or ''}"
            verdict = replace(
                verdict, message=told.strip(), edited_arguments=Raw(self.edited_arguments)
            )
        return replace(
            verdict,
            call_id=self.id,
            run_id=self.run_id,
            attempts=self.attempts,
            replayed=replayed,
            loop=self.loop if self.loop and self.loop.severity is not Severity.LOW else None,
            progress=verdict.progress and not replayed,
            escalation_id=self.escalation.id if self.escalation else verdict.escalation_id,
            rules=self.rules,
            repaired=self.repaired,
        )


class Send(Struct, frozen=True):
    """The intent is recorded: send this call now."""

    project: str
    agent: str
    run_id: str
    call_id: str
    profile: str = "default"
    # An earlier sending of it may have taken effect.
    landed: bool = False
    on_behalf_of: str | None = None
    # The idempotency key for its upstream, and for how much longer a resend under it is safe.
    key: str = ""
    resend_seconds: float = RESEND_SECONDS
    sealed: bool = False
    question_modes: tuple[str, ...] = ()


class Wait(Struct, frozen=True):
    """Answer with this, unless the caller would rather wait for the call's outcome."""

    envelope: Envelope


Decision = Send | Wait | Envelope
