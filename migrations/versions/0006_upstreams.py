"""MCP servers, their sessions, pins, questions and subscriptions; accounts; Helm releases."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _table(
        "servers",
        ["project", "name"],
        *_texts("definition"),
        *_texts("sealed_secrets", "owner", nullable=True),
        sa.Column("version", sa.Integer(), nullable=False),
    )
    _table(
        "pins",
        ["project", "tool"],
        *_texts("pinned", "listed", "drifted_from", nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("drifted_at", sa.DateTime(timezone=True)),
        sa.Column("has_changed_back", sa.Boolean()),
    )
    op.create_index("pins_due", "pins", ["due_at"])
    _table(
        "mcp_sessions",
        ["key"],
        *_texts("server", "project"),
        *_texts("run_id", "session", nullable=True),
        sa.Column("is_untold", sa.Boolean()),
        _now("used_at"),
    )
    live = sa.text("session IS NOT NULL")
    op.create_index("mcp_sessions_live", "mcp_sessions", ["used_at"], postgresql_where=live)
    _table("questions", ["call_id"], *_texts("id", "asked"), *_texts("answers", nullable=True))
    _table("subscriptions", ["client", "key"], *_texts("uri"), _now("used_at"))
    _table(
        "accounts",
        ["id"],
        *_texts("project", "person", "upstream", "sealed_tokens"),
        sa.Column("renew_at", sa.DateTime(timezone=True)),
        sa.Column("claimed_until", sa.DateTime(timezone=True)),
        _now("created_at"),
    )
    op.create_index("accounts_of_person", "accounts", ["project", "person"])
    _table("oauth_clients", ["key"], *_texts("sealed"), _now("created_at"))
    _table("releases", ["project", "name"], *_texts("digest", "policy"))


def _table(name: str, key: list[str], *columns: sa.Column[Any]) -> None:
    op.create_table(name, *_texts(*key), *columns, sa.PrimaryKeyConstraint(*key))


def _texts(*names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text(), nullable=nullable) for name in names]


def _now(name: str) -> sa.Column[Any]:
    now = sa.text("tiergate_now()")
    return sa.Column(name, sa.DateTime(timezone=True), nullable=False, server_default=now)
