"""What each party saw. Times are seconds since the epoch, all from this machine's clock."""

from collections import Counter

from msgspec import Struct, field

# A write's number, and which of its requests. See `spelling`.
Origin = tuple[int, int]


class Write(Struct, gc=False):
    """One thing that an agent wants done once, however often it asks."""

    number: int
    project: str
    agent: str
    profile: str
    tool: str
    amount: int = 0
    # Several agents refund the same one.
    charge: str = ""


class Told(Struct, gc=False):
    """An envelope, as far as the checker reads it."""

    status: str
    executed: str
    retryable: bool = False
    terminate: bool = False
    replayed: bool = False
    call_id: str | None = None
    duplicate_of: str | None = None
    escalation_id: str | None = None
    message: str | None = None
    result: object = None
    verified: bool = False


class Request(Struct, gc=False):
    write: Write
    origin: Origin
    # None is the agent's implicit run.
    run: str | None
    key: str | None
    replica: int
    at: float
    hung_up: bool = False
    told: Told | None = None


class Decision(Struct, gc=False):
    # Sent as the reason, so that the ledger shows which decision won.
    name: str
    escalation_id: str
    call_id: str
    action: str
    at: float
    # None if no answer came.
    code: int | None = None
    by: str = ""
    # What it edits the amount to.
    amount: int | None = None
    grants: bool = False


class Arrival(Struct, gc=False):
    """A request at the upstream."""

    origin: Origin
    at: float
    behaviour: str
    # The effect's serial number, if this very request caused one.
    effect: int | None = None
    amount: int | None = None


class Call(Struct, gc=False):
    """A row of the ledger."""

    id: str
    origin: Origin
    state: str
    status: str
    executed: str
    created_at: float
    updated_at: float
    # Of its latest sending; 0 if it had none.
    sent_at: float
    # When it was counted against the day's limits.
    charged_at: float
    loop: str | None = None


class Escalation(Struct, gc=False):
    id: str
    call_id: str
    kind: str
    state: str
    holds: tuple[str, ...] = ()
    decision: str | None = None


class Fault(Struct, gc=False):
    kind: str
    replica: int | None
    began: float
    ended: float


class Records(Struct):
    # The upstream's.
    arrivals: list[Arrival] = []
    # The ledger's, once all is quiet.
    calls: list[Call] = []
    escalations: list[Escalation] = []
    # The agents' and the approvers'.
    requests: list[Request] = []
    decisions: list[Decision] = []
    # The harness's own.
    faults: list[Fault] = []
    project_cap: int = 0
    # Batches that replicas decided from remembered rows.
    from_memory: Counter[str] = field(default_factory=Counter)
    # Replicas that ended unasked, and errors in their logs.
    failures: list[str] = []
