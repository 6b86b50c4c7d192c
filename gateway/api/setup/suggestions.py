"""Settings suggested by a project's history."""

from typing import Annotated

from litestar import get
from litestar.params import QueryParameter

from gateway.api.guards import Visiting, allow
from gateway.operations.suggestions import Proposal, propose
from policies.access.principals import Role
from policies.state.usage import DAY


@get("/v1/suggestions", guards=allow(Role.ADMIN))
async def get_suggestions(
    visit: Visiting, seconds: Annotated[int, QueryParameter(ge=1, le=10**15)] = 30 * DAY
) -> Proposal:
    """Budgets, limits and tools' settings that fit the last `seconds`. Nothing is changed."""
    return await propose(visit, seconds)


routes = [get_suggestions]
