"""Asking for an erasure, and learning how it went."""

import asyncio
import time

from sqlalchemy import func, update
from sqlmodel import col, select

from gateway.calls.ids import new_id
from gateway.ledger.keys import LOST
from gateway.ledger.tables import ErasureRow, TagRow
from gateway.operations.visit import Visit
from policies.lifecycle.erasing import Eraser
from policies.state.tags import LABEL, read_label
from policies.values.errors import Invalid, Unavailable
from tool_registry.tables import ProjectRow


async def erase(visit: Visit, label: str) -> str:
    """Its id. From here on it is carried out, whatever becomes of this replica."""
    (name, value), key = read_label(label), visit.services.ledger.key
    if key.is_lost:
        raise Unavailable(LOST)
    await _require_label(visit, name)
    async with visit.stopping() as edit:
        # Every replica looks for erased twins before there is one.
        await edit.move_revision()
        marked = update(ProjectRow).filter_by(name=edit.project).values(has_erased=True)
        await edit.session.exec(marked)
        erasure = ErasureRow(
            id=new_id("erasure"),
            project=edit.project,
            label_name=name,
            sealed_label=key.seal(label),
            due_at=(await edit.session.exec(select(func.tiergate_now()))).one(),
            created_by=edit.actor,
            searched=Eraser(value, key.for_digests).searches,
        )
        edit.session.add(erasure)
        edit.audit("erasure.requested", erasure.id, label=name)
    return erasure.id


async def find_erasure(visit: Visit, erasure_id: str, wait_seconds: float = 0) -> ErasureRow:
    until = time.monotonic() + wait_seconds
    while True:
        async with visit.reading() as reader:
            erasure: ErasureRow = await reader.row(ErasureRow, "erasure", erasure_id)
        if erasure.finished_at or time.monotonic() >= until or visit.services.watcher.closed:
            return erasure
        await asyncio.sleep(0.1)


async def _require_label(visit: Visit, name: str) -> None:
    """A misspelt one would take the value out of the calls, and leave the rest of them."""
    known = {label for tool in visit.catalog.tools.values() for label in tool.rules.labels}
    if name in known:
        return
    stored = col(TagRow.tag).startswith(f"{LABEL}{name}:", autoescape=True)
    async with visit.reading() as reader:
        query = select(TagRow.tag).filter_by(project=reader.project).where(stored)
        if not (await reader.session.exec(query.limit(1))).first():
            names = ", ".join(sorted(known)) or "none"
            raise Invalid(f"label: no tool or stored call has `{name}`; the tools' are: {names}")
