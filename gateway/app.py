"""The application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from litestar import Litestar

from gateway.api import reference, resource_metadata
from gateway.api.mcp import serve_mcp
from gateway.api.responses import JsonResponse, error_response
from gateway.api.routes import api_router
from gateway.console.routes import console_router
from gateway.logs import configure_logs
from gateway.services import running_services
from gateway.settings import Settings, load_settings


def create_app(settings: Settings | None = None) -> Litestar:
    settings = settings or load_settings()
    configure_logs(settings.log_level)

    url = settings.public_url if settings.oidc_issuer else None

    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with running_services(settings) as app.state.services:
            yield

    return Litestar(
        route_handlers=[
            api_router(),
            console_router(),
            serve_mcp,
            *reference.routes,
            *resource_metadata.routes,
        ],
        before_send=[resource_metadata.point_to_metadata(url)] if url else [],
        exception_handlers={Exception: error_response},
        lifespan=[lifespan],
        response_class=JsonResponse,
        # Each route has its own limit, and says so when it refuses.
        request_max_body_size=None,
        logging_config=None,
        # Litestar's own pages load outside assets, so `reference` serves ours.
        openapi_config=None,
    )
