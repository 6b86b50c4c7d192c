"""Pages of `runs` keep room for their rows' next versions.

Every step rewrites its run. On a full page the row has to move, and every index with it.
"""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute("ALTER TABLE runs SET (fillfactor = 50)")
