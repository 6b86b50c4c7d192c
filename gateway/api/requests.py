"""Reading bodies and headers, within the limits."""

import re
from codecs import BOM_UTF8
from typing import Annotated, Any, TypeVar

from litestar import Request
from litestar.di import NamedDependency
from litestar.params import FromQuery, QueryParameter

from gateway.paging import Paging
from gateway.services import Services
from policies.values.documents import parse
from policies.values.errors import Malformed, TooLarge
from policies.values.json_values import decode_json
from policies.values.names import check_label

T = TypeVar("T")
AnyRequest = Request[Any, Any, Any]
Paged = NamedDependency[Paging]
LIMIT = QueryParameter(ge=1, le=1000)

# For manifests, results and artifacts. A call's arguments have a limit of their own.
MAX_DOCUMENT_BYTES = 32 * 2**20
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]{1,9}(?:\.[0-9]{1,9})?)', re.IGNORECASE)


def services_of(request: AnyRequest) -> Services:
    services: Services = request.app.state["services"]
    return services


async def read_bytes(request: AnyRequest, limit: int, refusal: str) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge(refusal)
    body = bytearray()
    while (message := await request.receive())["type"] == "http.request":
        body += message["body"]
        if len(body) > limit:
            raise TooLarge(refusal)
        if not message.get("more_body"):
            return bytes(body)
    raise Malformed("The body was cut short")


async def read_json(request: AnyRequest, limit: int = MAX_DOCUMENT_BYTES) -> Any:
    """An empty body reads as an empty object."""
    body = await read_bytes(request, limit, f"The body is too large; the limit is {limit} bytes")
    # A schema spends two levels on each one of the arguments that it describes.
    depth = 2 * services_of(request).settings.max_depth
    return decode_json(
        body.removeprefix(BOM_UTF8).strip() or b"{}", what="The body", max_depth=depth
    )


async def read_body(request: AnyRequest, kind: type[T], limit: int = 2**20) -> T:
    document = await read_json(request, limit)
    if not isinstance(document, dict):
        raise Malformed("The body must be a JSON object")
    return parse(document, kind)


def preferred_wait(request: AnyRequest, otherwise: float = 0) -> float:
    """RFC 7240's `Prefer: wait=N`. A preference that cannot be read is ignored, as it asks."""
    found = _WAIT.search(",".join(request.headers.getall("prefer", [])))
    return min(
        float(found[1]) if found else otherwise, services_of(request).settings.max_wait_seconds
    )


def checked_filters(**filters: str | None) -> dict[str, str]:
    return {name: check_label(value, name) for name, value in filters.items() if value is not None}


async def provide_paging(
    limit: Annotated[int, LIMIT] = 100, cursor: FromQuery[str | None] = None
) -> Paging:
    return Paging(limit, cursor)
