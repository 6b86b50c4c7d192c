"""Changes to one project's registry. Each goes in the audit log, in the same transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from sqlmodel import col, func, select
from sqlmodel.ext.asyncio.session import AsyncSession

from policies.documents import Difference, differences, to_document
from policies.errors import Invalid, NotFound
from policies.facts import SwitchKind
from policies.json_values import decode_stored, encode_json
from policies.names import check_simple_name, quoted
from policies.policy import build_policy, patch_overrides
from tool_registry.credentials import MASK, Vault
from tool_registry.definitions import ToolDefinition, load_definition
from tool_registry.mcp_upstream import McpUpstream
from tool_registry.tables import (
    AppliedManifestRow,
    AuditRow,
    PolicyVersionRow,
    RevocationRow,
    SwitchRow,
    ToolRow,
    ToolVersionRow,
)


class Change(Struct, frozen=True):
    kind: Literal["tool", "policy"]
    name: str
    action: Literal["created", "updated", "unchanged", "removed"]
    version: int
    fields: list[Difference] = []


async def latest_policy(session: AsyncSession, project: str) -> tuple[int, dict[str, Any]]:
    """Its version and overrides. Version 0 is the defaults."""
    found = await session.exec(
        select(PolicyVersionRow)
        .where(PolicyVersionRow.project == project)
        .order_by(col(PolicyVersionRow.version).desc())
        .limit(1)
    )
    row = found.first()
    return (row.version, decode_stored(row.overrides)) if row else (0, {})


@dataclass
class Edit:
    session: AsyncSession
    project: str
    actor: str
    vault: Vault
    check_url: Callable[[str], None]
    # Only the operator's own file may make the gateway start a program.
    may_name_commands: bool = False

    async def put_tool(
        self, name: str, definition: ToolDefinition, owner: str | None = None
    ) -> Change:
        check_simple_name(name, "The tool name")
        self._check_destination(definition)
        row = await self.session.get(ToolRow, (self.project, name))
        before = load_definition(row.definition) if row else None
        known = self.vault.open(row.sealed_secrets, before.origin) if row and before else {}
        same_origin = before is not None and before.origin == definition.origin
        secrets = _fill_masks(definition.secrets, known or {}, same_origin=same_origin)
        masked = definition.with_secrets(dict.fromkeys(secrets, MASK))

        fields = differences(to_document(before) if before else {}, to_document(masked))
        fields += [
            Difference(f"upstream.{place}", MASK, f"{MASK} (changed)")
            for place, value in secrets.items()
            if before and place in before.secrets and value != (known or {}).get(place)
        ]
        if row is None:
            row = ToolRow(project=self.project, name=name, version=0, definition="", owner=owner)
        elif owner is not None and owner != row.owner:
            fields.append(Difference("owner", row.owner, owner))
            row.owner = owner
        # Sealed anew even when nothing changed, which moves the values to the newest key.
        row.sealed_secrets = self.vault.seal(secrets, definition.origin)
        if not fields:
            return Change("tool", name, "unchanged", row.version)

        row.version, row.definition = await self._next_version(name), encode_json(masked).decode()
        self.session.add(row)
        self.session.add(
            ToolVersionRow(
                project=self.project,
                name=name,
                version=row.version,
                definition=row.definition,
                created_by=self.actor,
            )
        )
        return self._logged(
            Change("tool", name, "updated" if before else "created", row.version, fields)
        )

    async def remove_tool(self, name: str) -> Change:
        check_simple_name(name, "The tool name")
        row = await self.session.get(ToolRow, (self.project, name))
        if row is None:
            raise NotFound(f"There is no tool named {quoted(name)}")
        await self.session.delete(row)
        return self._logged(Change("tool", name, "removed", row.version))

    async def tools_of(self, owner: str) -> list[str]:
        names = await self.session.exec(
            select(ToolRow.name)
            .where(ToolRow.project == self.project, ToolRow.owner == owner)
            .order_by(col(ToolRow.name))
        )
        return list(names)

    async def patch_policy(self, patch: Any) -> Change:
        version, before = await latest_policy(self.session, self.project)
        after = patch_overrides(before, patch)
        fields = differences(to_document(build_policy(before)), to_document(build_policy(after)))
        if not fields:
            return Change("policy", "policy", "unchanged", version)
        self.session.add(
            PolicyVersionRow(
                project=self.project,
                version=version + 1,
                overrides=encode_json(after).decode(),
                created_by=self.actor,
            )
        )
        return self._logged(Change("policy", "policy", "updated", version + 1, fields))

    async def note_manifest(self, content: bytes) -> bool:
        """Remember that this content is applied. False if it had been before."""
        digests = self.vault.digests(content)
        rows = [await self.session.get(AppliedManifestRow, (self.project, d)) for d in digests]
        if rows[0] is None:
            self.session.add(AppliedManifestRow(project=self.project, digest=digests[0]))
        return not any(rows)

    async def revoke(
        self, kind: str, value: str, at: datetime, reason: str | None
    ) -> RevocationRow:
        self.audit("token.revoked", value, kind=kind, reason=reason)
        return await self.session.merge(
            RevocationRow(
                project=self.project, kind=kind, value=value, revoked_by=self.actor, revoked_at=at
            )
        )

    async def disable(self, kind: SwitchKind, name: str, reason: str | None) -> None:
        if await self.session.get(SwitchRow, (self.project, kind, name)) is None:
            self.session.add(
                SwitchRow(
                    project=self.project,
                    kind=kind,
                    name=name,
                    reason=encode_json(reason or "").decode(),
                    created_by=self.actor,
                )
            )
            self.audit(f"{kind}.disabled", name, reason=reason)

    async def enable(self, kind: SwitchKind, name: str, reason: str | None) -> bool:
        """Whether it had been disabled."""
        row = await self.session.get(SwitchRow, (self.project, kind, name))
        if row is not None:
            await self.session.delete(row)
            self.audit(f"{kind}.enabled", name, reason=reason)
        return row is not None

    def _check_destination(self, definition: ToolDefinition) -> None:
        upstream = definition.upstream
        if isinstance(upstream, McpUpstream) and upstream.command and not self.may_name_commands:
            raise Invalid(
                "upstream.command: a tool that the gateway starts can be declared only in the "
                "file given to `tiergate serve --config`"
            )
        for place, url in zip(("url", "oauth.token_url"), definition.urls, strict=False):
            try:
                self.check_url(url)
            except Invalid as error:
                raise Invalid(f"upstream.{place}: {error}") from None

    async def _next_version(self, name: str) -> int:
        # Counted from the history, so that a tool removed and made again repeats no number.
        found = await self.session.exec(
            select(func.max(ToolVersionRow.version)).where(
                ToolVersionRow.project == self.project, ToolVersionRow.name == name
            )
        )
        return (found.one() or 0) + 1

    def _logged(self, change: Change) -> Change:
        action = f"{change.kind}.{change.action}"
        self.audit(action, change.name, version=change.version, fields=change.fields)
        return change

    def audit(self, action: str, subject: str, **detail: Any) -> None:
        self.session.add(
            AuditRow(
                project=self.project,
                actor=self.actor,
                action=action,
                subject=subject,
                detail=encode_json(detail).decode(),
            )
        )


def _fill_masks(
    secrets: dict[str, str], known: dict[str, str], *, same_origin: bool
) -> dict[str, str]:
    """A masked value stands for the stored one, but never on the way to another origin."""
    for name, value in secrets.items():
        if value == MASK and not (same_origin and name in known):
            why = "the origin has changed" if name in known else "no stored value can be read"
            raise Invalid(f"upstream.{name}: give its real value, since {why}")
    return {name: known[name] if value == MASK else value for name, value in secrets.items()}
