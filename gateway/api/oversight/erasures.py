"""Erasing the calls about one thing."""

from datetime import datetime
from typing import Literal

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec import Struct

from gateway.api.guards import Visiting, allow
from gateway.api.requests import AnyRequest, preferred_wait, read_body
from gateway.api.responses import JsonResponse
from gateway.ledger.tables import ErasureRow
from gateway.operations.erasures import erase, find_erasure
from policies.access.principals import Role

_USUAL_WAIT = 20


class NewErasure(Struct, frozen=True, forbid_unknown_fields=True):
    label: str


class ErasureView(Struct, kw_only=True):
    id: str
    state: Literal["running", "done"]
    label_name: str
    created_by: str
    created_at: datetime
    finished_at: datetime | None
    # The calls that had the label, and the other records that held its value.
    erased_calls: int
    other_mentions: int
    # False for a value so short that only the labelled calls are erased.
    searched: bool
    # The ids of calls that were left as they are. Erase again once they have an outcome.
    unsettled: list[str]
    # The names and settings that still hold the value.
    kept_in: list[str]

    @classmethod
    def of(cls, row: ErasureRow) -> "ErasureView":
        fields = row.model_dump(include=set(cls.__struct_fields__))
        fields |= {"unsettled": row.unsettled or [], "kept_in": row.kept_in or []}
        return cls(**fields, state="done" if row.finished_at else "running")


@post(
    "/v1/erasures",
    guards=allow(Role.ADMIN),
    status_code=200,
    also_answers=202,
    body=NewErasure,
    answers=ErasureView,
    reads_headers=("Prefer",),
)
async def create_erasure(request: AnyRequest, visit: Visiting) -> Response[ErasureView]:
    """Erase the calls that have a label, and its value everywhere. It waits 20 s for the end."""
    erasure_id = await erase(visit, (await read_body(request, NewErasure)).label)
    wait = preferred_wait(request) if "prefer" in request.headers else _USUAL_WAIT
    erasure = await find_erasure(visit, erasure_id, wait)
    return JsonResponse(ErasureView.of(erasure), status_code=200 if erasure.finished_at else 202)


@get("/v1/erasures/{erasure_id:str}", guards=allow(Role.ADMIN), reads_headers=("Prefer",))
async def get_erasure(
    request: AnyRequest, visit: Visiting, erasure_id: FromPath[str]
) -> ErasureView:
    """How an erasure stands."""
    return ErasureView.of(await find_erasure(visit, erasure_id, preferred_wait(request)))


routes = [create_erasure, get_erasure]
