"""What the project's history suggests. The Policy page fetches it, as it can take a moment."""

import shlex
from typing import Annotated

from litestar import Response, get
from litestar.params import QueryParameter

from gateway.api.guards import Visiting
from gateway.api.requests import AnyRequest
from gateway.console.pages import page
from gateway.console.sessions import signed_in
from gateway.operations.suggestions import propose
from policies.access.principals import Role
from policies.state.usage import DAY
from policies.values.json_values import encode_json


@get("/policy/suggestions", guards=signed_in(Role.ADMIN))
async def show_suggestions(
    request: AnyRequest, visit: Visiting, days: Annotated[int, QueryParameter(ge=1, le=3650)] = 30
) -> Response[str]:
    proposal = await propose(visit, days * DAY)
    patch = shlex.quote(encode_json(proposal.patch).decode())
    return await page(request, visit, "suggestions.html", proposal=proposal, patch=patch, days=days)


routes = [show_suggestions]
