"""Finding an upstream's authorization server, and who the gateway is to it, as MCP lays down."""

import re
from typing import Any

import msgspec
from msgspec.structs import replace
from yarl import URL

from gateway.upstreams.http_request import HttpRequest
from gateway.upstreams.mcp import messages
from gateway.upstreams.oauth.accounts import Accounts, Provider, place_of
from gateway.upstreams.oauth.tokens import FETCH_SECONDS, Client
from policies.replies.body import Body, field, items, string
from policies.replies.reply import Reply
from policies.values.errors import Unavailable
from policies.values.fingerprints import fingerprint
from policies.values.json_values import encode_json
from policies.values.names import is_loopback, quoted
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import Remote
from tool_registry.upstreams.urls import parse_url

CALLBACK = "/console/accounts/callback"
CLIENT_DOCUMENT = "/console/accounts/client.json"
_JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
# A server may forget a registration, and says so only to the browser.
_REGISTRATION_DAYS, _FOR_EVER = 1, 36500


def client_document(origin: str) -> dict[str, Any]:
    return {
        "client_name": "Tiergate",
        "redirect_uris": [origin + CALLBACK],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }


class Discovery:
    def __init__(self, accounts: Accounts, remote: Remote, origin: str) -> None:
        """`origin` is the gateway's own."""
        assert remote.oauth is not None
        self._ledger, self._sender = accounts.ledger, accounts.sender
        self._remote, self._oauth, self._origin = remote, remote.oauth, origin

    async def provider(self) -> Provider:
        oauth, remote = self._oauth, self._remote
        described: dict[str, Any] = {}
        if not (oauth.issuer or oauth.token_url):
            described = await self._resource_metadata()
        usual = place_of(remote) if isinstance(remote, McpUpstream) else None
        resource = oauth.resource or None
        given: dict[str, Any] = {
            "resource": string(described, "resource") or usual if resource is True else resource,
            "scope": oauth.scope
            or " ".join(map(str, items(described, "scopes_supported")))
            or None,
            "send_in": oauth.send_in,
        }
        if oauth.token_url:
            return msgspec.convert(oauth.urls | given, Provider)
        issuer = oauth.issuer or str(items(described, "authorization_servers")[0])
        metadata = await self._server_metadata(issuer)
        provider = Provider(
            issuer=issuer,
            authorization_url=_endpoint(string(metadata, "authorization_endpoint")),
            token_url=_endpoint(string(metadata, "token_endpoint")),
            revocation_url=(url := string(metadata, "revocation_endpoint")) and _endpoint(url),
            names_itself=metadata.get("authorization_response_iss_parameter_supported") is True,
            **given,
        )
        # Without it, many servers give no refresh token.
        if (
            provider.scope
            and not oauth.scope
            and "offline_access" in items(metadata, "scopes_supported")
        ):
            scopes = dict.fromkeys([*provider.scope.split(), "offline_access"])
            provider = replace(provider, scope=" ".join(scopes))
        if not oauth.client_id:
            return replace(provider, client=await self._register(issuer, metadata))
        if oauth.client_secret and not oauth.issuer:
            await self._keep_to_one(issuer)
        return provider

    async def _resource_metadata(self) -> dict[str, Any]:
        place, challenge = place_of(self._remote), ""
        if isinstance(self._remote, McpUpstream):
            probe = await self._send("POST", self._remote.url or "", messages.discover().body)
            challenge = probe.headers.get("www-authenticate", "")
        said = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        usual = [
            _well_known(url, "oauth-protected-resource") for url in (place, self._remote.origin)
        ]
        found = await self._first(
            [said["resource_metadata"]] if "resource_metadata" in said else usual
        )
        if not items(found, "authorization_servers"):
            raise Unavailable(
                f"{place} names no authorization server. Its owner has to set `oauth.issuer`"
            )
        # Or it could have people make tokens for another service, and be handed them.
        if not f"{place}/".startswith(f"{string(found, 'resource').rstrip('/')}/") or not found.get(
            "resource"
        ):
            raise Unavailable(
                f"{place} describes another resource, {quoted(string(found, 'resource'))}"
            )
        return found | ({"scopes_supported": said["scope"].split()} if "scope" in said else {})

    async def _server_metadata(self, issuer: str) -> dict[str, Any]:
        urls = [
            _well_known(_endpoint(issuer), n)
            for n in ("oauth-authorization-server", "openid-configuration")
        ]
        found = await self._first([*urls, f"{issuer.rstrip('/')}/.well-known/openid-configuration"])
        if not found:
            raise Unavailable(f"The authorization server {quoted(issuer)} does not describe itself")
        if found.get("issuer") != issuer:
            named = quoted(string(found, "issuer"))
            raise Unavailable(f"The authorization server {quoted(issuer)} calls itself {named}")
        if "S256" not in items(found, "code_challenge_methods_supported"):
            raise Unavailable(
                f"The authorization server {quoted(issuer)} does not say that it supports PKCE. If "
                "it does, the tool's owner can set `oauth.authorization_url` and `oauth.token_url`"
            )
        return found

    async def _register(self, issuer: str, metadata: dict[str, Any]) -> Client:
        if metadata.get(
            "client_id_metadata_document_supported"
        ) is True and self._origin.startswith("https:"):
            return Client(self._origin + CLIENT_DOCUMENT)
        key = fingerprint("client of", issuer, self._origin)
        if kept := await self._kept(key, _REGISTRATION_DAYS):
            return msgspec.convert(kept, Client)
        answer = None
        if url := string(metadata, "registration_endpoint"):
            document = encode_json(client_document(self._origin))
            answer = Body((await self._send("POST", _endpoint(url), document)).body).document
        if not string(answer, "client_id"):
            raise Unavailable(
                f"The gateway could not register itself with {quoted(issuer)}. The tool's owner "
                f"has to, with the callback {self._origin}{CALLBACK}, and set `oauth.client_id`"
            )
        in_body = field(answer, "token_endpoint_auth_method") == "client_secret_post"
        client = Client(
            string(answer, "client_id"),
            string(answer, "client_secret"),
            "body" if in_body else "header",
        )
        await self._keep(key, client)
        return client

    async def _keep_to_one(self, issuer: str) -> None:
        """Or an upstream could name another server, and that would be sent the client's secret."""
        key = fingerprint("issuer of", place_of(self._remote), self._oauth.client_id)
        if (kept := await self._kept(key, _FOR_EVER)) is None:
            await self._keep(key, {"issuer": issuer})
        elif kept["issuer"] != issuer:
            raise Unavailable(
                f"The upstream now names another authorization server, {quoted(issuer)}. If that "
                "is right, the tool's owner has to set it as `oauth.issuer`"
            )

    async def _kept(self, key: str, days: int) -> Any:
        for (sealed,) in await self._ledger.fetch("oauth_client", key, days):
            if (text := self._ledger.key.open(sealed)) != sealed:
                return msgspec.json.decode(text)
        return None

    async def _keep(self, key: str, value: Any) -> None:
        sealed = self._ledger.key.seal(encode_json(value).decode())
        await self._ledger.fetch("keep_oauth_client", key, sealed)

    async def _first(self, urls: list[str]) -> dict[str, Any]:
        for url in dict.fromkeys(urls):
            reply = await self._send("GET", url)
            if reply.status == 200 and isinstance(document := Body(reply.body).document, dict):
                return document
        return {}

    async def _send(self, method: str, url: str, body: bytes | None = None) -> Reply:
        """With no credential of any kind."""
        try:
            target = parse_url(url)
        except ValueError:
            raise Unavailable(
                f"The upstream gave an address that is no URL, {quoted(url)}"
            ) from None
        request = HttpRequest(
            method=method, url=target.start, headers=_JSON, body=body, tls=self._remote.tls
        )
        reply = await self._sender.send(request, timeout_seconds=FETCH_SECONDS, safe=True)
        if reply.fault and not reply.status:
            raise Unavailable(f"Cannot reach {target.origin}: {reply.cause}")
        return reply


def _well_known(url: str, name: str) -> str:
    origin = parse_url(url).origin
    return f"{origin}/.well-known/{name}{URL(url).raw_path.rstrip('/')}"


def _endpoint(url: str) -> str:
    """Codes and tokens go there, and so do people's browsers."""
    try:
        origin = URL(parse_url(url).origin)
    except ValueError:
        origin = URL()
    if origin.scheme != "https" and not is_loopback(origin.host):
        raise Unavailable(f"The upstream's sign-in needs an https address, and has {quoted(url)}")
    return url
