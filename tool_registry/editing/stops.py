"""Kill switches and revoked tokens."""

from datetime import UTC, datetime, timedelta

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, delete

from policies.state.facts import SwitchKind
from policies.values.json_values import encode_json
from tool_registry.editing.edits import Edit
from tool_registry.tables import RevocationRow, SwitchRow

_CLOCK_SKEW = timedelta(days=1)


async def disable(edit: Edit, kind: SwitchKind, name: str, reason: str | None) -> None:
    """Admission reads the switches themselves, so the catalog's revision stays."""
    why = encode_json(reason or "").decode()
    row = {"project": edit.project, "kind": kind, "name": name, "created_by": edit.actor}
    added = await edit.session.exec(
        insert(SwitchRow).values(**row, reason=why).on_conflict_do_nothing()
    )
    if added.rowcount:
        edit.audit(f"{kind}.disabled", name, reason=reason)


async def enable(edit: Edit, kind: SwitchKind, name: str, reason: str | None) -> bool:
    """Whether it had been disabled."""
    removed = await edit.session.exec(
        delete(SwitchRow).filter_by(project=edit.project, kind=kind, name=name)
    )
    if removed.rowcount:
        edit.audit(f"{kind}.enabled", name, reason=reason)
    return bool(removed.rowcount)


async def revoke(
    edit: Edit, kind: str, value: str, reason: str | None, *, expires_at: float | None = None
) -> RevocationRow:
    await edit.move_revision()
    # This clock rather than the database's, since it is compared with a token's own times.
    now = datetime.now(UTC)
    # Every replica holds them all in memory, and each sign-out adds one.
    spent = col(RevocationRow.expires_at) < now - _CLOCK_SKEW
    await edit.session.exec(delete(RevocationRow).filter_by(project=edit.project).where(spent))
    edit.audit("token.revoked", value, kind=kind, reason=reason)
    row = RevocationRow(
        project=edit.project, kind=kind, value=value, revoked_by=edit.actor, revoked_at=now
    )
    row.expires_at = None if expires_at is None else datetime.fromtimestamp(expires_at, UTC)
    return await edit.session.merge(row)
