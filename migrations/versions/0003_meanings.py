"""Near twins, subjects, lookups and limits by label; edits, grants and who may decide."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _meanings()
    _decisions()


def _meanings() -> None:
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


def _decisions() -> None:
    op.add_column("calls", sa.Column("asked", sa.Text()))
    op.add_column("calls", sa.Column("original_arguments", sa.Text()))
    op.create_index(
        "calls_edited", "calls", ["asked", "project"], postgresql_where=sa.text("asked IS NOT NULL")
    )
    op.add_column("escalations", sa.Column("groups", sa.ARRAY(sa.Text())))
    # From the document, so that it holds for rows that an earlier release writes too. A quote
    # inside a JSON text is escaped, so no reason can match.
    op.add_column(
        "escalations",
        sa.Column(
            "decided_at",
            sa.Float(),
            sa.Computed(r"""substring(document FROM '"decided_at"\:([0-9.]+)')::float8""", True),
        ),
    )
    op.create_index(
        "escalations_by_decision",
        "escalations",
        ["project", "decided_at", "id"],
        postgresql_where=sa.text("state <> 'pending'"),
    )
    op.create_table(
        "grants",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("grants_of_holder", "grants", ["project", "holder", "tool", "expires_at"])
