"""Webhooks' filters, pauses and threads; Slack users and whom they stand for."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _webhooks()
    _slack()


def _webhooks() -> None:
    for name in ("groups", "tiers", "tools"):
        op.add_column("webhooks", sa.Column(name, sa.ARRAY(sa.Text())))
    op.add_column("webhooks", sa.Column("channel", sa.Text()))
    op.add_column("webhooks", sa.Column("threaded", sa.Boolean()))
    op.add_column("webhooks", sa.Column("paused_until", sa.DateTime(timezone=True)))
    op.add_column("outbox", sa.Column("thread", sa.Text()))
    op.create_index(
        "outbox_of_thread",
        "outbox",
        ["webhook_id", "thread", "id"],
        postgresql_where=sa.text("thread IS NOT NULL"),
    )
    op.create_table(
        "webhook_threads",
        sa.Column("webhook_id", sa.Text(), nullable=False),
        sa.Column("escalation_id", sa.Text(), nullable=False),
        sa.Column("handle", sa.Text()),
        sa.PrimaryKeyConstraint("webhook_id", "escalation_id"),
        sa.ForeignKeyConstraint(["webhook_id"], ["webhooks.id"], ondelete="CASCADE"),
    )


def _slack() -> None:
    for table, key, more in (
        ("slack_invitations", ["digest"], ["digest"]),
        ("slack_links", ["project", "team_id", "user_id"], ["sub", "token"]),
    ):
        texts = ["project", "team_id", "user_id", "user_name", *more]
        op.create_table(
            table,
            *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
            sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
            sa.PrimaryKeyConstraint(*key),
        )
