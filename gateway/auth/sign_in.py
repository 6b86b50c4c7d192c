"""Signing a person in to the console, with the company's provider."""

import hmac
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

import aiohttp
import msgspec
from yarl import URL

from gateway.auth.pkce import challenge_for
from gateway.auth.provider import FAILURES, Provider
from gateway.settings import Settings
from policies.access.issuers import claims_of_sign_in
from policies.access.principals import Principal
from policies.values.errors import Unauthenticated, Unavailable
from policies.values.names import quoted


class _Pending(msgspec.Struct, array_like=True):
    state: str
    nonce: str
    verifier: str
    redirect_uri: str


class SignIn:
    def __init__(self, provider: Provider, settings: Settings) -> None:
        self._provider, self._settings = provider, settings

    async def begin(self, redirect_uri: str) -> tuple[str, str]:
        """Where to send the browser, and what it must keep until it is back."""
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        pending = _Pending(state, nonce, verifier, redirect_uri)
        url = URL((await self._provider.endpoints()).authorization_endpoint).update_query(
            response_type="code",
            client_id=self._settings.oidc_client_id or "",
            redirect_uri=redirect_uri,
            scope=self._settings.oidc_scopes,
            state=pending.state,
            nonce=pending.nonce,
            **challenge_for(pending.verifier),
        )
        return str(url), urlsafe_b64encode(msgspec.json.encode(pending)).decode().rstrip("=")

    async def finish(self, kept: str, query: Mapping[str, str]) -> Principal:
        try:
            pending = msgspec.json.decode(urlsafe_b64decode(kept + "=="), type=_Pending)
        except ValueError:
            raise Unauthenticated("This sign-in has expired; start again") from None
        if not hmac.compare_digest(query.get("state", "").encode(), pending.state.encode()):
            raise Unauthenticated("This sign-in was not started in this browser; start again")
        if "code" not in query:
            raise Unauthenticated(f"The provider said {quoted(query.get('error', 'nothing'))}")
        tokens = await self._redeem(query["code"], pending)
        audience = [self._settings.oidc_client_id or ""]
        claims = await self._provider.claims(tokens["id_token"], audience)
        if claims.get("nonce") != pending.nonce:
            raise Unauthenticated("The provider's answer belongs to another sign-in; start again")
        claims = claims_of_sign_in(claims, *await self._more_claims(tokens.get("access_token")))
        return self._provider.issuer.bearer_of(claims, self._settings.other_issuers)

    async def _more_claims(self, access_token: Any) -> list[dict[str, Any]]:
        """Okta can leave groups to userinfo, and Keycloak puts roles in the access token."""
        if not isinstance(access_token, str):
            return []
        found, headers = [], {"Authorization": f"Bearer {access_token}"}
        if url := (await self._provider.endpoints()).userinfo_endpoint:
            try:
                options = {"headers": headers, "raise_for_status": True, "allow_redirects": False}
                found.append(await self._provider.ask("GET", url, **options))
            except FAILURES as error:
                self._provider.warn(error)
        # It may be opaque, or only for the provider's own API to verify.
        with suppress(Unauthenticated):
            found.append(await self._provider.claims(access_token, None))
        return found

    async def _redeem(self, code: str, pending: _Pending) -> dict[str, Any]:
        endpoints = await self._provider.endpoints()
        client, secret = self._settings.oidc_client_id or "", self._settings.oidc_client_secret
        form = {"grant_type": "authorization_code", "code": code}
        form |= {"redirect_uri": pending.redirect_uri, "code_verifier": pending.verifier}
        methods, headers = endpoints.token_endpoint_auth_methods_supported, {}
        if secret and (not methods or "client_secret_basic" in methods):
            headers["Authorization"] = aiohttp.encode_basic_auth(
                quote_plus(client), quote_plus(secret)
            )
        else:
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
        try:
            answer = await self._provider.ask(
                "POST", endpoints.token_endpoint, data=form, headers=headers, allow_redirects=False
            )
        except FAILURES as error:
            self._provider.warn(error)
            raise Unavailable(
                "The identity provider did not answer; see the gateway's log"
            ) from None
        if not isinstance(answer.get("id_token"), str):
            raise Unauthenticated(f"The provider said {quoted(str(answer.get('error')))}")
        return answer
