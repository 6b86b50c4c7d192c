"""Near twins, the subjects of held calls, what lookups found, and limits by label."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("calls", sa.Column("likeness", sa.Text()))
    op.add_column("calls", sa.Column("context", sa.Text()))
    for name, scope in (("in_run", "run_id"), ("of_agent", "agent")):
        op.create_index(
            f"calls_near_twins_{name}",
            "calls",
            ["likeness", "project", scope, "standing", "updated_at"],
            postgresql_where=sa.text("likeness IS NOT NULL AND standing IS NOT NULL"),
        )
    op.add_column("escalations", sa.Column("subject", sa.Text()))
    op.create_index(
        "escalations_of_subject",
        "escalations",
        ["subject", "project", "state", "created_at"],
        postgresql_where=sa.text("subject IS NOT NULL"),
    )
    op.create_table(
        "limit_totals",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("used", sa.Numeric(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "limit_changes",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Float(), nullable=False),
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("change", sa.Numeric(), nullable=False),
        sa.PrimaryKeyConstraint("key", "due_at", "id"),
    )
