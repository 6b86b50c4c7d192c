"""The overview: who loops, what it costs, and what the gateway prevented."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated

from litestar import Response, get
from litestar.params import QueryParameter

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console.pages import page
from gateway.console.parts.charts import Chart
from gateway.console.sessions import signed_in
from gateway.ledger.reads.inbox import database_time
from gateway.ledger.reads.totals import Totals, totals_by
from policies.access.principals import REVIEWERS
from policies.lifecycle.tallying import PREVENTED
from policies.state.stops import StopKind
from policies.state.tallies import RUN_STOPPED, Tally, TallyKind

_LOOPS = (TallyKind.LOOP_WARNED, TallyKind.LOOP_HELD, TallyKind.LOOP_REFUSED)
_PREVENTED = tuple(PREVENTED.values())


@get("/overview", guards=signed_in(*REVIEWERS))
async def overview(
    request: AnyRequest, visit: Visiting, days: Annotated[int, QueryParameter(ge=1, le=90)] = 7
) -> Response[str]:
    async with visit.reading() as reader:
        today = datetime.fromtimestamp(await database_time(reader), UTC).date()
        dates = [today - timedelta(ago) for ago in reversed(range(days))]
        by_day = await totals_by(reader, "day", dates[0])
        by_agent = await totals_by(reader, "agent", dates[0])
        by_tool = await totals_by(reader, "tool", dates[0])
    total = {what: _add(totals[what] for totals in by_day.values()) for what in TallyKind}
    stopped = {
        kind: sum(totals[RUN_STOPPED + kind].count for totals in by_day.values())
        for kind in StopKind
    }
    bars = [[by_day.get(day, defaultdict(Tally))[what].count for what in _LOOPS] for day in dates]
    return await page(
        request,
        visit,
        "overview.html",
        days=days,
        total=total,
        stopped={kind: runs for kind, runs in stopped.items() if runs},
        looped=_add(total[what] for what in _LOOPS),
        prevented=_add(total[what] for what in _PREVENTED),
        chart=Chart(("warned", "held", "refused"), [f"{day:%b %d}" for day in dates], bars),
        agents=_most(by_agent, *_LOOPS, TallyKind.RUN_AT_LIMIT),
        tools=_most(by_tool, *_LOOPS),
        prevented_tools=_most(by_tool, *_PREVENTED),
        shadow_agents=_most(by_agent, TallyKind.SHADOW_STOP),
        shadow_tools=_most(by_tool, TallyKind.SHADOW_STOP),
    )


def _add(tallies: Iterable[Tally]) -> Tally:
    """Without the amounts, which are in different units."""
    total = Tally()
    for tally in tallies:
        total.count += tally.count
        total.cost_usd += tally.cost_usd
    return total


def _most(groups: dict[str, Totals], *whats: TallyKind) -> list[tuple[str, Totals]]:
    """Those that have any, with the most first."""
    counts = {name: sum(totals[what].count for what in whats) for name, totals in groups.items()}
    names = sorted((name for name in groups if counts[name]), key=lambda n: (-counts[n], n))
    return [(name, groups[name]) for name in names]


routes = [overview]
