"""The company's OpenID Connect provider: its access tokens, and signing in with it."""

import hmac
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import quote_plus

import aiohttp
import jwt
import msgspec
from cachetools import TTLCache
from yarl import URL

from gateway.auth.provider_keys import ProviderKeys
from gateway.auth.tokens import Credential
from gateway.settings import Settings
from policies.access.claims import principal_of
from policies.access.principals import Principal
from policies.values.errors import Unauthenticated, Unavailable
from policies.values.names import quoted

# Public-key ones only, so that a published key can never pass for a shared secret.
ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)] + [
    "EdDSA"
]
_CLOCK_SKEW = 30


class _Pending(msgspec.Struct, array_like=True):
    state: str
    nonce: str
    verifier: str
    redirect_uri: str


class Provider:
    def __init__(self, session: aiohttp.ClientSession, settings: Settings) -> None:
        assert settings.oidc_issuer is not None
        self._session, self._settings = session, settings
        self._keys = ProviderKeys(session, settings.oidc_issuer)
        self._verified: TTLCache[str, Credential] = TTLCache(maxsize=10_000, ttl=60)

    @property
    def can_sign_in(self) -> bool:
        return self._settings.oidc_client_id is not None

    async def issuer(self) -> str:
        """As the provider spells it. Clients compare it exactly, a trailing slash included."""
        return (await self._keys.endpoints()).issuer

    async def verify(self, token: str) -> Credential:
        """An access token that was issued for this gateway."""
        if (credential := self._verified.get(token)) is None:
            if not self._settings.audiences:
                raise Unauthenticated("Set TIERGATE_OIDC_AUDIENCE to accept the provider's tokens")
            claims = await self._claims(token, self._settings.audiences)
            credential = self._verified[token] = Credential(
                principal=self._principal(claims),
                id=str(claims.get("jti") or sha256(token.encode()).hexdigest()[:32]),
                parent_id=None,
                issued_at=float(claims.get("iat", 0)),
                expires_at=float(claims["exp"]),
            )
        return credential.unexpired()

    async def begin_sign_in(self, redirect_uri: str) -> tuple[str, str]:
        """Where to send the browser, and what it must keep until it is back."""
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        pending = _Pending(state, nonce, verifier, redirect_uri)
        challenge = urlsafe_b64encode(sha256(pending.verifier.encode()).digest()).rstrip(b"=")
        url = URL((await self._keys.endpoints()).authorization_endpoint).update_query(
            response_type="code",
            client_id=self._settings.oidc_client_id or "",
            redirect_uri=redirect_uri,
            scope=self._settings.oidc_scopes,
            state=pending.state,
            nonce=pending.nonce,
            code_challenge=challenge.decode(),
            code_challenge_method="S256",
        )
        return str(url), urlsafe_b64encode(msgspec.json.encode(pending)).decode().rstrip("=")

    async def finish_sign_in(self, kept: str, query: Mapping[str, str]) -> Principal:
        try:
            pending = msgspec.json.decode(urlsafe_b64decode(kept + "=="), type=_Pending)
        except ValueError:
            raise Unauthenticated("This sign-in has expired; start again") from None
        if not hmac.compare_digest(query.get("state", "").encode(), pending.state.encode()):
            raise Unauthenticated("This sign-in was not started in this browser; start again")
        if "code" not in query:
            raise Unauthenticated(f"The provider said {quoted(query.get('error', 'nothing'))}")
        id_token = await self._redeem(query["code"], pending)
        claims = await self._claims(id_token, [self._settings.oidc_client_id or ""])
        if claims.get("nonce") != pending.nonce:
            raise Unauthenticated("The provider's answer belongs to another sign-in; start again")
        return self._principal(claims)

    async def _redeem(self, code: str, pending: _Pending) -> str:
        endpoints = await self._keys.endpoints()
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
            async with self._session.post(
                endpoints.token_endpoint, data=form, headers=headers, allow_redirects=False
            ) as response:
                answer = msgspec.json.decode(await response.read(), type=dict[str, Any])
        except (aiohttp.ClientError, TimeoutError, ValueError):
            raise Unavailable("The identity provider did not answer; try again") from None
        if not isinstance(id_token := answer.get("id_token"), str):
            raise Unauthenticated(f"The provider said {quoted(str(answer.get('error')))}")
        return id_token

    async def _claims(self, token: str, audiences: list[str]) -> dict[str, Any]:
        try:
            keys = await self._keys.keys_for(jwt.get_unverified_header(token).get("kid"))
            issuer = await self.issuer()
            for key in keys:
                try:
                    return jwt.decode(
                        token,
                        key.key,
                        algorithms=ALGORITHMS,
                        audience=audiences,
                        issuer=issuer,
                        leeway=_CLOCK_SKEW,
                        options={"require": ["exp"]},
                    )
                except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                    continue  # Another key, perhaps of another type, may be the one.
        except jwt.PyJWTError as error:
            raise Unauthenticated(f"The provider's token is not valid here: {error}") from None
        raise Unauthenticated("The token was not signed by this gateway's identity provider")

    def _principal(self, claims: dict[str, Any]) -> Principal:
        return principal_of(claims, self._settings.claim_rules, self._settings.oidc_subject_claim)
