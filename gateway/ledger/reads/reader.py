"""Reading the ledger for people and hosts. Every query is confined to one project."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from msgspec import Raw
from sqlmodel import col, func, or_, select
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.ledger.documents import (
    load_call,
    load_escalation,
    load_followed,
    load_run,
    load_usage,
    person_as_stored,
)
from gateway.ledger.keys import LedgerKey
from gateway.ledger.tables import AgentRow, CallRow, EscalationRow, FollowedRow, RunRow
from gateway.paging import Page, Paging
from policies.access.principals import Principal
from policies.state.books import WHOLE_PROJECT
from policies.state.calls import CallRecord
from policies.state.escalations import Escalation, EscalationState
from policies.state.facts import SwitchKind
from policies.state.meanings import Context
from policies.state.runs import FollowedCall, Run
from policies.state.usage import AgentUsage
from policies.values.envelope import Envelope
from policies.values.errors import NotFound
from policies.values.json_values import decode_stored
from policies.values.names import quoted
from tool_registry.tables import SwitchRow, ToolVersionRow

# Of arguments and results. A thousand calls at the size limits would be 9 GB.
_PAGE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class StoredCall:
    record: CallRecord
    arguments: str
    result: str | None
    context: str | None = None
    # What its agent asked for, if a person has edited it.
    original_arguments: str | None = None

    @property
    def lookups(self) -> dict[str, Any]:
        return Context.of(self.context).lookups

    def envelope(self) -> Envelope:
        envelope = self.record.envelope()
        if self.result is not None and envelope.shows_result:
            envelope.result = Raw(self.result)
        return envelope


@dataclass(frozen=True)
class StoredEscalation:
    escalation: Escalation
    call: StoredCall


@dataclass(frozen=True)
class Reader:
    session: AsyncSession
    project: str
    key: LedgerKey

    async def run(self, run_id: str) -> tuple[Run, str | None]:
        """The run, and the JSON that it was closed with."""
        row = await self.row(RunRow, "run", run_id)
        return load_run(row.document), row.closing

    async def runs(self, paging: Paging, **filters: str | None) -> Page[Run]:
        page = await self.run_rows(paging, **filters)
        return page.map(lambda row: load_run(row.document or ""))

    async def run_rows(
        self,
        paging: Paging,
        agent: str | None = None,
        tool: str | None = None,
        id_part: str | None = None,
        **filters: Any,
    ) -> Page[RunRow]:
        """Newest first. An agent's runs are those that it opened or was added to."""
        query = select(RunRow).filter_by(project=self.project, **_given(filters))
        if agent:
            added = col(RunRow.agents).bool_op("@>")([agent])
            query = query.where(or_(RunRow.agent == agent, added))
        if id_part:
            query = query.where(col(RunRow.id).icontains(id_part, autoescape=True))
        if tool:
            query = query.where(col(RunRow.tools).bool_op("@>")([tool]))
        return await paging.fetch(self.session, query, RunRow.created_at, RunRow.id)

    async def call(self, call_id: str) -> StoredCall:
        return await self._with_result(await self.row(CallRow, "call", call_id))

    async def followed(self, run: Run, call_id: str) -> FollowedCall | None:
        row = await self.session.get(FollowedRow, (call_id, run.id))
        return run.followed.get(call_id, load_followed(row.document) if row else None)

    async def calls(
        self, run_id: str, paging: Paging, caller: Principal | None
    ) -> Page[StoredCall]:
        """Those that `caller` may see, or all."""
        filters = _given({"run_id": run_id, "agent": caller.confined_to if caller else None})
        query: Any = select(CallRow.id, CallRow.index).filter_by(project=self.project, **filters)
        query = query.where(*for_the_person_of(caller)) if caller else query
        return await self.page_of_calls(query, paging, CallRow.index, oldest_first=True)

    async def page_of_calls(
        self, ids: Any, paging: Paging, order: Any, *, oldest_first: bool = False
    ) -> Page[StoredCall]:
        page: Page[Any] = await paging.fetch(
            self.session,
            ids,
            order,
            oldest_first=oldest_first,
            how_many_fit=lambda rows: self._how_many_fit([row.id for row in rows]),
        )
        calls = await self._calls_by_id([row.id for row in page.items])
        return page.map(lambda row: calls[row.id])

    async def calls_at(self, run_id: str, indexes: list[int]) -> list[StoredCall]:
        query = select(CallRow).filter_by(project=self.project, run_id=run_id)
        rows = await self.session.exec(
            query.where(col(CallRow.index).in_(indexes)).order_by(col(CallRow.index))
        )
        return [await self._with_result(row) for row in rows.all()]

    async def agents(self, paging: Paging) -> Page[tuple[str, AgentUsage]]:
        query = (
            select(AgentRow).filter_by(project=self.project).where(AgentRow.name != WHOLE_PROJECT)
        )
        page = await paging.fetch(self.session, query, AgentRow.name, oldest_first=True)
        now = (await self.session.exec(select(func.tiergate_now()))).one().timestamp()

        def as_of_now(row: AgentRow) -> tuple[str, AgentUsage]:
            usage = load_usage(row.document or "{}")
            usage.turn_to(now)
            return row.name, usage

        return page.map(as_of_now)

    async def usage(self, agent: str) -> AgentUsage:
        query = select(AgentRow.document).filter_by(project=self.project, name=agent)
        return load_usage((await self.session.exec(query)).first() or "{}")

    async def disabled(self, kind: SwitchKind) -> set[str]:
        query = select(SwitchRow.name).filter_by(project=self.project, kind=kind)
        return set(await self.session.exec(query))

    async def redactions(self, tools: set[str]) -> dict[str, list[str]]:
        """All that each tool has ever redacted, so that no edit or removal bares its old calls."""
        query = select(ToolVersionRow).filter_by(project=self.project)
        pointers: dict[str, set[str]] = {}
        for row in await self.session.exec(query.where(col(ToolVersionRow.name).in_(tools))):
            pointers.setdefault(row.name, set()).update(decode_stored(row.definition)["redact"])
        return {tool: sorted(found) for tool, found in pointers.items()}

    async def escalation(self, escalation_id: str) -> StoredEscalation:
        row = await self.row(EscalationRow, "escalation", escalation_id)
        return StoredEscalation(load_escalation(row.document), await self.call(row.call_id))

    async def escalations(self, paging: Paging, **filters: str | None) -> Page[StoredEscalation]:
        query = select(EscalationRow).filter_by(project=self.project, **_given(filters))
        # A queue is worked from its oldest end, and history is read from its newest.
        page = await paging.fetch(
            self.session,
            query,
            EscalationRow.created_at,
            EscalationRow.id,
            oldest_first=filters.get("state") == EscalationState.PENDING,
            how_many_fit=lambda rows: self._how_many_fit([row.call_id for row in rows]),
        )
        calls = await self._calls_by_id([row.call_id for row in page.items])
        return page.map(
            lambda row: StoredEscalation(load_escalation(row.document), calls[row.call_id])
        )

    async def _how_many_fit(self, call_ids: list[str]) -> int:
        """In one page, and at least one. Postgres knows a text's length without reading it."""
        asked = func.octet_length(CallRow.arguments) + func.coalesce(
            func.octet_length(CallRow.context), 0
        )
        query = select(CallRow.id, CallRow.document, asked)
        rows = await self.session.exec(query.where(col(CallRow.id).in_(call_ids)))
        calls = {
            row_id: (size, _original(load_call(text)) or row_id) for row_id, text, size in rows
        }
        lengths = select(CallRow.id, func.coalesce(func.octet_length(CallRow.result), 0))
        holders = col(CallRow.id).in_([holder for _, holder in calls.values()])
        results = dict((await self.session.exec(lengths.where(holders))).all())
        sizes = (size + results.get(holder, 0) for size, holder in map(calls.__getitem__, call_ids))
        return max(sum(total <= _PAGE_BYTES for total in accumulate(sizes)), 1)

    async def _calls_by_id(self, call_ids: list[str]) -> dict[str, StoredCall]:
        rows = await self.session.exec(select(CallRow).where(col(CallRow.id).in_(call_ids)))
        return {row.id: await self._with_result(row) for row in rows.all()}

    async def _with_result(self, row: CallRow) -> StoredCall:
        record = load_call(row.document)
        result = row.result
        if original_id := _original(record):
            original = await self.session.get(CallRow, original_id)
            result = original.result if original else None
        rest = map(self.key.open, (result, row.context, row.original_arguments))
        return StoredCall(record, self.key.open(row.arguments), *rest)

    async def row(self, table: Any, what: str, row_id: str) -> Any:
        row = None
        if row_id.isprintable():
            found = await self.session.exec(
                select(table).filter_by(project=self.project, id=row_id)
            )
            row = found.first()
        if row is None:
            raise NotFound(f"There is no {what} {quoted(row_id)}")
        return row


def _original(record: CallRecord) -> str | None:
    """A duplicate shows the result of the call that it repeats."""
    return record.verdict.duplicate_of if record.verdict else None


def _given(filters: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in filters.items() if value is not None}


def for_the_person_of(caller: Principal) -> list[Any]:
    """As `sees_call` has it, for a query."""
    if caller.oversees or caller.on_behalf_of is None:
        return []
    return [func.tiergate_person(CallRow.document).in_(["", person_as_stored(caller.on_behalf_of)])]
