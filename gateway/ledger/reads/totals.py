"""Sums over the daily tallies."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from sqlmodel import func, select

from gateway.ledger.reads.reader import Reader
from gateway.ledger.tables import TallyRow
from policies.state.tallies import Tally

Totals = defaultdict[str, Tally]


async def totals_by(
    reader: Reader, column: Literal["day", "agent", "tool"], since: date
) -> dict[Any, Totals]:
    """For each value of `column`, a tally of each `TallyKind`. Amounts add up only by tool."""
    key = getattr(TallyRow, column)
    sums = [func.sum(part) for part in (TallyRow.count, TallyRow.cost_usd, TallyRow.amount)]
    query = select(key, TallyRow.what, *sums).group_by(key, TallyRow.what)
    rows = await reader.session.exec(
        query.where(TallyRow.project == reader.project, TallyRow.day >= since)
    )
    totals: dict[Any, Totals] = {}
    for name, what, count, cost_usd, amount in rows:
        tally = Tally(int(count), cost_usd, amount if column == "tool" else Decimal(0))
        totals.setdefault(name, defaultdict(Tally))[what] = tally
    return totals
