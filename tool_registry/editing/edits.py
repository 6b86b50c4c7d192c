"""One transaction on a project's registry, and the audit log that it writes to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col
from sqlmodel.ext.asyncio.session import AsyncSession

from policies.values.json_values import encode_json
from tool_registry.credentials import Vault
from tool_registry.differences import Difference
from tool_registry.tables import AuditRow, ProjectRow


class Change(Struct, frozen=True):
    kind: Literal["tool", "policy", "server"]
    name: str
    action: Literal["created", "updated", "unchanged", "removed"]
    version: int
    fields: list[Difference] = []


@dataclass
class Edit:
    session: AsyncSession
    project: str
    actor: str
    vault: Vault
    check_url: Callable[[str], None]
    # Only the operator's own file may make the gateway start a program.
    may_name_commands: bool = False
    # About the project as the edit left it, once it has ended.
    warnings: Sequence[str] = ()

    async def move_revision(self) -> None:
        """So that every replica loads the catalog anew. It locks the project's row."""
        moved = {"revision": col(ProjectRow.revision) + 1}
        await self.session.exec(
            insert(ProjectRow)
            .values(name=self.project, revision=1)
            .on_conflict_do_update(index_elements=["name"], set_=moved)
        )

    def logged(self, change: Change) -> Change:
        action = f"{change.kind}.{change.action}"
        self.audit(action, change.name, version=change.version, fields=change.fields)
        return change

    def audit(self, action: str, target: str, **detail: Any) -> None:
        self.session.add(
            AuditRow(
                project=self.project,
                actor=self.actor,
                action=action,
                target=target,
                detail=encode_json(detail).decode(),
            )
        )
