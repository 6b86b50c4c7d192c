"""Everywhere but in the calls themselves. The names in these statements are this file's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from gateway.erasure.work import Work
from policies.lifecycle.erasing import Eraser
from policies.state.calls import CallRecord

_AT_ONCE = 50
_OF_NO_UNSETTLED_CALL = "call_id <> ALL ($3::text[])"


@dataclass(frozen=True)
class Place:
    table: str
    column: str
    # Whether it holds one of the ledger's own documents, or any JSON.
    is_document: bool = True
    key: str = "id"
    of_project: str = "project = $1"


_ESCALATIONS = Place("escalations", "document")
_GRANTS = Place("grants", "document")
_AUDIT = Place("audit_texts", "detail", is_document=False, key="id::text")
_PLACES = (
    *(_ESCALATIONS, _GRANTS, _AUDIT),
    Place("runs", "document"),
    Place("runs", "closing", is_document=False),
    Place("switches", "reason", is_document=False, key="kind || name"),
    Place(
        *("outbox", "event", False, "id::text"),
        of_project="webhook_id IN (SELECT id FROM webhooks WHERE project = $1)",
    ),
)
# Names and settings, which other things go by. An erasure only says that they hold the value.
_KEPT = {
    "run ids": ("runs", "id"),
    "agents' names": ("agents", "name"),
    "tools' definitions": ("tool_versions", "definition"),
    "policy": ("policy_versions", "overrides"),
    "the audit log's names": ("audit_log", "concat_ws(' ', actor, target, detail)"),
}


async def erase_copies(work: Work, calls: list[CallRecord]) -> None:
    """Of labelled calls' free text, and of their keys."""
    asked = [
        f"{call.id.removeprefix('call_')}_{number + 1}"
        for call in calls
        for number in range(call.escalation.number if call.escalation else 0)
    ]
    escalations, grants = ([f"{kind}_{each}" for each in asked] for kind in ("esc", "grant"))
    without_text = partial(work.eraser.from_document, labelled=True)
    if asked:
        await _rewrite(work, _ESCALATIONS, "id = ANY ($2::text[])", escalations, without_text)
        await _rewrite(work, _GRANTS, "id = ANY ($2::text[])", grants, without_text)
        about = "id IN (SELECT id FROM audit_log WHERE project = $1 AND target = ANY ($2::text[]))"
        await _rewrite(work, _AUDIT, about, escalations + grants, without_text)
    keys = "SELECT agent, key FROM idempotency_keys WHERE call_id = ANY ($1::text[])"
    await _rename(work, await work.connection.fetch(keys, [call.id for call in calls]))


async def erase_mentions(work: Work) -> None:
    eraser, unsettled = work.eraser, [*work.unsettled]
    for place in _PLACES:
        less: Any = eraser.from_document if place.is_document else eraser.from_json
        left = (unsettled,) if place is _ESCALATIONS else ()
        rows = await _search(work, place, place.key, *left)
        for start in range(0, len(rows), _AT_ONCE):
            keys = [key for (key,) in rows[start : start + _AT_ONCE]]
            async with work.transaction():
                chosen = f"{place.key} = ANY ($2::text[])"
                count = await _rewrite(work, place, chosen, keys, less)
                await work.run("count_erased", work.id, 0, count)
            await work.rest()
    keys = await _search(work, Place("idempotency_keys", "key"), "agent, key", unsettled)
    await _rename(work, [row for row in keys if eraser.mentions(row["key"])])
    tags = await _search(work, Place("call_tags", "tag"), "DISTINCT tag", unsettled)
    await work.connection.execute(
        f"DELETE FROM call_tags WHERE project = $1 AND tag = ANY ($2) AND {_OF_NO_UNSETTLED_CALL}",
        *(work.project, [tag for (tag,) in tags if eraser.mentions(tag)], unsettled),
    )


async def kept_in(work: Work) -> list[str]:
    kept = []
    for name, (table, column) in _KEPT.items():
        if _any_mentions(work.eraser, await _search(work, Place(table, column), column)):
            kept.append(name)
    return kept


def _any_mentions(eraser: Eraser, rows: list[Any]) -> bool:
    return any(eraser.mentions(text) for (text,) in rows)


async def _search(work: Work, place: Place, wanted: str, *unsettled: list[str]) -> list[Any]:
    """The rows that may mention the value. It takes no lock."""
    query = (
        f"SELECT {wanted} FROM {place.table} WHERE {place.of_project} "
        f'AND strpos(lower({place.column} COLLATE "C"), $2) > 0 '
        f"AND {_OF_NO_UNSETTLED_CALL if unsettled else 'true'}"
    )
    return await work.connection.fetch(query, work.project, work.eraser.needle, *unsettled)


async def _rewrite(
    work: Work, place: Place, chosen: str, keys: list[str], less: Callable[[str], str]
) -> int:
    """Inside a transaction. Gives how many rows it changed."""
    rows = await work.connection.fetch(
        f"SELECT ctid, {place.column} FROM {place.table} "
        f"WHERE {place.of_project} AND {chosen} FOR UPDATE",
        *(work.project, keys),
    )
    changed = [(row, new) for row, text in rows if (new := less(text)) != text]
    update = f"UPDATE {place.table} SET {place.column} = $2 WHERE ctid = $1"
    await work.connection.executemany(update, changed)
    return len(changed)


async def _rename(work: Work, keys: list[Any]) -> None:
    for agent, key in keys:
        if (erased := work.eraser.idempotency_key(key)) != key:
            await work.run("rename_key", work.project, agent, key, erased)
