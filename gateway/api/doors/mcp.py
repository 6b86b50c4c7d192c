"""The route to the MCP door."""

from litestar import HttpMethod, route
from litestar.types import ASGIApp

from gateway.api.guards import bearer
from gateway.api.requests import AnyRequest, preferred_wait, read_bytes, services_of
from gateway.mcp import door, refusals
from policies.values.errors import Refused


@route("/mcp", http_method=[HttpMethod.POST, HttpMethod.GET, HttpMethod.DELETE])
async def serve_mcp(request: AnyRequest) -> ASGIApp:
    services, headers = services_of(request), request.headers
    settings = services.settings
    if not door.welcomes(headers.get("origin"), settings):
        return refusals.refuse_origin()
    try:
        credential = await bearer(headers, services)
        if request.method == HttpMethod.GET:
            return await door.stream(services, credential, request)
        if request.method != HttpMethod.POST:
            return refusals.refuse_method()
        body = await read_bytes(request, settings.max_call_bytes, settings.call_too_large)
    except Refused as error:
        return refusals.refuse(error)
    chose = "wait" in headers.get("prefer", "").lower()
    wait = preferred_wait(request) if chose else settings.mcp_wait_seconds
    return await door.answer(services, credential, request, body, wait)
