"""A usual call goes straight to its handler, since routing it costs as much as judging it."""

import re
from typing import Any

from litestar import Request
from litestar.datastructures import Headers
from litestar.types import ASGIApp, Receive, Scope, Send
from multidict import CIMultiDict

from gateway.api.doors.calls import call_tool
from gateway.api.doors.hooks import take_hook_event
from gateway.api.doors.mcp import serve_mcp
from gateway.api.requests import AnyRequest
from gateway.api.responses import error_response

_USUAL_CALL = re.compile(r"/v1/tools/([\w-][\w.-]*)/calls|/v1/hooks/([\w-]+)|/mcp", re.ASCII)


class _Request(Request[Any, Any, Any]):
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        super().__init__(scope, receive, send)
        pairs = [(name.decode("latin-1"), v.decode("latin-1")) for name, v in scope["headers"]]
        self._found_headers = Headers(CIMultiDict(pairs))

    @property
    def headers(self) -> Headers:
        """Litestar looks them up anew each time."""
        return self._found_headers


def with_shortcut(router: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        found = _USUAL_CALL.fullmatch(scope["path"])
        if found is None or scope.get("method") != "POST":
            await router(scope, receive, send)
            return
        request: AnyRequest = _Request(scope, receive, send)
        try:
            if found[1]:
                response = await call_tool.fn(request, found[1])
            elif found[2]:
                response = await take_hook_event.fn(request, found[2])
            else:
                response = await serve_mcp.fn(request)
        except Exception as error:
            response = error_response(request, error).to_asgi_response(None, request)
        await response(scope, receive, send)

    return serve
