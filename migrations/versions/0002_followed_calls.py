"""What each run has been told, with no bound, and twins that are apart for each person."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # Read from the document, so that it holds for rows that release 0.1.0 writes too. That can
    # hold an escaped NUL, which Postgres's JSON functions refuse.
    op.execute(
        sa.DDL(  # type: ignore[no-untyped-call]
            "CREATE FUNCTION tiergate_person(document text) RETURNS text LANGUAGE sql IMMUTABLE "
            "RETURN coalesce(substring(document FROM "
            r"""E'"on_behalf_of":"(?:[^"\\\\]|\\\\.)*"'), '')"""
        )
    )
    # First the lock that the rest needs, so that it is not raised past a waiting writer's.
    op.drop_index("calls_one_twin_under_way", "calls")
    op.create_index(
        "calls_one_twin_under_way",
        "calls",
        ["fingerprint", "project", "agent", sa.text("tiergate_person(document)")],
        unique=True,
        postgresql_where=sa.text("exclusive AND state <> 'done'"),
    )
    op.create_table(
        "followed_calls",
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("needed_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("call_id", "run_id"),
        sa.ForeignKeyConstraint(["call_id"], ["calls.id"], ondelete="CASCADE"),
    )
    op.create_index(
        "followed_calls_of_run",
        "followed_calls",
        ["fingerprint", "project", "run_id", "needed_until"],
    )
