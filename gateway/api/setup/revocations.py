"""Revoking tokens before they expire."""

from datetime import datetime

from litestar import get, post
from msgspec import Struct
from sqlmodel import select

from gateway.api.guards import Visiting, allow
from gateway.api.requests import AnyRequest, Paged, read_body
from gateway.operations.reasons import Reasoned
from gateway.operations.visit import Visit
from gateway.paging import Page
from policies.access.principals import Role
from policies.values.errors import Forbidden, Invalid, Unauthenticated
from policies.values.names import check_label
from tool_registry.editing import stops
from tool_registry.tables import RevocationRow


class Revoke(Reasoned, frozen=True, kw_only=True):
    """One token, given whole or by its `jti`; or every token issued to `sub` so far."""

    token: str | None = None
    jti: str | None = None
    sub: str | None = None

    def __post_init__(self) -> None:
        if [self.token, self.jti, self.sub].count(None) != 2:
            raise ValueError("Give exactly one of `token`, `jti` and `sub`")


class Revocation(Struct):
    kind: str
    value: str
    revoked_by: str
    revoked_at: datetime


@post("/v1/revocations", guards=allow(Role.ADMIN), body=Revoke)
async def revoke(request: AnyRequest, visit: Visiting) -> Revocation:
    """Revoke a token, with the run-bound tokens made from it, or all of a subject's."""
    asked = await read_body(request, Revoke)
    kind, value = ("jti", asked.jti) if asked.sub is None else ("sub", asked.sub)
    if value is None:
        value = await _id_of(visit, asked.token or "")
    async with visit.stopping() as edit:
        row = await stops.revoke(edit, kind, check_label(value, kind), asked.reason)
    return _view(row)


@get("/v1/revocations", guards=allow(Role.ADMIN))
async def list_revocations(visit: Visiting, paging: Paged) -> Page[Revocation]:
    """Revocations, newest first."""
    query = select(RevocationRow).filter_by(project=visit.caller.project)
    keys = (RevocationRow.revoked_at, RevocationRow.value)
    async with visit.reading() as reader:
        return (await paging.fetch(reader.session, query, *keys)).map(_view)


async def _id_of(visit: Visit, token: str) -> str:
    try:
        credential = await visit.services.authenticate(token)
    except (Unauthenticated, Forbidden) as error:
        raise Invalid(f"token: {error}") from None
    if credential.principal.project != visit.caller.project:
        raise Invalid("token: it belongs to another project")
    return credential.id


def _view(row: RevocationRow) -> Revocation:
    return Revocation(row.kind, row.value, row.revoked_by, row.revoked_at)


routes = [revoke, list_revocations]
