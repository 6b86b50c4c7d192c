"""Probes and metrics."""

from litestar import Response, get
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gateway.api.requests import AnyRequest, services_of
from gateway.ledger.errors import LedgerUnavailable
from gateway.telemetry import metrics
from policies.state.escalations import EscalationKind
from policies.values.errors import Unavailable


@get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@get("/readyz")
async def readyz(request: AnyRequest) -> dict[str, str]:
    """It can serve: it is not shutting down, and the database takes writes and has the tables.

    With `?exclude=database` it stays ready through an outage, so that agents still get envelopes.
    """
    services = services_of(request)
    if services.shutdown.begun:
        raise Unavailable("This replica is shutting down")
    if request.query_params.get("exclude") != "database":
        await services.ledger.require_ready()
    return {"status": "ok"}


@get("/metrics", include_in_schema=False)
async def scrape(request: AnyRequest) -> Response[bytes]:
    try:
        rows = await services_of(request).ledger.fetch("backlog")
    except LedgerUnavailable:
        metrics.DATABASE_UP.set(0)
    else:
        metrics.DATABASE_UP.set(1)
        backlog = {what: (count, age or 0) for what, count, age in rows}
        metrics.OLDEST_NOTICE.set(backlog.pop("outbox")[1])
        metrics.OLDEST_ESCALATION.set(max((age for _, age in backlog.values()), default=0))
        for kind in EscalationKind:
            metrics.PENDING.labels(kind).set(backlog.get(kind, (0, 0))[0])
    return Response(
        metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4.partition("; charset")[0]
    )


routes = [healthz, readyz, scrape]
