"""What each agent has done today, across all of its runs."""

from decimal import Decimal

from litestar import get
from msgspec import Struct

from gateway.api.guards import Visiting, allow
from gateway.api.requests import Paged
from gateway.api.views import CallCounts
from gateway.paging import Page
from policies.access.principals import REVIEWERS
from policies.state.usage import AgentUsage


class AgentView(Struct):
    agent: str
    disabled: bool
    calls_today: CallCounts
    spend_today: dict[str, Decimal]
    # Runs that were paused, killed or refused as a loop.
    stopped_runs_today: int
    stopped_runs: int


@get("/v1/agents", guards=allow(*REVIEWERS))
async def list_agents(visit: Visiting, paging: Paged) -> Page[AgentView]:
    """Each agent's use today (UTC), and how many of its runs had to be stopped."""
    async with visit.reading() as reader:
        page, disabled = await reader.agents(paging), await reader.disabled("agent")

    def view(agent: tuple[str, AgentUsage]) -> AgentView:
        sub, usage = agent
        today = (CallCounts.of(usage.day_calls), usage.day_spend, usage.day_stopped_runs)
        return AgentView(sub, sub in disabled, *today, usage.stopped_runs)

    return page.map(view)


routes = [list_agents]
