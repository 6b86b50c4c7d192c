"""RFC 9728, by which a client that was refused finds where to get a token."""

from typing import Any
from urllib.parse import quote

from litestar import get
from litestar.datastructures import MutableScopeHeaders
from litestar.types import BeforeMessageSendHookHandler, Message, Scope

from gateway.api.requests import AnyRequest, services_of
from policies.values.errors import NotFound

_PATH = "/.well-known/oauth-protected-resource"
_IN_A_SCOPE = " !#$%&'()*+,/:;<=>?@[]^`{|}"


@get([_PATH, f"{_PATH}/mcp"], include_in_schema=False)
async def protected_resource(request: AnyRequest) -> dict[str, Any]:
    settings, provider = services_of(request).settings, services_of(request).providers.main
    if provider is None or settings.public_url is None:
        raise NotFound("This needs TIERGATE_OIDC_ISSUER and TIERGATE_PUBLIC_URL")
    scopes = settings.advertised_scopes
    return {
        "resource": settings.public_url + request.scope["path"].removeprefix(_PATH),
        "resource_name": "Tiergate",
        # As the provider spells it. Clients compare it exactly, a trailing slash included.
        "authorization_servers": [(await provider.endpoints()).issuer],
        "bearer_methods_supported": ["header"],
    } | ({"scopes_supported": scopes} if scopes else {})


def point_to_metadata(public_url: str, scopes: list[str]) -> BeforeMessageSendHookHandler:
    """Adds the metadata's address, and the scopes to ask for, to the challenge of every 401."""
    wanted = f', scope="{quote(" ".join(scopes), safe=_IN_A_SCOPE)}"' if scopes else ""

    async def add_address(message: Message, scope: Scope) -> None:
        if message["type"] == "http.response.start" and message["status"] == 401:
            address = public_url + _PATH + ("/mcp" if scope["path"] == "/mcp" else "")
            MutableScopeHeaders(message)["www-authenticate"] = (
                f'Bearer resource_metadata="{address}"{wanted}'
            )

    return add_address


routes = [protected_resource]
