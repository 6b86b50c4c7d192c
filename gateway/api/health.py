"""Probes."""

from litestar import get

from gateway.api.requests import AnyRequest, services_of


@get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@get("/readyz")
async def readyz(request: AnyRequest) -> dict[str, str]:
    """It can serve: the database answers, and has the tables."""
    await services_of(request).ledger.fetch("call_document", "")
    return {"status": "ok"}


routes = [healthz, readyz]
