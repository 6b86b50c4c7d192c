"""The registry's tables. JSON is stored as text, since `jsonb` can hold no NUL."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, DateTime, Index, Text, text
from sqlmodel import Field, SQLModel


def text_key() -> Any:
    return Field(primary_key=True, sa_type=Text)


def text_field(**options: Any) -> Any:
    return Field(sa_type=Text, **options)


def time_field(**options: Any) -> Any:
    return Field(sa_type=DateTime(timezone=True), **options)


def time_of_insert() -> Any:
    return time_field(default=None, sa_column_kwargs={"server_default": text("tiergate_now()")})


class ProjectRow(SQLModel, table=True):
    __tablename__ = "projects"

    name: str = text_key()
    # Goes up with every change to tools, policy or revocations. Caches are checked against it.
    revision: int = Field(sa_type=BigInteger)
    # From its first erasure on, its calls look for erased twins too.
    has_erased: bool | None = None


class ToolRow(SQLModel, table=True):
    __tablename__ = "tools"

    project: str = text_key()
    name: str = text_key()
    version: int
    # With its secrets masked, and without its defaults.
    definition: str = text_field()
    sealed_secrets: str | None = text_field(default=None)
    # The manifest that made it, which alone may prune it.
    owner: str | None = text_field(default=None)


class ToolVersionRow(SQLModel, table=True):
    __tablename__ = "tool_versions"

    project: str = text_key()
    name: str = text_key()
    version: int = Field(primary_key=True)
    definition: str = text_field()
    created_by: str = text_field()
    created_at: datetime = time_of_insert()


class ServerRow(SQLModel, table=True):
    """Its fields are as in `ToolRow`."""

    __tablename__ = "servers"

    project: str = text_key()
    name: str = text_key()
    version: int
    definition: str = text_field()
    sealed_secrets: str | None = text_field(default=None)
    owner: str | None = text_field(default=None)


class PinRow(SQLModel, table=True):
    """What is known of how a pinned tool's server lists it."""

    __tablename__ = "pins"
    __table_args__ = (Index("pins_due", "due_at"),)

    project: str = text_key()
    tool: str = text_key()
    due_at: datetime = time_field()
    # The JSON that the server last gave while it fitted the pin.
    pinned: str | None = text_field(default=None)
    # Once it has drifted: the JSON that it gives instead, which is `null` if it lists no such tool.
    listed: str | None = text_field(default=None)
    drifted_from: str | None = text_field(default=None)
    drifted_at: datetime | None = time_field(default=None)
    # It has fitted its pin since, so the same change would be a new drift.
    has_changed_back: bool | None = None


class PolicyVersionRow(SQLModel, table=True):
    __tablename__ = "policy_versions"

    project: str = text_key()
    version: int = Field(primary_key=True)
    overrides: str = text_field()
    created_by: str = text_field()
    created_at: datetime = time_of_insert()


class AppliedManifestRow(SQLModel, table=True):
    __tablename__ = "applied_manifests"

    project: str = text_key()
    digest: str = text_key()
    created_at: datetime = time_of_insert()


class ReleaseRow(SQLModel, table=True):
    """What `serve --release` last applied under that name."""

    __tablename__ = "releases"

    project: str = text_key()
    name: str = text_key()
    digest: str = text_field()
    policy: str = text_field()


class RevocationRow(SQLModel, table=True):
    __tablename__ = "revocations"

    project: str = text_key()
    # `jti`, or `sub` for every token of a subject issued up to `revoked_at`.
    kind: str = text_key()
    value: str = text_key()
    revoked_by: str = text_field()
    revoked_at: datetime = time_field()
    # When the token would have ended anyway, if that is known.
    expires_at: datetime | None = time_field(default=None)


class SwitchRow(SQLModel, table=True):
    """A project, agent or tool that is disabled. It outlives the tool's removal."""

    __tablename__ = "switches"

    project: str = text_key()
    kind: str = text_key()
    name: str = text_key()
    # A JSON string.
    reason: str = text_field()
    created_by: str = text_field()
    created_at: datetime = time_of_insert()


class AuditRow(SQLModel, table=True):
    """A trigger refuses updates and deletes."""

    __tablename__ = "audit_log"
    __table_args__ = (
        Index("audit_log_by_project", "project", "id"),
        Index("audit_log_by_target", "project", "target", "id"),
    )

    id: int | None = Field(default=None, primary_key=True, sa_type=BigInteger)
    project: str = text_field()
    actor: str = text_field()
    action: str = text_field()
    target: str = text_field()
    detail: str = text_field()
    created_at: datetime = time_of_insert()


class AuditTextRow(SQLModel, table=True):
    """The whole `detail` of an entry that has free text, which an erasure may have to change.

    A trigger puts it here, and leaves null in the log for each `reason` and `when`.
    """

    __tablename__ = "audit_texts"

    id: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    project: str = text_field()
    detail: str = text_field()
