"""A run's loop history gains a tail, so that a call need not write all of it."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("runs", sa.Column("history_tail", sa.LargeBinary()))
