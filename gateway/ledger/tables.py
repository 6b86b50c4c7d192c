"""The ledger's tables.

Each row's `document` is the JSON of its struct in `policies`, and is what decisions read. The
other columns repeat parts of it for indexes and constraints.
"""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import ARRAY, BigInteger, Column, Computed, Float, Identity, Index, Text, text
from sqlmodel import Field, SQLModel

from tool_registry.tables import text_field, text_key, time_field, time_of_insert

_TEXTS: Any = ARRAY(Text)
_DECIDED_AT = r"""substring(document FROM '"decided_at"\:([0-9.]+)')::float8"""


class AgentRow(SQLModel, table=True):
    __tablename__ = "agents"

    project: str = text_key()
    name: str = text_key()
    # Null only inside the transaction that inserts the row in order to lock it.
    document: str | None = text_field()


class RunRow(SQLModel, table=True):
    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_time", "project", "created_at", "id"),
        Index("runs_by_agent", "project", "agent", "created_at", "id"),
        Index(
            "runs_by_member",
            "agents",
            postgresql_using="gin",
            postgresql_where=text("agents IS NOT NULL"),
        ),
        Index("runs_by_state", "project", "state", "created_at", "id"),
        Index("runs_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
    )

    project: str = text_key()
    id: str = text_key()
    agent: str = text_field()
    state: str = text_field()
    created_at: datetime = time_of_insert()
    updated_at: datetime = time_of_insert()
    document: str | None = text_field()
    severity: str | None = text_field()
    tools: list[str] | None = Field(sa_type=_TEXTS)
    # Those that may join it, if any.
    agents: list[str] | None = Field(sa_type=_TEXTS)
    # When a missed heartbeat would pause it, or past while its end is unfinished.
    due_at: datetime | None = time_field()
    # What the loop rules remember, as MessagePack.
    history: bytes | None
    # Its outcome and artifacts.
    closing: str | None = text_field()
    # What has changed since `history` was written.
    history_tail: bytes | None


_MATTERS_TO_TWINS = text("standing IS NOT NULL")


class CallRow(SQLModel, table=True):
    __tablename__ = "calls"
    __table_args__ = (
        Index("calls_in_run", "project", "run_id", "index", unique=True),
        Index(
            "calls_one_twin_under_way",
            *("fingerprint", "project", "agent", text("tiergate_person(document)")),
            unique=True,
            postgresql_where=text("exclusive AND state <> 'done'"),
        ),
        Index(
            "calls_twins_in_run",
            *("fingerprint", "project", "run_id", "standing", "updated_at"),
            postgresql_where=_MATTERS_TO_TWINS,
        ),
        Index(
            "calls_twins_of_agent",
            *("fingerprint", "project", "agent", "standing", "updated_at"),
            postgresql_where=_MATTERS_TO_TWINS,
        ),
        *(
            Index(
                f"calls_near_twins_{name}",
                *("likeness", "project", scope, "standing", "updated_at"),
                postgresql_where=text("likeness IS NOT NULL AND standing IS NOT NULL"),
            )
            for name, scope in (("in_run", "run_id"), ("of_agent", "agent"))
        ),
        Index("calls_edited", "asked", "project", postgresql_where=text("asked IS NOT NULL")),
        Index("calls_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
    )

    id: str = text_key()
    project: str = text_field()
    run_id: str = text_field()
    index: int = Field(sa_type=BigInteger)
    agent: str = text_field()
    tool: str = text_field()
    fingerprint: str = text_field()
    state: str = text_field()
    # Its `twin_kind`.
    standing: str | None = text_field()
    exclusive: bool
    # Who may renew its lease, while it runs.
    sender: str | None = text_field()
    # Renewing a lease moves this alone, so it overrules the document's.
    due_at: datetime | None = time_field()
    created_at: datetime = time_of_insert()
    updated_at: datetime = time_field()
    document: str = text_field()
    arguments: str = text_field()
    result: str | None = text_field()
    likeness: str | None = text_field()
    # What its lookups found, and the values of its tool's `set`.
    context: str | None = text_field()
    # Once a person has edited it: the fingerprint and the arguments that its agent gave.
    asked: str | None = text_field()
    original_arguments: str | None = text_field()


class TagRow(SQLModel, table=True):
    """A label that a call has or had, or a rule that stopped it. See `policies.state.tags`."""

    __tablename__ = "call_tags"
    __table_args__ = (Index("call_tags_of_call", "call_id"),)

    project: str = text_key()
    tag: str = text_key()
    call_id: str = text_key()


class LedgerKeyRow(SQLModel, table=True):
    __tablename__ = "ledger_key"

    # Always 1.
    id: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    sealed: str = text_field()


class ErasureRow(SQLModel, table=True):
    __tablename__ = "erasures"
    __table_args__ = (Index("erasures_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),)

    id: str = text_key()
    project: str = text_field()
    label_name: str = text_field()
    # These two are null once it is finished. A replica that is at work keeps moving `due_at` on.
    sealed_label: str | None = text_field()
    due_at: datetime | None = time_field()
    created_by: str = text_field()
    created_at: datetime = time_of_insert()
    finished_at: datetime | None = time_field(default=None)
    erased_calls: int = 0
    other_mentions: int = 0
    searched: bool
    unsettled: list[str] | None = Field(default=None, sa_type=_TEXTS)
    kept_in: list[str] | None = Field(default=None, sa_type=_TEXTS)


class GrantRow(SQLModel, table=True):
    __tablename__ = "grants"
    __table_args__ = (Index("grants_of_holder", "project", "holder", "tool", "expires_at"),)

    id: str = text_key()
    project: str = text_field()
    holder: str = text_field()
    tool: str = text_field()
    expires_at: datetime = time_field()
    document: str = text_field()


class LimitTotalRow(SQLModel, table=True):
    """What is used of one limit by label, for one value of its labels. No row is nothing."""

    __tablename__ = "limit_totals"

    key: str = text_key()
    used: Decimal


class LimitChangeRow(SQLModel, table=True):
    """A share that leaves its window, or is given back. Whoever locks the total adds it in."""

    __tablename__ = "limit_changes"

    key: str = text_key()
    # In seconds since the epoch, and 0 for at once.
    due_at: float = Field(primary_key=True)
    id: int = Field(sa_column=Column(BigInteger, Identity(), primary_key=True))
    change: Decimal


class FollowedRow(SQLModel, table=True):
    """What a run has been told about a call. It is written under that run's lock."""

    __tablename__ = "followed_calls"
    __table_args__ = (
        Index("followed_calls_of_run", "fingerprint", "project", "run_id", "needed_until"),
    )

    call_id: str = Field(primary_key=True, sa_type=Text, foreign_key="calls.id", ondelete="CASCADE")
    run_id: str = text_key()
    project: str = text_field()
    fingerprint: str = text_field()
    # Until then, that call is among the twins of every step in the run, however old it is.
    needed_until: datetime = time_field()
    document: str = text_field()


class KeyRow(SQLModel, table=True):
    __tablename__ = "idempotency_keys"
    __table_args__ = (Index("idempotency_keys_of_call", "call_id"),)

    project: str = text_key()
    agent: str = text_key()
    key: str = text_key()
    call_id: str = text_field()
    expires_at: datetime = time_field()


class EscalationRow(SQLModel, table=True):
    __tablename__ = "escalations"
    __table_args__ = (
        Index("escalations_by_time", "project", "created_at", "id"),
        Index("escalations_by_state", "project", "state", "created_at", "id"),
        Index(
            "escalations_inbox",
            *("project", text("risk DESC"), "created_at", "id"),
            postgresql_where=text("state = 'pending'"),
        ),
        Index("escalations_in_run", "project", "run_id"),
        Index(
            "escalations_by_decision",
            *("project", "decided_at", "id"),
            postgresql_where=text("state <> 'pending'"),
        ),
        Index(
            "escalations_of_subject",
            *("subject", "project", "state", "created_at"),
            postgresql_where=text("subject IS NOT NULL"),
        ),
        Index(
            "escalations_one_pending_for_a_call",
            "call_id",
            unique=True,
            postgresql_where=text("state = 'pending'"),
        ),
    )

    id: str = text_key()
    project: str = text_field()
    run_id: str = text_field()
    call_id: str = text_field()
    kind: str = text_field()
    risk: int
    # Those whose members may decide it. Null is any approver.
    groups: list[str] | None = Field(sa_type=_TEXTS)
    decided_at: float | None = Field(sa_column=Column(Float, Computed(_DECIDED_AT, persisted=True)))
    # Of a held call.
    subject: str | None = text_field()
    state: str = text_field()
    created_at: datetime = time_field()
    document: str = text_field()


class TallyRow(SQLModel, table=True):
    __tablename__ = "tallies"

    project: str = text_key()
    day: date = Field(primary_key=True)
    agent: str = text_key()
    # Empty for what is counted of runs.
    tool: str = text_key()
    what: str = text_key()
    count: int = Field(sa_type=BigInteger)
    cost_usd: Decimal
    amount: Decimal


class WebhookRow(SQLModel, table=True):
    __tablename__ = "webhooks"
    __table_args__ = (Index("webhooks_of_project", "project"),)

    id: str = text_key()
    project: str = text_field()
    origin: str = text_field()
    # Its URL, its signing secret, and any routing key.
    sealed_secrets: str = text_field()
    format: str = text_field()
    events: list[str] | None = Field(sa_type=_TEXTS)
    groups: list[str] | None = Field(default=None, sa_type=_TEXTS)
    tiers: list[str] | None = Field(default=None, sa_type=_TEXTS)
    tools: list[str] | None = Field(default=None, sa_type=_TEXTS)
    channel: str | None = text_field(default=None)
    # Its format has a `Threading`.
    threaded: bool | None = None
    max_per_minute: int
    created_by: str = text_field()
    gone: bool = False
    minute_ends_at: datetime | None = time_field(default=None)
    sent_this_minute: int = 0
    # By its receiver's `Retry-After`.
    paused_until: datetime | None = time_field(default=None)
    last_delivered_at: datetime | None = time_field(default=None)
    last_error: str | None = text_field(default=None)


class DeliveryRow(SQLModel, table=True):
    """The outbox. A row is written with the change that it tells of, and goes once delivered."""

    __tablename__ = "outbox"
    __table_args__ = (
        Index("outbox_of_webhook", "webhook_id", "id"),
        Index(
            "outbox_of_thread",
            *("webhook_id", "thread", "id"),
            postgresql_where=text("thread IS NOT NULL"),
        ),
    )

    id: int | None = Field(default=None, primary_key=True, sa_type=BigInteger)
    webhook_id: str = text_field()
    event: str = text_field()
    # For a threaded webhook, its escalation. It waits for the earlier rows that have the same.
    thread: str | None = text_field(default=None)
    attempts: int = 0
    created_at: datetime = time_of_insert()
    due_at: datetime = time_of_insert()


class ThreadRow(SQLModel, table=True):
    """An escalation that a threaded webhook's receiver may have heard of."""

    __tablename__ = "webhook_threads"

    webhook_id: str = Field(
        primary_key=True, sa_type=Text, foreign_key="webhooks.id", ondelete="CASCADE"
    )
    escalation_id: str = text_key()
    # The receiver's own name for what it made, as JSON: a Slack message's `channel` and `ts`.
    handle: str | None = text_field(default=None)


class SlackInvitationRow(SQLModel, table=True):
    """A Slack user's wish to be linked."""

    __tablename__ = "slack_invitations"

    # Of the code that only that user was shown.
    digest: str = text_key()
    project: str = text_field()
    team_id: str = text_field()
    user_id: str = text_field()
    user_name: str = text_field()
    expires_at: datetime = time_field()


class SlackLinkRow(SQLModel, table=True):
    __tablename__ = "slack_links"

    project: str = text_key()
    team_id: str = text_key()
    user_id: str = text_key()
    user_name: str = text_field()
    sub: str = text_field()
    # The identity, signed, so that it is revoked as any token is. It serves nowhere else.
    token: str = text_field()
    expires_at: datetime = time_field()


class McpSessionRow(SQLModel, table=True):
    """A session on an MCP server, for every replica to use."""

    __tablename__ = "mcp_sessions"
    __table_args__ = (
        Index("mcp_sessions_live", "used_at", postgresql_where=text("session IS NOT NULL")),
    )

    # Digests: of whose it is and where, and of where alone.
    key: str = text_key()
    server: str = text_field()
    project: str = text_field()
    # The run that it ends with.
    run_id: str | None = text_field()
    # Sealed. Null once it has ended, so that whoever comes back to it can be told.
    session: str | None = text_field()
    # It took the place of another, and no agent has heard of that yet.
    is_untold: bool | None
    used_at: datetime = time_of_insert()


class QuestionRow(SQLModel, table=True):
    """What a running call's tool is asking its user. Both texts are sealed."""

    __tablename__ = "questions"

    call_id: str = text_key()
    id: str = text_field()
    asked: str = text_field()
    answers: str | None = text_field()


class AccountRow(SQLModel, table=True):
    """A person's own account at an upstream."""

    __tablename__ = "accounts"
    __table_args__ = (Index("accounts_of_person", "project", "person"),)

    id: str = text_key()
    project: str = text_field()
    person: str = text_field()
    # The origin or URL that its tokens go to.
    upstream: str = text_field()
    sealed_tokens: str = text_field()
    renew_at: datetime | None = time_field()
    # Until then one replica has the right to use its refresh token.
    claimed_until: datetime | None = time_field()
    created_at: datetime = time_of_insert()


class OAuthClientRow(SQLModel, table=True):
    """Who the gateway is to an authorization server."""

    __tablename__ = "oauth_clients"

    key: str = text_key()
    sealed: str = text_field()
    created_at: datetime = time_of_insert()


class SubscriptionRow(SQLModel, table=True):
    """A resource whose changes an MCP client wants to hear of."""

    __tablename__ = "subscriptions"

    # A digest of the project, the agent, its person and its run.
    client: str = text_key()
    # A digest of `uri`, which is sealed.
    key: str = text_key()
    uri: str = text_field()
    used_at: datetime = time_of_insert()
