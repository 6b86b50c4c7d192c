"""The console is loaded when someone first opens it, which makes a start a tenth quicker."""

import asyncio
from importlib import import_module

from litestar import Litestar
from litestar.types import ASGIApp, Receive, Scope, Send

from gateway.console.browser import HOME


def with_console(app: Litestar) -> ASGIApp:
    router, is_loaded = app.asgi_handler, False

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal is_loaded
        if not is_loaded and HOME in scope["path"]:
            # On the event loop, the import would hold up every call.
            routes = await asyncio.to_thread(import_module, "gateway.console.routes")
            # Another request may have done this meanwhile.
            if not is_loaded:
                app.register(routes.console_router())
                is_loaded = True
        await router(scope, receive, send)

    return serve
