"""Finding calls by label, erasures, the ledger's key, and the audit log's free text apart."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_FREE_TEXT = r"""'"(reason|when)"\:"(\\.|[^"\\])*"'"""
_NULLED = r"""'"\1"\:null'"""


def upgrade() -> None:
    _tables()
    _audit_texts()


def _tables() -> None:
    op.add_column("projects", sa.Column("has_erased", sa.Boolean()))
    op.create_table(
        "call_tags",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("project", "tag", "call_id"),
    )
    op.create_index("call_tags_of_call", "call_tags", ["call_id"])
    op.create_table(
        "ledger_key",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    time = sa.DateTime(timezone=True)
    op.create_table(
        "erasures",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("label_name", sa.Text(), nullable=False),
        sa.Column("sealed_label", sa.Text()),
        sa.Column("due_at", time),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", time, server_default=sa.text("tiergate_now()"), nullable=False),
        sa.Column("finished_at", time),
        sa.Column("erased_calls", sa.Integer(), nullable=False),
        sa.Column("other_mentions", sa.Integer(), nullable=False),
        sa.Column("searched", sa.Boolean(), nullable=False),
        sa.Column("unsettled", sa.ARRAY(sa.Text())),
        sa.Column("kept_in", sa.ARRAY(sa.Text())),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "erasures_due", "erasures", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL")
    )


def _audit_texts() -> None:
    op.create_table(
        "audit_texts",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    # In the database, so that it also holds for what the previous release writes during a rollout.
    op.execute(
        f"""
        CREATE FUNCTION tiergate_keep_text_apart() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO audit_texts VALUES (NEW.id, NEW.project, NEW.detail);
            NEW.detail = regexp_replace(NEW.detail, {_FREE_TEXT}, {_NULLED}, 'g');
            RETURN NEW;
        END $$
        """
    )
    op.execute(
        "CREATE TRIGGER text_apart BEFORE INSERT ON audit_log FOR EACH ROW "
        f"WHEN (NEW.detail ~ {_FREE_TEXT}) EXECUTE FUNCTION tiergate_keep_text_apart()"
    )
    op.execute(
        "INSERT INTO audit_texts SELECT id, project, detail FROM audit_log "
        f"WHERE detail ~ {_FREE_TEXT}"
    )
    op.execute("ALTER TABLE audit_log DISABLE TRIGGER append_only")
    op.execute(
        f"UPDATE audit_log SET detail = regexp_replace(detail, {_FREE_TEXT}, {_NULLED}, 'g') "
        "WHERE id IN (SELECT id FROM audit_texts)"
    )
    op.execute("ALTER TABLE audit_log ENABLE TRIGGER append_only")
