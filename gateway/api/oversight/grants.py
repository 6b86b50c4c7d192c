"""Standing approvals. One is made by approving an escalation with `grant`."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from litestar import delete, get
from litestar.params import FromPath
from msgspec import Struct
from msgspec.structs import asdict

from gateway.api.guards import Visiting, allow
from gateway.api.requests import Paged
from gateway.api.views import moment
from gateway.ledger.reads.grants import live_grants
from gateway.operations.decisions import revoke_grant
from gateway.paging import Page
from policies.access.principals import REVIEWERS
from policies.state.grants import Grant
from policies.values.money import Threshold


class GrantView(Struct, kw_only=True):
    id: str
    scope: Literal["run", "agent"]
    seconds: float
    max_calls: int | None
    max_amount: Threshold | None
    when: str | None
    tool: str
    agent: str
    run_id: str
    on_behalf_of: str | None
    escalation_id: str
    granted_by: list[str]
    created_at: datetime
    expires_at: datetime
    used_calls: int
    # In whole units.
    used_amount: Decimal
    currency: str | None

    @classmethod
    def of(cls, grant: Grant) -> "GrantView":
        fields = asdict(grant) | asdict(grant.terms)
        fields |= {name: moment(fields[name]) for name in ("created_at", "expires_at")}
        fields["granted_by"] = [vote.by for vote in grant.votes]
        return cls(**{name: fields[name] for name in cls.__struct_fields__})


@get("/v1/grants", guards=allow(*REVIEWERS))
async def list_grants(visit: Visiting, paging: Paged) -> Page[GrantView]:
    """The grants that have neither expired nor been revoked."""
    async with visit.reading() as reader:
        return (await live_grants(reader, paging)).map(GrantView.of)


@delete("/v1/grants/{grant_id:str}", guards=allow(*REVIEWERS))
async def delete_grant(visit: Visiting, grant_id: FromPath[str]) -> None:
    """Revoke a grant, from the very next call."""
    await revoke_grant(visit, grant_id)


routes = [list_grants, delete_grant]
