"""The application."""

import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from litestar import Litestar, Response, get
from litestar.datastructures import MutableScopeHeaders
from litestar.types import BeforeMessageSendHookHandler, Message, Scope

from gateway.api import reference
from gateway.api.doors import resource_metadata
from gateway.api.doors.mcp import serve_mcp
from gateway.api.requests import AnyRequest
from gateway.api.responses import JsonResponse, error_response
from gateway.api.routes import api_router
from gateway.api.shortcut import with_shortcut
from gateway.console.browser import HOME, redirect
from gateway.console.loading import with_console
from gateway.services import running_services
from gateway.settings import Settings, load_settings
from gateway.telemetry.logs import configure_logs


def create_app(settings: Settings | None = None) -> Litestar:
    settings = settings or load_settings()
    configure_logs(settings.log_level)

    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with running_services(settings) as app.state.services, AsyncExitStack() as doors:
            if settings.slack_app_token:
                from gateway.slack.connection import listening

                await doors.enter_async_context(listening(app.state.services))
            # What exists by now is there to stay, and need not be walked by every collection.
            gc.freeze()
            # A call's objects die with it, and at the usual 700 would be walked several times.
            gc.set_threshold(20_000)
            gc.enable()
            yield

    app = Litestar(
        route_handlers=[
            api_router(),
            _to_the_console,
            serve_mcp,
            *reference.routes,
            *resource_metadata.routes,
        ],
        before_send=_response_hooks(settings),
        exception_handlers={Exception: _answer_error},
        lifespan=[lifespan],
        response_class=JsonResponse,
        # Each route has its own limit, and says so when it refuses.
        request_max_body_size=None,
        logging_config=None,
        # Litestar's own pages load outside assets, so `reference` serves ours.
        openapi_config=None,
    )
    app.asgi_handler = with_shortcut(with_console(app))
    return app


@get("/", include_in_schema=False)
async def _to_the_console() -> Response[Any]:
    return redirect(HOME)


def _answer_error(request: AnyRequest, error: Exception) -> Response[Any]:
    """Chosen by path, since an unknown address or method never reaches a router's handlers."""
    if not f"{request.scope['path']}/".startswith(f"{HOME}/"):
        return error_response(request, error)
    from gateway.console.errors import error_page

    return error_page(request, error)


def _response_hooks(settings: Settings) -> list[BeforeMessageSendHookHandler]:
    """Each costs every response a little, so only those that are needed."""
    hooks = [_send_clients_away] if settings.shutdown_delay_seconds else []
    if settings.oidc_issuer and settings.public_url:
        scopes = settings.advertised_scopes
        return [*hooks, resource_metadata.point_to_metadata(settings.public_url, scopes)]
    return [*hooks]


async def _send_clients_away(message: Message, scope: Scope) -> None:
    """Or a client would keep its connection until it was closed under a request."""
    if message["type"] == "http.response.start" and scope["app"].state.services.shutdown.begun:
        MutableScopeHeaders(message)["connection"] = "close"
