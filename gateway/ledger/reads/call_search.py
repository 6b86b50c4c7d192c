"""Finding calls across runs. A label or a rule goes by an index, and the rest narrows that."""

from datetime import UTC, datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import func, null, or_, union_all
from sqlmodel import col, select

from gateway.ledger.reads.reader import Reader, for_the_person_of
from gateway.ledger.tables import CallRow, TagRow
from policies.access.principals import Principal
from policies.state.tags import RULE, tags_for
from policies.values.envelope import Status
from policies.values.errors import Invalid
from policies.values.names import check_label, quoted


class CallSearch(Struct, frozen=True, kw_only=True):
    label: str | None = None
    tool: str | None = None
    agent: str | None = None
    status: str | None = None
    rule: str | None = None
    since: str | None = None
    until: str | None = None


async def ids_of_calls(reader: Reader, caller: Principal, search: CallSearch) -> tuple[Any, Any]:
    """A query for those that `caller` may see, and the column to page by. Ids sort by time."""
    conditions, tagged = _conditions(reader, caller, search), []
    if search.label is not None:
        tagged.append(tags_for(search.label, reader.key.for_digests))
    if search.rule is not None:
        tagged.append([RULE + check_label(search.rule, "rule")])
    if not tagged:
        return select(CallRow.id, CallRow.index).where(*conditions), CallRow.id
    ids: Any = select(col(TagRow.call_id).label("id")).where(TagRow.project == reader.project)
    conditions += [col(CallRow.id).in_(ids.where(col(TagRow.tag).in_(each))) for each in tagged[1:]]
    # Each tag's calls are in order, so the search ends with its page. As a join, Postgres might
    # choose to read every call instead.
    each = [ids.where(TagRow.tag == tag) for tag in tagged[0]]
    # A union is read whole, and it is rare for a label to be in use under both of its tags.
    in_use = [query for query in each if (await reader.session.exec(query.limit(1))).first()]
    found = (union_all(*in_use) if in_use[1:] else (in_use or each)[0]).subquery()
    index = select(CallRow.index).where(CallRow.id == found.c.id, *conditions).scalar_subquery()
    return select(found.c.id, null()).where(index.is_not(None)), found.c.id


def _conditions(reader: Reader, caller: Principal, search: CallSearch) -> list[Any]:
    conditions: list[Any] = [CallRow.project == reader.project, *for_the_person_of(caller)]
    if not caller.oversees:
        conditions.append(CallRow.agent == caller.sub)
        conditions += [CallRow.run_id == caller.run] if caller.run else []
    for name in ("tool", "agent"):
        if (value := getattr(search, name)) is not None:
            conditions.append(getattr(CallRow, name) == check_label(value, name))
    if search.label is not None and not caller.reviews:
        # Or it could learn what a lookup found by guessing.
        conditions.append(~_has('"has_lookups":true'))
    if search.status is not None:
        conditions.append(_has_status(search.status))
    if search.since is not None:
        conditions.append(CallRow.created_at >= _moment(search.since, "since"))
    if search.until is not None:
        conditions.append(CallRow.created_at < _moment(search.until, "until"))
    return conditions


def _has(text: str) -> Any:
    """A quote inside a JSON text is escaped, so only the document's own members can match."""
    return func.strpos(CallRow.document, text) > 0


def _has_status(status: str) -> Any:
    if status not in set(Status):
        raise Invalid(f"status: there is no {quoted(status)}; there are {', '.join(Status)}")
    stored = _has(f'"verdict":{{"status":"{status}"')
    return or_(stored, ~_has('"verdict":{')) if status == Status.IN_PROGRESS else stored


def _moment(text: str, name: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Invalid(
            f"{name}: {quoted(text)} is no time such as 2026-03-01 or 2026-03-01T09:30:00Z. "
            "In a URL, write + as %2B"
        ) from None
